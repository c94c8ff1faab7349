"""What each step of a bisection runs, and histories that are no straight line. On real Bazel."""

import json

import pytest

from mini import PROGRAM, Mini
from stacks import commit_all
from support import append, sh

SOURCE_IS = PROGRAM.format(name="mini") + "assert library.source() == {}\n"


@pytest.fixture(scope="module")
def project(tmp_path_factory, isolated):
    mini = Mini.create(tmp_path_factory.mktemp("proof") / "mini")
    append(mini.path / ".bazelrc.user", "startup --max_idle_secs=30\n")
    (mini.path / "front.py").write_text("ANSWER = 1\n")
    return mini, commit_all(mini.path, "Start")


@pytest.fixture
def mini(project):
    mini, start = project
    mini.git("checkout", "--quiet", "--force", "--detach", start)
    mini.git("clean", "--quiet", "--force", "-d")
    mini.git("tag", "--force", "start")
    return mini


def commit(mini, subject, **files):
    for name, content in (files or {"NOTES.md": subject}).items():
        (mini.path / name).write_text(content)
    return commit_all(mini.path, subject)


def bisect(mini, good, bad, *argv, status=0, **options):
    done = mini(
        "bisect", "--json", f"--good={good}", f"--bad={bad}", "--", *argv, status=status, **options
    )
    return json.loads(done.stdout or "null") or done.stderr


def test_an_untracked_script_imports_the_step_s_modules(mini):
    commit(mini, "Harmless")
    commit(mini, "The fault", **{"front.py": "ANSWER = 2\n"})
    commit(mini, "Later")
    (mini.path / "helper.py").write_text("from front import ANSWER\n")
    (mini.path / "repro.py").write_text(
        # The same size and time would make the last step's bytecode pass for this one's.
        "import os; os.utime('front.py', (1, 1))\nimport helper, mini; assert helper.ANSWER == 1\n"
    )
    result = bisect(
        mini, "start", "HEAD", "python", mini.path / "repro.py", env={"PYTHONPATH": str(mini.path)}
    )
    assert (result["culprit"]["subject"], result["flaky"]) == ("The fault", False)
    assert [(each["verdict"], each["runs"]) for each in result["confirmations"]] == [
        ("bad", 5),
        ("good", 5),
    ]


@pytest.mark.parametrize("kind", ["module", "isolated", "library", "environment"])
def test_code_from_outside_the_step_stops_it(mini, kind):
    commit(mini, "Later")
    library = mini.path / "libstray.so"
    sh("cc", "-shared", "-o", library, mini.path / "bystander.c")
    program, message = {
        "module": (
            f"import os, sys; sys.path.insert(0, {str(mini.path)!r}); import front; os.abort()",
            "front.py",
        ),
        "library": (f"import ctypes; ctypes.CDLL({str(library)!r})", "libstray.so"),
        "environment": ("import mini; open(mini.__file__, 'a').write('#')", "left mini modified"),
    }[kind.replace("isolated", "module")]
    flag = "-Ic" if kind == "isolated" else "-c"
    assert message in bisect(mini, "start", "HEAD", "python", flag, program, status=1)


def test_a_step_at_which_another_test_fails_is_skipped(mini):
    commit(mini, "Harmless")
    commit(mini, "A slip", slip="")
    commit(mini, "Harmless too")
    (mini.path / "slip").unlink()
    commit(mini, "Mend the slip")
    commit(mini, "The fault", **{"front.py": "ANSWER = 2\n"})
    commit(mini, "Another number and line", **{"front.py": "\nANSWER = 3.5\n"})
    (mini.path / "check.py").write_text(
        "import os, front\n"
        "def test_answer(): assert front.ANSWER == 1\n"
        "def test_other(): assert not os.path.exists('slip')\n"
    )
    result = bisect(mini, "start", "HEAD", "pytest", "check.py")
    assert result["culprit"]["subject"] == "The fault"
    assert any(
        step["verdict"] == "skip" and "test_other" in step["reason"] for step in result["steps"]
    )


def test_what_one_commit_s_wheel_required_is_gone_at_the_next_step(mini):
    packer = mini.path / "tools/pack_wheel.py"
    plain = packer.read_text()
    assert plain.count("Metadata-Version: 2.1") == 1
    packer.write_text(
        plain.replace("Metadata-Version: 2.1", "Metadata-Version: 2.1\\nRequires-Dist: iniconfig")
    )
    good = commit(mini, "Require it")
    packer.write_text(plain)
    commit(mini, "The fault")
    result = bisect(mini, good, "HEAD", "python", "-c", "import iniconfig")
    assert result["culprit"]["subject"] == "The fault"
    assert result["changed_packages"]["iniconfig"]["bad"] is None


def test_a_flaky_command_blames_nobody(mini, tmp_path):
    for number in range(4):
        commit(mini, f"Change {number}")
    every_other_run = f"echo >>'{tmp_path}/runs'; [ $(($(wc -l <'{tmp_path}/runs') % 2)) = 1 ]"
    result = bisect(mini, "start", "HEAD", "sh", "-c", every_other_run, status=1)
    assert (result["flaky"], result["culprit"], result["suspects"]) == (True, None, [])


@pytest.mark.parametrize("fault", ["Upstream 2", "New on bad", "Lost fix"])
def test_two_release_branches_with_carried_commits(mini, fault):
    """Upstream alone never passes, and each branch has a version that conflicts with it."""

    def change(subject, **files):
        if subject == fault != "Lost fix":
            mini.set(source=1)
        return commit(mini, subject, **files)

    change("Needed", needed="")
    change("Version", version="good")
    change("Lost fix", fix="")
    good = change("Last of good")
    mini.git("checkout", "--quiet", "start")
    for number in range(4):
        change(f"Upstream {number}", version=str(number))
    change("Needed again", needed="")
    change("New on bad")
    bad = change("Last of bad")
    files = ["needed", "fix"] if fault == "Lost fix" else ["needed"]
    program = SOURCE_IS.format(0) + f"for name in {files}: open(name)"
    result = bisect(mini, good, bad, "python", "-c", program)
    assert (result["culprit"]["subject"], result["culprit"]["is_lost"]) == (
        fault,
        fault == "Lost fix",
    )
    assert result["steps"][2]["carried"] == {"mini": good}
