"""The edit loop on a published wheel, with a compilation database and no Bazel."""

import itertools
import json
import os
import shutil
import sys

import pytest

from prebuilt_project import SETTINGS, PrebuiltProject, write_wheel
from stacks import commit_all
from support import append, replace, sh
from test_faults import with_fault

PRINT = ["python", "-c", "import calc; print(calc.value())"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Any call of Bazel fails."""
    monkeypatch.setenv("JAXSTACK_BAZEL_PATH", "/no/bazel")
    return PrebuiltProject.create(tmp_path)


def record_is_true(project):
    return "calc/libcalc.so" in project.checked_record(next(project.site.glob("calc-*/RECORD")))


def test_an_edit_is_grafted_reported_saved_and_undone(project):
    assert project.state() == "missing"
    project("refresh", "--dry-run")
    assert not [*project.path.glob(".venv"), *project.path.glob(".jaxstack")]
    assert "calc: installed the published calc 1.0" in project("refresh").stderr
    assert (project.state(), project.value()) == ("current", 11)
    again = project("-v", "refresh").stderr
    assert ("up to date" in again, "pip install" in again, "clang" in again) == (True, False, False)

    project.set_part(2)
    assert project.state() == "stale"
    assert "part.cc" in project("refresh", "--dry-run").stdout
    assert project.value() == 11
    ran = project("run", "--no-hot", "--", *PRINT)
    assert (ran.stdout, "Grafted part.cc onto the published libcalc.so" in ran.stderr) == (
        "12\n",
        True,
    )
    assert record_is_true(project)
    status = project.status()["calc"]
    note = {"library": "calc/libcalc.so", "way": "graft", "files": ["part.cc"], "unoptimized": []}
    assert (status["state"], status["hot"]) == ("current", [note])
    assert status["prebuilt"] == {"calc": project.base}
    shown = project("status").stdout
    assert f"published as calc 1.0, from calc {project.base[:10]}" in shown
    assert "calc/libcalc.so is grafted with part.cc\n" in shown
    project("save", "two")

    # HEAD goes on meaning the published commit, whatever becomes of the state.
    commit_all(project.path)
    assert project.state() == "current"
    assert project.hot("--hot")["way"] == "none"
    project.set_part(3)
    (project.path / ".jaxstack/prebuilt.json").unlink()
    hot = project.hot()
    assert (hot["way"], hot["files"], project.value()) == ("graft", ["part.cc"], 13)

    assert project("run", "--saved", "two", "--", *PRINT).stdout == "12\n"
    assert "published as calc 1.0" in project("switch", "two").stderr
    assert (project.state(), project.value()) == ("stale", 12)
    saved = json.loads(project("save", "--list", "--json").stdout)["builds"][0]
    assert (saved["prebuilt"], saved["hot"]) == ({"calc": project.base}, [note])

    project.set_part(1)
    assert project.refresh()["calc"]["replaced"] == ["calc/libcalc.so"]
    assert project.library.read_bytes() == project.published_bytes
    assert (project.state(), project.status()["calc"]["hot"]) == ("current", [])
    assert record_is_true(project)


def test_what_cannot_be_carried_stops_the_program_and_nothing_builds_unasked(project):
    project("refresh")
    (project.path / "part.cc").unlink()
    for command in ["run", "--", "echo", "started"], ["test"]:
        refused = project(*command, status=1)
        assert (refused.stdout, "jaxstack develop --no-prebuilt" in refused.stderr) == ("", True)
    assert project.state() == "stale"
    project.set_part("missing")
    assert "part.cc:2" in project("refresh", status=1).stderr
    assert (project.state(), project.value()) == ("stale", 11)

    project.set_part(2)
    for command in [
        *(["build"], ["install"], ["update"], ["compile-commands"]),
        ["refresh", "--profile=debug"],
        ["bisect", "--good=HEAD", "--bad=HEAD", "true"],
    ]:
        assert "jaxstack develop --no-prebuilt" in project(*command, status=2).stderr
    assert "`wheels.calc.target` is missing" in project("develop", "--no-prebuilt", status=2).stderr
    stack = project(
        "debug",
        "--batch",
        "--break=part",
        "--ex=bt 2",
        "--ex=delete",
        "--ex=continue",
        "--",
        *PRINT,
    )
    assert (" in value " in stack.stdout, "\n12\n" in stack.stdout) == (True, True)
    assert project.actions("--full") == {"calc": "installed"}
    project("clean")
    assert (project.state(), project.value(), record_is_true(project)) == ("current", 12, True)
    diagnosis = json.loads(project("doctor", "--json", status=None).stdout)
    assert "Bazel" not in json.dumps(diagnosis["findings"])


def test_damage_is_mended_from_the_pristine_folder(project):
    project.set_part(2)
    project("refresh")
    append(project.site / "calc/__init__.py", "# Mine.\n")
    project.library.unlink()
    assert project.state() == "modified"
    mended = project("-v", "refresh").stderr
    assert ("a copy is at" in mended, "Unpacking" in mended, project.value()) == (True, False, 12)

    other = write_wheel(project.path.parent, "calc", "2.0", {"calc/other.py": ""})
    project("run", "--no-refresh", "--", "pip", "install", other)
    assert project.state() == "replaced"
    assert project.actions() == {"calc": "installed"}
    assert (project.state(), project.value(), record_is_true(project)) == ("current", 12, True)
    assert not [*project.site.glob("calc/other.py"), *project.site.glob("calc-2*")]

    next(project.path.glob(".venv/.jaxstack-published/**/libcalc.so")).write_bytes(b"damaged")
    project.set_part(1)
    assert "Unpacking" in project("refresh").stderr
    assert project.library.read_bytes() == project.published_bytes


def test_changed_settings_and_wheel_files_are_noticed(project):
    project("refresh")
    project.set_part(5)
    later = commit_all(project.path)
    wheel = project.publish()
    assert "prebuilt.wheels changed" in project.status()["calc"]["reasons"]
    # Its part.cc is not the base's.
    assert "--no-prebuilt" in project("refresh", status=1).stderr
    project("config", "--set", f"prebuilt.commit={later[:10]}")
    assert (project.hot()["files"], project.state(), project.value()) == ([], "current", 15)
    assert project.state(env={"JAXSTACK_PREBUILT_COMMIT": project.base}) == "stale"

    for setting, said in [
        (f"wheels={wheel},calc>=1,<2", "names the wheel `calc` twice"),
        ("wheels=six", "names none of the recipe's wheels"),
        ("wheels=calc-9-py3-none-any.whl", "there is no wheel at"),
        ("commit=", "do not say which commit of calc"),
    ]:
        assert said in project("refresh", f"--set=prebuilt.{setting}", status=2).stderr
    assert (
        "cannot fetch 1111"
        in project("refresh", f"--set=prebuilt.commit={'1' * 40}", status=1).stderr
    )
    project.write(
        {"jaxstack.toml": "\ufeff" + SETTINGS.replace("HEAD", later).replace("\n", "\r\n")}
    )
    project("refresh", cwd=project.path / ".venv")
    assert project.state() == "current"


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_requirements_come_from_the_index_and_no_cache_is_written(
    project, tmp_path, monkeypatch, installer
):
    script = {"calc-1.1.data/scripts/calc-value": "#!python\nimport calc\nprint(calc.value())\n"}
    project.publish("1.1", ["needed"], script)
    write_wheel(project.published, "calc", "2.0", {"calc/__init__.py": ""})
    write_wheel(project.published, "needed", "1", {"needed.py": ""})
    write_wheel(project.published, "front", "1", {"front.py": ""}, ["calc"])
    write_wheel(project.published, "greedy", "1", {"greedy.py": ""}, ["calc>=2"])
    cache = tmp_path / "uv cache"
    monkeypatch.setenv("UV_CACHE_DIR", str(cache))
    monkeypatch.setenv("UV_LINK_MODE", "hardlink")
    monkeypatch.setenv("UV_FIND_LINKS", f"{os.environ['UV_FIND_LINKS']},{project.published}")
    monkeypatch.setenv("PIP_FIND_LINKS", f"{os.environ['PIP_FIND_LINKS']} {project.published}")
    project("config", "--set", f"python.installer={installer}")
    project("config", "--set", "prebuilt.wheels=Calc >= 1.1, <2, front")
    # The user has the wheel already, linked with uv's cache.
    sh(
        "uv",
        "venv",
        "--python",
        sys.executable,
        *["--seed"] * (installer == "pip"),
        ".venv",
        cwd=project.path,
    )
    sh("uv", "pip", "install", "--no-deps", "calc==1.1", "--python", ".venv", cwd=project.path)
    (cached,) = cache.rglob("libcalc.so")
    assert cached.samefile(project.library)
    links = cached.stat().st_nlink

    project.set_part(2)
    assert project("run", "--", "python", ".venv/bin/calc-value").stdout == "12\n"
    assert cached.read_bytes() == project.published_bytes
    assert cached.stat().st_nlink == links - 1
    project.python("import front, needed")
    assert record_is_true(project)
    # A graft has the version of the release, by which JAX keys its cache.
    assert project.python("import os; print(os.environ['JAXSTACK_BUILD_ID'])")

    assert "greedy" in project("refresh", "--set=prebuilt.wheels=calc<2,greedy", status=1).stderr
    assert project.value() == 12
    project("refresh")
    assert (project.state(), project.value()) == ("current", 12)


def test_a_source_starts_at_its_pin_with_the_carried_patches(project, tmp_path):
    upstream = tmp_path / "upstream"
    sh("git", "init", "--quiet", upstream)
    shutil.move(project.path / "part.cc", upstream)
    pin = commit_all(upstream)
    replace(upstream / "part.cc", "return 1;", "return 2;")
    patch = sh("git", "diff", cwd=upstream).stdout
    commit_all(upstream)
    append(
        project.path / "stack.toml",
        f'[sources.lib]\nrepository = "lib"\nurl = "{upstream}"\ndefault = true\npin_files = ["lib.bzl"]\n',
    )
    rule = f'LIB_COMMIT = "{pin}"\nrule(name = "lib", patch_file = ["//:two.patch"])\n'
    project.write({"lib.bzl": rule, "two.patch": patch})
    commit_all(project.path)
    project.commands[0].update(file="lib/part.cc")
    project.commands[0]["arguments"][-1:] = ["lib/part.cc", "-I."]
    project.write({"compile_commands.json": json.dumps(project.commands)})
    sh("git", "clone", "--quiet", upstream, project.path / "lib")
    project.publish()

    # The user's own checkout, at the pin with the patch applied, has no change.
    project.git("-C", "lib", "checkout", "--quiet", pin)
    project("patches", "apply")
    assert (project.hot()["files"], project.value()) == ([], 12)
    base = project.status()["calc"]["prebuilt"]["lib"]
    assert project.git("-C", "lib", "rev-parse", f"refs/jaxstack/prebuilt/{base}^") == pin
    assert project.git("-C", "lib", "rev-parse", "HEAD") == pin

    shutil.rmtree(project.path / "lib")
    project("refresh")
    assert project.git("-C", "lib", "rev-parse", "HEAD", "prebuilt-1.0").split() == [base, base]
    replace(project.path / "lib/part.cc", "return 2;", "return 3;")
    assert project("run", "--", *PRINT).stdout == "13\n"


def test_a_kill_at_each_rename_leaves_the_truth(project):
    numbers = itertools.count(2)
    project("refresh")

    def kill_at_each(call, prepare):
        for nth in itertools.count(1):
            number = next(numbers)
            prepare()
            project.set_part(number)
            killed = with_fault(project, f"{call}:signal=KILL:when={nth}", "refresh")
            assert project.state() != "current" or project.value() == 10 + number
            assert project("run", "--", *PRINT).stdout == f"{10 + number}\n"
            assert (project.state(), record_is_true(project)) == ("current", True)
            if not killed:
                return nth - 1

    def start_again():
        ours = [".venv/.jaxstack-published", ".venv/.jaxstack-receipts", ".jaxstack/saved"]
        for folder in [*(project.path / name for name in ours), *project.site.glob("calc*")]:
            shutil.rmtree(folder, ignore_errors=True)

    assert kill_at_each("rename", start_again) > 5
    assert kill_at_each("renameat2", lambda: None) > 1
