"""A wheel is current only if nothing that Bazel has read has changed, whatever git shows."""

import os
import subprocess

import pytest

from support import append, replace, sh


@pytest.fixture
def project(mini):
    """With patterns that git ignores, and their files removed afterwards."""
    append(mini.path / ".gitignore", "ignored*\n")
    yield mini
    for file in mini.path.rglob("ignored*"):
        file.unlink()


def reasons(mini, **options):
    return mini.status(**options)["mini"]["reasons"]


def take_header_from(mini, name):
    mini.file("header").write_text(f'#include "{name}"\n')
    replace(mini.path / "BUILD.bazel", '"header.h",', f'"header.h", "{name}",')


def ignored_header(mini, _):
    take_header_from(mini, "ignored.h")
    return mini.path / "ignored.h", "#define HEADER {}\n"


def target_of_a_link(mini, outside):
    take_header_from(mini, "linked.h")
    (mini.path / "linked.h").symlink_to(outside / "real.h")
    return outside / "real.h", "#define HEADER {}\n"


def imported_rc_file(mini, outside):
    mini.file("header").write_text("")
    append(mini.path / ".bazelrc", f"import {outside}/my.bazelrc\n")
    return outside / "my.bazelrc", "build --per_file_copt=source.c@-DHEADER={}\n"


def ignored_starlark(mini, _):
    mini.file("header").write_text("")
    build = mini.path / "BUILD.bazel"
    build.write_text('load(":ignored.bzl", "N")\n' + build.read_text())
    replace(build, "copts = [", 'copts = ["-DHEADER=%d" % N, ')
    return mini.path / "ignored.bzl", "N = {}\n"


def input_of_a_generator(mini, _):
    take_header_from(mini, "made.h")
    rule = 'genrule(name = "m", srcs = ["ignored.txt"], outs = ["made.h"], cmd = "cp $< $@")\n'
    append(mini.path / "BUILD.bazel", rule)
    return mini.path / "ignored.txt", "#define HEADER {}\n"


def local_repository(mini, outside):
    mini.file("header").write_text('#include "other.h"\n')
    (outside / "WORKSPACE").touch()
    (outside / "BUILD").write_text(
        'cc_library(name = "o", hdrs = ["other.h"], visibility = ["//visibility:public"])'
    )
    append(mini.path / "WORKSPACE", f'local_repository(name = "other", path = "{outside}")\n')
    replace(mini.path / "BUILD.bazel", "linkshared", 'deps = ["@other//:o"], linkshared')
    return outside / "other.h", "#define HEADER {}\n"


def header_of_the_system(mini, outside):
    """Bazel itself never notices this one, and its disk cache gives the old object back."""
    mini.file("header").write_text("#include <installed.h>\n")
    append(mini.path / ".bazelrc", f"build --action_env=C_INCLUDE_PATH={outside}\n")
    append(mini.path / ".bazelrc", f"build --repo_env=CPLUS_INCLUDE_PATH={outside}\n")
    append(mini.path / ".bazelrc", f"build --repo_env=C_INCLUDE_PATH={outside}\n")
    append(mini.path / ".bazelrc", "build --noexperimental_inmemory_dotd_files\n")
    return outside / "installed.h", "#define HEADER {}\n"


@pytest.mark.parametrize(
    "place",
    [
        ignored_header,
        target_of_a_link,
        imported_rc_file,
        ignored_starlark,
        input_of_a_generator,
        local_repository,
        header_of_the_system,
    ],
)
def test_a_change_that_git_does_not_show_is_stale_and_is_built(project, tmp_path, place):
    file, text = place(project, tmp_path)
    file.write_text(text.format(1))
    project("refresh")
    file.write_text(text.format(1))
    assert (project.state(), project.running()["header"]) == ("current", 1)
    file.write_text(text.format(2))
    [reason] = reasons(project)
    assert reason.startswith("an input changed: ")
    assert reason.endswith(file.name)
    project("refresh", "--hot")
    assert (project.state(), project.running()["header"]) == ("current", 2)


def test_an_ignored_file_counts_only_if_a_glob_could_take_it(project):
    project("refresh")
    package = project.file("python").parent
    (package / "ignored.log").touch()
    (project.path / "ignored.py").touch()
    assert project.state() == "current"
    (package / "ignored.py").touch()
    assert reasons(project) == ["an input changed: python/mini/ignored.py"]
    project("refresh")
    assert (project.state(), (project.site / "mini/ignored.py").exists()) == ("current", True)


def test_only_variables_that_the_build_reads_count(project):
    append(project.path / ".bazelrc", "build --repo_env=PASSED_ON --repo_env=GCOV=/bin/true\n")
    project("refresh")
    idle = {"UNREAD": "1", "GCOV": "other", "PATH": os.environ["PATH"] + ":/nowhere"}
    assert reasons(project, env=idle) == []
    assert reasons(project, env={"CC": "clang", "PASSED_ON": "1"}) == [
        "the variable CC changed",
        "the variable PASSED_ON changed",
    ]


@pytest.mark.parametrize("place", ["header", "generated"])
def test_an_edit_during_a_plain_build_that_is_undone_is_not_installed(mini, place):
    mini.set(**{place: 41})
    mini.close_gates()
    with subprocess.Popen(["bazel", "build", "//:wheel"], cwd=mini.path) as build:
        with mini.held_at("before"):
            mini.set(**{place: 666})
        with mini.held_at("after"):
            pass
    assert build.returncode == 0
    mini.set(**{place: 41})
    bystander = next((mini.path / "bazel-bin/_objs").rglob("bystander*.o"))
    written = bystander.stat().st_mtime_ns
    assert "since a plain `bazel` began to build" in mini("refresh").stderr
    assert (mini.running()[place], mini.state()) == (41, "current")
    assert bystander.stat().st_mtime_ns == written


def test_the_outputs_of_an_undisturbed_plain_build_are_kept(mini):
    mini.set(header=42)
    sh("bazel", "build", "//:wheel", cwd=mini.path)
    log = mini("refresh", "--set", "bazel.slow_seconds=0").stderr
    assert ("outputs again" in log, ": 0 actions ran" in log) == (False, True)
    mini.set(header=42)
    assert "outputs again" not in mini("refresh").stderr
