"""Commands from Bazel, for a wheel that another checkout has built."""

import json
import shutil

import pytest

from hot_project import LIKE_XLA, HotProject, run_libraries
from stacks import commit_all
from support import replace, sh

FILES = {
    "BUILD.bazel": """\
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//tools:wheel.bzl", "wheel")

cc_binary(name = "libmain.so", srcs = ["main.cc", "//shared:b.cc"], deps = ["//a", "//a:spare"], linkshared = True)
cc_library(name = "elsewhere", srcs = ["elsewhere.cc"])
cc_library(name = "windows", srcs = ["windows/a.cc"], deps = ["//a"])
wheel(name = "wheel", distribution = "hot", libraries = ["libmain.so"], version = "1")
""",
    "a/BUILD.bazel": """\
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
package(default_visibility = ["//visibility:public"])

cc_binary(name = "tool", srcs = ["tool.cc"])
genrule(name = "made", outs = ["made.h", "made.cc"], tools = [":tool"],
        cmd = "$(location :tool) >$(location made.h); echo 'int dropped() { return 500; }' >$(location made.cc)")
cc_library(name = "generated", srcs = ["made.cc"], hdrs = ["made.h"], alwayslink = True)
cc_library(name = "a", srcs = ["a.cc"], hdrs = ["a.h"], include_prefix = "api", local_defines = ["OWN=1"], deps = [":generated"])
cc_library(name = "spare", srcs = ["spare.cc"])
""",
    "shared/BUILD.bazel": 'exports_files(["b.cc"])\n',
    "shared/b.cc": "int b() { return 0; }\n",
    "a/a.h": "#pragma once\nint a();\nconstexpr int kTen = 10;\n",
    "a/a.cc": '#include "api/a.h"\n#include "a/made.h"\nint a() { return OWN + MADE; }\n',
    "a/spare.cc": "int spare() { return 1; }\n",
    "a/tool.cc": '#include <stdio.h>\nint main() { puts("#define MADE 0\\nint dropped();"); }\n',
    "windows/a.cc": '#include "api/a.h"\n#include <windows.h>\n',
    "elsewhere.cc": "int elsewhere() { return 1; }\n",
    "main.cc": '#include <stdio.h>\n#include "api/a.h"\nint b();\n'
    'extern "C" __attribute__((visibility("default"))) void run() {\n'
    '  printf("%d\\n", a() + b() + kTen);\n}\n',
}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    top = tmp_path_factory.mktemp("prebuilt")
    maker, project = HotProject.create(top / "maker"), HotProject(top / "a project")
    maker.write(FILES)
    commit_all(maker.path)
    maker.use(LIKE_XLA)
    try:
        maker("build")
        wheel = shutil.move(next(maker.path.glob("dist/*.whl")), top)
    finally:
        maker.expunge()
    sh("git", "clone", "--quiet", maker.path, project.path)
    project.use(LIKE_XLA)
    settings = f'version = 1\n[prebuilt]\nwheels = ["{wheel}"]\ncommit = "HEAD"\n'
    project.write({"jaxstack.toml": settings})
    yield project
    project.expunge()


@pytest.fixture
def project(published):
    published.write(FILES)
    published("refresh")
    return published


def result(project):
    status, printed = run_libraries(project.libraries())
    assert status == 0
    return int(printed.split()[0])


def objects(project):
    return sorted(file.name for file in (project.path / "bazel-out/").glob("*/bin/**/*.o"))


def test_bazel_gives_the_command_and_builds_only_the_generated_headers(project):
    assert result(project) == 11
    replace(project.path / "a/a.cc", "OWN +", "OWN + 1 +")
    assert "ask Bazel how it compiles a.cc" in project("refresh", "--dry-run").stdout
    said = project("refresh").stderr
    assert "building their generators takes 1 compile, once" in said
    assert (result(project), objects(project)) == (12, ["tool.o"])

    commit_all(project.path)
    replace(project.path / "a/a.cc", "OWN + 1", "OWN + 2")
    said = project("-v", "refresh").stderr
    assert (" aquery " in said, " build " in said, result(project)) == (False, False, 13)
    sh("bazel", "clean", cwd=project.path)
    replace(project.path / "a/a.cc", "OWN + 2", "OWN + dropped()")
    project("refresh")
    assert (result(project), objects(project), project.states()) == (
        511,
        ["tool.o"],
        {"hot": "current"},
    )


def test_a_header_behind_a_prefix_and_a_source_of_another_package_are_carried(project):
    """windows/a.cc includes it too, has a held name, and cannot be compiled."""
    replace(project.path / "a/a.h", "10", "20")
    replace(project.path / "shared/b.cc", "0", "100")
    report = json.loads(project("refresh", "--json").stdout)
    assert (report["hot"]["files"], result(project)) == (["main.cc", "shared/b.cc"], 121)


def test_a_source_that_the_library_lacks_is_refused_only_if_the_wheel_builds_it(project):
    replace(project.path / "elsewhere.cc", "1", "2")
    assert "elsewhere.cc is in none of the published libraries" in project("refresh").stderr
    replace(project.path / "a/spare.cc", "1", "2")
    assert "the proof of a/spare.cc is empty" in project("refresh", status=1).stderr
    project.write(FILES)
    replace(project.path / "a/tool.cc", "MADE 0", "MADE 1")
    assert "goes into what is made by the genrule `made`" in project("refresh", status=1).stderr
    assert (result(project), project.states()) == (11, {"hot": "stale"})
