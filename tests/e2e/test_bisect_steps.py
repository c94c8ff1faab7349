"""A step's environment and the kind of its failure, on the look-alike of jax and its releases."""

import json

import pytest

from stacks import commit_all
from support import append

JAXLIB = "__import__('importlib.metadata').metadata.version('jaxlib')"


@pytest.fixture
def jax(clone):
    jax = clone("jax-ml/jax", "--branch", "rocm-rc")
    (jax.path / "jax/value.py").write_text("VALUE = 1\n")
    commit_all(jax.path, "Good")
    jax.git("tag", "good")
    return jax


def commit(jax, subject, **files):
    for name, text in files.items():
        (jax.path / f"jax/{name}.py").write_text(text + "\n")
    commit_all(jax.path, subject)


def bisect(jax, *arguments, status=0):
    done = jax(
        "bisect", "--json", "--good=good", "--bad=HEAD", "--confirm=1", *arguments, status=status
    )
    return json.loads(done.stdout or "null"), done.stderr


@pytest.fixture
def two_releases(jax):
    """Every commit would accept the good end's jaxlib."""
    commit(jax, "Earlier", version='_version = "0.8.0"')
    jax.git("tag", "--force", "good")
    commit(jax, "Harmless")
    append(jax.path / "jaxlib/math.cc", "// The fault.\n")
    commit(jax, "Native")
    commit(jax, "Next version", version='_version = "0.11.0"')
    commit(jax, "Later")
    return jax


def test_a_fault_of_the_published_jaxlib_is_blamed_on_no_commit(two_releases):
    result, said = bisect(
        two_releases, "--", "python", "-c", f"assert {JAXLIB} == '0.8.0'", status=1
    )
    before_any_step = said.split("Step 1")[0]
    assert "jaxlib/math.cc" in before_any_step
    assert "--build jaxlib" in before_any_step
    assert "good (jaxlib 0.8.0)" in said
    assert [(step["jaxlib"], step["verdict"]) for step in result["steps"]] == [
        ("0.8.0", "good"),
        ("0.11.0", "bad"),
        ("0.8.0", "good"),
        ("0.11.0", "bad"),
        ("0.8.0", "good"),
    ]
    assert result["steps"][-1]["held"] == ["jaxlib==0.8.0"]
    assert (result["culprit"], result["cause"], result["flaky"]) == (None, "release", False)
    assert result["changed_packages"] == {"jaxlib": {"good": "0.8.0", "bad": "0.11.0"}}


def test_a_commit_that_fails_on_either_jaxlib_is_blamed(two_releases):
    program = "from jax.version import _version; assert _version == '0.8.0'"
    result, _ = bisect(two_releases, "--", "python", "-c", program)
    assert (result["culprit"]["subject"], result["cause"]) == ("Next version", "commits")
    assert list(result["changed_packages"]) == ["jaxlib"]


def test_jaxlib_is_built_or_held_on_request(two_releases):
    program = ["--", "python", "-c", f"assert {JAXLIB}.startswith('0.8.0')"]
    _, said = bisect(two_releases, "--with=jaxlib==0.8.0", *program, status=1)
    assert "the bad end passes" in said
    assert "--build jaxlib" in said.split("the bad end passes")[1]
    result, said = bisect(two_releases, "--build=jaxlib", *program)
    assert (result["culprit"]["subject"], result["unbuilt"]) == ("Next version", {})
    assert all(list(step["built"]) == ["jaxlib"] for step in result["steps"])
    assert "built here" in said


def test_a_silent_step_that_cannot_import_jax_is_skipped(jax):
    commit(jax, "Harmless")
    commit(jax, "A slip", __init__="import no_such_module")
    commit(jax, "Harmless")
    commit(jax, "Mend the slip", __init__="")
    commit(jax, "The fault", value="VALUE = 2")
    commit(jax, "Another number", value="VALUE = 3.5")
    program = "from jax.value import VALUE; assert VALUE == 1"
    result, said = bisect(jax, "--", "sh", "-c", f"python -c '{program}' 2>/dev/null")
    assert result["culprit"]["subject"] == "The fault"
    assert "skip (jaxlib 0.11.0): it fails in another way" in said


def test_a_reworded_fault_gives_a_range_until_it_is_matched(jax):
    commit(jax, "The fault", value="raise ValueError('bad shape')")
    commit(jax, "Reword", value="raise TypeError('bad shape')")
    command = ["--", "python", "-c", "import jax.value"]
    result, _ = bisect(jax, *command, status=1)
    assert [each["subject"] for each in result["suspects"]] == ["The fault", "Reword"]
    for option in ("--match=bad shape", "--any-failure"):
        assert bisect(jax, option, *command)[0]["culprit"]["subject"] == "The fault"


def test_a_step_finds_nothing_that_an_earlier_one_left(jax, tmp_path):
    commit(jax, "The fault", value="VALUE = 2")
    program = """
import os, sysconfig
cache = os.environ["JAX_COMPILATION_CACHE_DIR"]
for folder in ("dist", sysconfig.get_path("purelib"), cache):
    os.makedirs(folder, exist_ok=True)
    open(folder + "/left", "x")
from jax.value import VALUE
assert VALUE == 1
"""
    done = jax(
        *("bisect", "--good=good", "--bad=HEAD", "--confirm=0", "--", "python", "-c", program),
        env={"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache")},
    )
    assert "The fault" in done.stdout


def test_the_verdicts_of_version_1_are_not_resumed(jax):
    commit(jax, "Later")
    good, bad = ({"jax": jax.git("rev-parse", end)} for end in ("good", "HEAD"))
    state = jax.path / ".jaxstack/bisect/state.json"
    state.parent.mkdir(parents=True)
    request = {"good": good, "bad": bad, "command": ["false"], "repeat": 1, "timeout": 0.0}
    step = {"commits": good, "log": "step-01.log", "verdict": "good", "reason": "", "runs": 1}
    state.write_text(
        json.dumps({"version": 1, "request": request, "finished": False, "steps": [step]})
    )
    assert "the good end fails" in bisect(jax, "--", "false", status=1)[1]
