"""A new project without jaxstack, the blank template, and `kit update`."""

import json
import os
import re
import shutil
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import jaxlib
import pytest

from stacks import commit_all
from support import ROOT, Demo, append, needs, replace, sh

ERROR_HEADER = "third_party/jaxkit/include/jaxkit/error.h"


def new(parent, *options):
    sh("jaxstack", "new", parent / "demo", *options)
    return Demo(parent / "demo")


def install_and_run(tmp_path, source):
    sh("uv", "venv", "--quiet", "--python", sys.executable, tmp_path / "env")
    sh("uv", "pip", "install", "--python", tmp_path / "env", source)
    return sh(tmp_path / "env/bin/python", "-c", Demo.PROGRAM).stdout


def test_the_blank_template_ships_through_an_sdist(tmp_path):
    demo = new(tmp_path, "--template=blank")
    assert sorted(path.name for path in demo.path.glob("kernels/*")) == [
        "BUILD.bazel",
        "scale.cc",
        "scale.h",
    ]
    assert (
        sh(
            "git", "grep", "-il", "mathlib\\|_top_k\\|rotary\\|segment_", cwd=demo.path, status=1
        ).stdout
        == ""
    )
    # uv makes the wheel from the sdist.
    sh("uv", "build", "--python", sys.executable, "--out-dir", tmp_path / "out", demo.path)
    (wheel,) = tmp_path.glob("out/demo-0.1.0-cp3*.whl")
    metadata = zipfile.ZipFile(wheel).read("demo-0.1.0.dist-info/METADATA").decode()
    assert f"Requires-Dist: jaxlib>={version('jaxlib')}\n" in metadata
    assert install_and_run(tmp_path, wheel) == "[2. 2. 2.]\n"
    assert demo.git("status", "--porcelain") == ""


@pytest.mark.slow
def test_pip_installs_the_examples_from_git(tmp_path):
    demo = new(tmp_path)
    sh(sys.executable, "-m", "venv", tmp_path / "env")
    sh(tmp_path / "env/bin/pip", "install", "pytest", f"git+{demo.path.as_uri()}")
    sh(tmp_path / "env/bin/python", "-m", "pytest", "tests", "-k", "lu or refuse", cwd=demo.path)


@pytest.mark.slow
def test_bazel_builds_the_blank_template(tmp_path):
    demo = new(tmp_path, "--template=blank")
    try:
        assert demo("run", "--", "python", "-c", demo.PROGRAM).stdout == "[2. 2. 2.]\n"
    finally:
        demo.expunge()


@needs("python3.12")
@pytest.mark.slow
def test_python_3_12_builds_one_module_for_the_later_ones(tmp_path, monkeypatch):
    # A build reads only headers and metadata, so the packages of the tests' Python serve.
    demo, python = new(tmp_path, "--template=blank"), tmp_path / "env/bin/python"
    sh("python3.12", "-m", "venv", tmp_path / "env")
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    for package in Path(jaxlib.__file__).parents[1].glob("jaxlib*"):
        (site / package.name).symlink_to(package)
    sh(python, "-m", "pip", "install", "nanobind", "setuptools", "cmake")
    monkeypatch.setenv("PATH", f"{python.parent}:{os.environ['PATH']}")
    sh(python, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", demo.path, cwd=tmp_path)
    (wheel,) = tmp_path.glob("demo-0.1.0-cp312-abi3-*.whl")
    assert "demo/_native.abi3.so" in zipfile.ZipFile(wheel).namelist()
    try:
        build = ["bazel", "build", f"--repo_env=PYTHON_BIN_PATH={python}", "//:module_wheel"]
        assert "demo-0.1.0-cp312-abi3-" in sh(*build, cwd=demo.path).stderr
        query = ["bazel", "aquery", build[2], "mnemonic(CppCompile, //python:_native.so)"]
        assert "Py_LIMITED_API=0x030C0000" in sh(*query, cwd=demo.path).stdout
    finally:
        demo.expunge()


def make_kit_older(demo, has_note):
    """Leaves a project as an earlier release would have made it. Returns the latest header."""
    header, kit = demo.path / ERROR_HEADER, demo.path / "third_party/jaxkit"
    latest = header.read_text()
    replace(header, "#pragma once", "#pragma once\n// Older.")
    (kit / "include/jaxkit/team.h").rename(kit / "include/jaxkit/retired.h")
    note = json.loads((kit / "original.json").read_text())
    note["files"][ERROR_HEADER] = header.read_text()
    team = "third_party/jaxkit/include/jaxkit/team.h"
    note["files"][team.replace("team", "retired")] = note["files"].pop(team)
    (kit / "original.json").write_text(json.dumps(note))
    if not has_note:
        (kit / "original.json").unlink()
        demo.git("add", "-A")
        demo.git("commit", "--quiet", "--amend", "--no-edit")
    else:
        shutil.rmtree(demo.path / ".git")
        demo.git("init", "--quiet")
        commit_all(demo.path)
    return latest


@pytest.mark.parametrize("has_note", [True, False])
def test_an_update_of_the_kit_keeps_the_user_s_changes(tmp_path, has_note):
    demo = new(tmp_path)
    assert demo("kit", "update").stdout == "The kit is up to date.\n"
    latest, header = make_kit_older(demo, has_note), demo.path / ERROR_HEADER
    append(header, "// Mine.\n")
    header.write_bytes(header.read_bytes().replace(b"\n", b"\r\n"))
    planned = demo("kit", "update", "--dry-run", "--json").stdout
    assert "Older" in header.read_text()
    assert demo("kit", "update", "--json").stdout == planned
    changes = {f["path"].rpartition("/")[2]: f["change"] for f in json.loads(planned)["files"]}
    assert changes == {"error.h": "merged", "retired.h": "removed", "team.h": "added"}
    assert header.read_text() == latest + "// Mine.\n"
    assert demo("kit", "update").stdout == "The kit is up to date.\n"


def test_a_conflict_with_the_kit_loses_nothing(tmp_path):
    demo = new(tmp_path)
    make_kit_older(demo, has_note=True)
    replace(demo.path / ERROR_HEADER, "// Older.", "// Mine.")
    assert "error.h" in demo("kit", "update", status=1).stderr
    assert "<<<<<<< yours\n// Mine.\n" in (demo.path / ERROR_HEADER).read_text()


def changes_of_an_update(demo):
    files = json.loads(demo("kit", "update", "--json").stdout)["files"]
    return {each["path"]: each["change"] for each in files}


def test_an_update_brings_the_pip_build_of_release_0_2_along(tmp_path):
    demo = new(tmp_path)
    setup, cmake = demo.path / "setup.py", demo.path / "CMakeLists.txt"
    latest = setup.read_text(), cmake.read_text()
    older = re.sub(r".*(STABLE_ABI|jaxkit_add_module).*\n", "", latest[0])
    setup.write_text(older)
    replace(cmake, "jaxkit_add_module(_native", "nanobind_add_module(_native LTO")
    assert "take `STABLE_ABI` of setup.py" in demo("kit", "update").stderr
    assert setup.read_text() == older
    replace(cmake, " LTO", "")
    assert changes_of_an_update(demo) == {"setup.py": "merged", "CMakeLists.txt": "merged"}
    assert (setup.read_text(), cmake.read_text()) == latest


def test_an_update_brings_a_project_of_release_0_1_along(tmp_path):
    demo = Demo(shutil.copytree(ROOT / "tests/e2e/starter-0.1", tmp_path / "demo"))
    bridge, rules = "python/demo/_ffi.py", "third_party/jaxkit/bazel/python_env.bzl"
    (demo.path / "python/demo").mkdir(parents=True)
    (demo.path / bridge).write_text("def call(): ...\n")
    demo.git("init", "--quiet")
    demo.git("add", "-A")
    demo.git("commit", "--quiet", "--message", "Create demo")
    append(demo.path / bridge, "# Mine.\n")
    assert f"take {bridge} from a new project" in demo("kit", "update", "--dry-run").stderr
    demo.git("checkout", bridge)
    changes = changes_of_an_update(demo)
    assert (changes[bridge], changes[rules]) == ("replaced", "merged")
    assert 'prefix="demo_"' in (demo.path / bridge).read_text()
    assert "cp312-abi3" in (demo.path / rules).read_text()
    assert changes_of_an_update(demo) == {}
