"""The hot path on real Bazel. The unit tests have what a graft can and cannot carry."""

import fcntl
import itertools
import json
import os
import subprocess
import sys
import time
from glob import glob

import pytest

from hot_comparison import compare
from hot_project import LIKE_XLA, TOOLCHAINS, HotProject, like_rocm, run_libraries
from stacks import LOOKALIKE, commit_all
from support import append, replace, sh, wait_until
from test_faults import with_fault

FILES = {
    "BUILD.bazel": """\
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//tools:wheel.bzl", "wheel")

cc_library(name = "a", srcs = ["a.cc"], hdrs = ["a.h", "spare.h"], include_prefix = "api")
cc_library(name = "binding", srcs = ["binding.cc", "Python.h", "other.cc", "env/include/installed.h"], copts = ["-ffunction-sections"], alwayslink = True)
cc_binary(name = "stubgen", srcs = ["stubgen.cc"], deps = [":a", ":binding"])
genrule(name = "stubs", outs = ["main.pyi"], tools = [":stubgen"], cmd = "$(location :stubgen) >$@")
cc_binary(name = "tool", srcs = ["tool.cc"])
genrule(name = "made", outs = ["made.h"], tools = [":tool"], cmd = "$(location :tool) >$@")
genrule(name = "copied", srcs = ["copied.cc"], outs = ["copy.cc"], cmd = "cp $< $@")
cc_binary(name = "libinner.so", srcs = ["main.cc", "copy.cc", "made.h", "local.h"], deps = [":a", ":binding"], linkshared = True, linkopts = ["-Wl,--gc-sections"])
genrule(name = "renamed", srcs = ["libinner.so"], outs = ["libmain.so"], cmd = "cp $< $@")
wheel(name = "wheel", distribution = "hot", libraries = ["libmain.so", "main.pyi"], version = "1")
""",
    "a.h": "#pragma once\nint a();\nconstexpr int kTen = 10;\n",
    "spare.h": "",
    "local.h": "#define LOCAL 0\n",
    "a.cc": '#include "api/a.h"\n#include <stdlib.h>\nint a() { return 1; }\n',
    "a_test.cc": "",
    "Python.h": "",
    "binding.cc": '#include "Python.h"\nconst char* name() { return "first"; }\n',
    "stubgen.cc": '#include <stdio.h>\nconst char* name();\nint main() { printf("%s: int", name()); }\n',
    "other.cc": '#include "env/include/installed.h"\nint dropped() { return 500 + INSTALLED; }\n',
    "env/pyvenv.cfg": "",
    "env/include/installed.h": "#define INSTALLED 0\n",
    "copied.cc": "int copied() { return 0; }\n",
    "tool.cc": '#include <stdio.h>\nint main() { puts("#define MADE 0"); }\n',
    "main.cc": '#include <stdio.h>\n#include "api/a.h"\n#include "made.h"\n#include "local.h"\n'
    "static volatile thread_local int calls;\n"
    'int copied();\nextern "C" __attribute__((visibility("default"))) void run() {\n'
    '  ++calls;\n  printf("%d\\n", a() + kTen + MADE + LOCAL + copied());\n}\n',
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = HotProject.create(tmp_path_factory.mktemp("hot") / "a project")
    append(project.path / ".gitignore", "local.h\n/env/\n")
    project.write(FILES)
    yield project, commit_all(project.path)
    project.expunge()


@pytest.fixture
def project(built):
    project, commit = built
    project.git("checkout", "--quiet", "--force", "--detach", commit)
    project.git("clean", "--quiet", "--force", "-d")
    project.write(FILES)
    project.use(LIKE_XLA)
    project("refresh")
    return project


def result(project):
    status, printed = run_libraries(project.libraries())
    assert status == 0
    return int(printed.split()[0])


def set_a(project, body):
    project.write({"a.cc": FILES["a.cc"].replace("return 1;", body)})


def outputs(project):
    files = (project.path / "bazel-out").resolve().glob("*/bin/**/*")
    return {file: file.lstat().st_ctime_ns for file in files}


def test_an_edit_is_grafted_said_to_be_hot_and_undone(project):
    (library,) = project.libraries()
    bazels = library.read_bytes()
    before = outputs(project)
    set_a(project, "return 2;")
    assert "Hot: graft of a.cc, because" in project("refresh", "--hot").stderr
    assert result(project) == 12
    project.checked_record(next(project.site.glob("hot-*/RECORD")))
    note = {"library": "hot/libmain.so", "way": "graft", "files": ["a.cc"], "unoptimized": []}
    assert [project.status()["hot"][key] for key in ("state", "hot")] == ["current", [note]]
    assert "grafted with a.cc\n" in project("status").stdout
    assert project.hot()[0] == "none"
    assert project.status()["hot"]["hot"] == [note]

    project.settle()
    set_a(project, "return 3;")
    planned = project("refresh", "--hot", "--dry-run").stdout
    assert ("-O2" in planned, "-O0" in planned, result(project)) == (True, False, 12)
    said = project("-v", "refresh", "--hot").stderr
    assert ("-include-pch" in said, " build " in said, result(project)) == (True, False, 13)
    assert "grafted with a.cc" in project("save", "--force", "warm").stderr
    assert json.loads(project("save", "--list", "--json").stdout)["builds"][0]["hot"] == [note]

    commit_all(project.path)
    set_a(project, "static thread_local int n = 4; return n;")
    way, reason = project.hot()
    assert (way, result(project)) == ("graft", 14), reason
    append(project.path / "a.cc", '[[gnu::visibility("default")]] void exported() {}\n')
    way, reason = project.hot()
    assert (way, "new export" in reason, result(project)) == ("link", True, 14)
    set_a(project, "return 1;")
    assert project.hot()[0] == "none"
    assert (library.read_bytes() == bazels, project.status()["hot"]["hot"]) == (True, [])
    assert outputs(project) == before

    assert "grafted with a.cc" in project("switch", "warm").stderr
    assert result(project) == 13
    project("refresh")
    assert library.read_bytes() == bazels
    project("clean")
    assert not [*project.path.glob(".jaxstack/hot"), *project.path.glob(".venv/.jaxstack-hot/*")]


def test_edits_leave_one_process_waiting_to_make_a_header(project):
    folder = project.path / ".jaxstack/hot"
    project("clean")
    project("refresh")
    folder.mkdir(exist_ok=True)
    with (folder / "headers.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for number in range(2, 6):
            set_a(project, f"return {number};")
            assert project.hot()[0] == "graft"

        def waiting():
            held = sh("find", *glob("/proc/[0-9]*/fd/3"), "-lname", folder, status=None)
            return len(held.stdout.split())

        wait_until(lambda: waiting() == 1)
    project.settle()
    set_a(project, "return 7;")
    assert ("-include-pch" in project("-v", "refresh", "--hot").stderr, result(project)) == (
        True,
        17,
    )


def test_a_hot_receipt_of_version_2_leads_to_the_right_library(project):
    (library,) = project.libraries()
    bazels = library.read_bytes()
    for body, argv, number in [
        ("return 2;", ["--hot"], 12),
        ("return 1;", ["--hot"], 11),
        ("return 1;", [], 11),
    ]:
        set_a(project, "return 2;")
        project.hot()
        receipt = json.loads(project.receipt("hot").read_text())
        (name,) = (name for name in receipt["inputs"] if name.endswith(".so"))
        receipt["inputs"][name] = "hot-O0-" + 64 * "0"
        project.receipt("hot").write_text(json.dumps({**receipt, "version": 2}))
        assert project.status()["hot"]["hot"][0]["files"] == ["a.cc"]
        set_a(project, body)
        assert project.actions(*argv) == {"hot": "patched"}
        assert (result(project), project.states()) == (number, {"hot": "current"})
        assert (library.read_bytes() == bazels) == (number == 11)


def test_what_defines_the_type_stubs_goes_to_bazel(project):
    stubs = project.site / "hot/main.pyi"
    set_a(project, "return 2;")
    assert (project.hot()[0], result(project), stubs.read_text()) == ("graft", 12, "first: int")
    replace(project.path / "binding.cc", "first", "second")
    assert project.hot() == ("bazel", "the maker of the type stubs reads binding.cc")
    replace(project.path / "stubgen.cc", ": int", ": str")
    assert project.hot() == ("bazel", "stubgen.cc changed, and type stubs are made from it")
    assert stubs.read_text() == "second: str"


def test_an_ignored_environment_counts_only_where_the_build_reads_it(project):
    project.write({f"env/lib/site/{name}": "" for name in ("BUILD", "x.h", "x.py")})
    set_a(project, "return 2;")
    env = {"PATH": f"{project.path}/env/bin:{os.environ['PATH']}"}
    assert (project.hot(env=env)[0], result(project)) == ("graft", 12)
    project.write({"env/include/installed.h": "#define INSTALLED 1\n"})
    assert project.hot() == ("bazel", "env/include/installed.h changed")


def test_another_path_goes_to_bazel_if_the_compiler_gets_it(project):
    project.use([*LIKE_XLA, "--noincompatible_strict_action_env"])
    project("refresh")
    set_a(project, "return 2;")
    env = {"PATH": f"/none:{os.environ['PATH']}"}
    assert project.hot(env=env) == ("bazel", "the variable PATH changed")


def test_a_failure_of_the_hot_path_hands_the_edit_to_bazel(project):
    set_a(project, "return 2;")
    project.hot()
    project.settle()
    index = project.path / ".jaxstack/hot/wheels/hot/index.json"
    index.write_text(json.dumps({**json.loads(index.read_text()), "repositories": 0}))
    set_a(project, "return 3;")
    assert "the hot path failed" in project("refresh", "--hot", "--dry-run").stdout
    way, reason = project.hot()
    assert (way, "the hot path failed" in reason, result(project)) == ("bazel", True, 13)
    set_a(project, "return 4;")
    assert (project.hot()[0], result(project)) == ("graft", 14)

    # No build needs this template, but `aquery` reads it, and then says that it was interrupted.
    project.write({"template.bzl": (LOOKALIKE / "xla/third_party/hwloc/template.bzl").read_text()})
    replace(project.path / "BUILD.bazel", "linkshared", 'data = [":unused"], linkshared')
    rule = 'expand(name = "unused", src = "absent.in", out = "unused.h")\n'
    append(project.path / "BUILD.bazel", f'load(":template.bzl", "expand")\n{rule}')
    project("refresh")
    set_a(project, "return 5;")
    assert (*project.hot(), result(project)) == ("bazel", "`bazel aquery` fails", 15)


def test_what_a_disk_cache_has_served_takes_a_graft(project, tmp_path):
    project.use([*LIKE_XLA, f"--disk_cache={tmp_path}"])
    for _ in ("fill the cache", "take only the library from it"):
        sh("bazel", "clean", cwd=project.path)
        said = sh("bazel", "build", "libmain.so", cwd=project.path).stderr
    assert "disk cache hit" in said
    assert not list((project.path / "bazel-bin").resolve().rglob("a.pic.[od]"))
    project("refresh")
    set_a(project, "return 2;")
    way, reason = project.hot()
    assert (way, result(project)) == ("graft", 12), reason


def test_only_device_code_of_a_gpu_toolchain_goes_to_bazel(project, tmp_path):
    project.use([*like_rocm(tmp_path), "--per_file_copt=main.cc@-x,rocm"])
    project("refresh")
    set_a(project, "return 2;")
    assert (project.hot()[0], result(project)) == ("graft", 12)
    replace(project.path / "main.cc", "a() +", "a() + 100 +")
    assert (*project.hot(), result(project)) == ("bazel", "main.cc has device code", 112)


@pytest.mark.skipif("--gsframe" not in sh("as", "--help").stdout, reason="needs binutils 2.40")
def test_objects_with_sframe_sections_are_grafted(project):
    project.use([*TOOLCHAINS["gcc-lld"], "--copt=-Wa,--gsframe"])
    project("refresh")
    set_a(project, "return 2;")
    assert (project.hot()[0], result(project)) == ("graft", 12)
    newest = max(project.path.glob(".jaxstack/hot/objects/*/a.pic.o"), key=os.path.getmtime)
    assert ".sframe" in sh("readelf", "--sections", newest).stdout


def test_the_setting_makes_it_the_default_but_not_for_wheels(project):
    project("config", "--set", "hot.enabled=true", "--set", "hot.optimize=false")
    set_a(project, "return 2;")
    assert "Hot: graft of a.cc at -O0, because" in project("run", "--", "true").stderr
    assert project.status()["hot"]["hot"][0]["unoptimized"] == ["a.cc"]
    assert "at -O0; not for benchmarks" in project("status").stdout
    for command in ["install"], ["refresh", "--no-hot"]:
        assert "Hot:" not in project(*command).stderr
        assert (project.status()["hot"]["hot"], result(project)) == ([], 12)
    for wrong in ["refresh", "--full"], ["refresh", "--no-hot"], ["build"], ["debug", "//:tool"]:
        project(wrong[0], "--hot", *wrong[1:], status=2)


def test_each_edit_goes_the_quickest_way_that_is_sure(project, tmp_path):
    def change(name, old, new, *argv, **options):
        replace(project.path / name, old, new)
        return (*project.hot(*argv, **options), result(project))

    assert change("a.h", "10", "20")[::2] == ("graft", 21)
    assert change("a.cc", "<stdlib.h>", "<ctype.h>")[0] == "none"
    assert change("a_test.cc", "", "// In no wheel.")[0] == "none"
    for old, new, number in [
        ("int a() { return 1;", "int dropped();\nint a() { return dropped();", 520),
        (
            "int a() { return dropped();",
            "static int first = dropped() + 1;\nint a() { return first;",
            521,
        ),
        (
            "int dropped();\nstatic int first = dropped() + 1;\nint a() { return first;",
            "int a() { return 1;",
            21,
        ),
    ]:
        way, reason, printed = change("a.cc", old, new)
        assert (way, printed) == ("graft", number), reason
    assert change("local.h", "0", "100")[::2] == ("graft", 121)
    for name, old, new, argv, reason, number in [
        ("a.h", "20", "30", ["--set=hot.max_files=1"], "2 files depend on a.h", 131),
        ("a.cc", "<ctype.h>", '"api/spare.h"', [], "a.cc now includes spare.h", 131),
        ("tool.cc", "MADE 0", "MADE 1", [], "it goes into the program tool", 132),
        ("copied.cc", "0", "1", [], "a Genrule action reads copied.cc", 133),
        ("BUILD.bazel", '"a.cc"]', '"a.cc"], copts = ["-flto"]', [], "BUILD.bazel changed", 133),
        ("a.cc", "1", "2", [], "a.cc is compiled with -flto", 134),
        ("a.cc", "2", "3", ["--set=bazel.jobs=1"], "its command changed", 135),
    ]:
        way, said, printed = change(name, old, new, *argv)
        assert (way, printed) == ("bazel", number), said
        assert reason in said
    project.write({"new.cc": ""})
    assert project.hot("--set=bazel.jobs=1") == ("bazel", "new.cc is new")
    assert project.hot("--set=bazel.jobs=1", env={"XLA_FLAGS": "--any"})[0] == "none"
    # The toolchain is made again for either, and comes out differently only for a real folder.
    assert project.hot("--set=bazel.jobs=1", env={"CPLUS_INCLUDE_PATH": "/none"})[0] == "none"
    changed = project.hot("--set=bazel.jobs=1", env={"CPLUS_INCLUDE_PATH": str(tmp_path)})
    assert changed == ("bazel", "the variable CPLUS_INCLUDE_PATH changed")


def test_outputs_that_the_user_has_rebuilt_are_not_taken_for_the_last_builds(project):
    replace(project.path / "main.cc", "a() +", "a() + 1000 +")
    sh("bazel", "build", "libmain.so", cwd=project.path)
    project.write(FILES)
    set_a(project, "return 2;")
    way, reason = project.hot()
    assert (way, "another build has written" in reason, result(project)) == ("bazel", True, 12)
    set_a(project, "return 3;")
    assert (project.hot()[0], result(project)) == ("graft", 13)


def test_a_compile_error_reads_as_bazels_and_changes_nothing(project):
    set_a(project, "return 2;")
    project.hot()
    project.settle()
    set_a(project, "return missing;")
    hot = project("refresh", "--hot", status=1).stderr
    assert (result(project), project.states()) == (12, {"hot": "stale"})
    compilers = hot.split("error: compiling a.cc failed")[0]
    assert compilers.startswith("a.cc:3:18: error:")
    assert compilers in project("refresh", status=1).stderr


def test_a_running_process_keeps_its_library_and_a_crash_names_the_new_function(project):
    set_a(project, "return 2;")
    project.hot()
    program = (
        "import ctypes, sys; run = ctypes.CDLL(sys.argv[1]).run; print(flush=True); input(); run()"
    )
    command = [sys.executable, "-c", program, *project.libraries()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as old:
        old.stdout.readline()
        project.write(
            {
                "a.cc": "volatile int no;\n[[gnu::noinline]] void added() { if (!no) __builtin_trap(); }\nint a() { added(); return 1; }"
            }
        )
        assert project.hot()[0] == "graft"
        assert old.communicate("\n")[0] == "12\n"
    stack = sh("gdb", "--batch", "-ex=run", "-ex=bt 3", "--args", *command, input="\n").stdout
    assert [line.split()[3] for line in stack.splitlines()[-3:]] == ["added()", "a()", "run"]


@pytest.mark.parametrize("toolchain", ["clang-lld", "gcc-lld"])
def test_the_debugger_has_lines_and_variables_without_a_debug_build(project, toolchain):
    project.use(TOOLCHAINS[toolchain])
    set_a(project, "static int calls = 7;\n  int local = calls * 6;\n  return local;")
    program = [
        "python",
        "-c",
        "import ctypes, sys; ctypes.CDLL(sys.argv[1]).run()",
        *project.libraries(),
    ]
    commands = ["--ex=continue", "--ex=print local + calls", "--ex=bt 2", "--ex=continue"]
    # The first is not edited, and for GCC Bazel must build before anything can be grafted.
    breaks = ["--break=main.cc:9", "--break=a.cc:5"]
    shown = project("debug", "--hot", "--batch", *breaks, *commands, "--", *program).stdout
    for text in ["5\t  return local;", "$1 = 49", "in run () at main.cc:9", "\n52\n"]:
        assert text in shown
    assert sorted(project.status()["hot"]["hot"][0]["unoptimized"]) == ["a.cc", "main.cc"]
    assert not list(project.path.glob("bazel-out/*debug*"))
    project.hot()
    assert ".debug_info" not in sh("readelf", "--sections", *project.libraries()).stdout


def test_a_file_that_the_assembler_embeds_goes_to_bazel(project):
    embedding = 'asm(".pushsection .rodata\\ntext: .incbin \\"spare.h\\"\\n.popsection");\n'
    project.write({"spare.h": "A"})
    project("refresh")
    project.write(
        {
            "a.cc": FILES["a.cc"].replace(
                "int a() { return 1;",
                embedding
                + 'extern "C" [[gnu::visibility("hidden")]] char text[];\nint a() { return *text;',
            )
        }
    )
    assert (*project.hot(), result(project)) == ("bazel", "a.cc embeds a file", 75)
    project.write({"spare.h": "B"})
    assert project.hot() == ("bazel", "an `.incbin` reads spare.h")


def test_a_watch_runs_again_after_each_save(project, tmp_path):
    log = tmp_path / "log"
    program = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).run()"
    script = f'python -c "$0" "$1" | tee output.txt >>{log}; [ ! -e {tmp_path}/slow ] || sleep 600'
    append(project.path / ".git/info/exclude", "output.txt\n")
    argv = [
        "jaxstack",
        "run",
        "--hot",
        "--watch",
        "--",
        "sh",
        "-c",
        script,
        program,
        *project.libraries(),
    ]
    said = tmp_path / "said"

    def ends(count, printed):
        wait_until(lambda: said.read_text().count("Watching for saves") == count)
        assert log.read_text().split() == printed.split(), said.read_text()

    with said.open("w") as file, subprocess.Popen(argv, cwd=project.path, stderr=file) as watch:
        try:
            ends(1, "11")
            for number in (2, 3, 4):
                set_a(project, f"return {number};")
                time.sleep(0.05)
            ends(2, "11 14")
            set_a(project, "return missing;")
            ends(3, "11 14")
            assert "undeclared identifier 'missing'" in said.read_text()
            # As vim saves, and then as sed does.
            project.write({".a.cc.swp": "swap"})
            (project.path / "a.cc").rename(project.path / "a.cc~")
            set_a(project, "return 5;")
            ends(4, "11 14 15")
            (tmp_path / "slow").touch()
            sh("sed", "-i", "s/5/6/", project.path / "a.cc")
            wait_until(lambda: "16" in log.read_text())
            time.sleep(0.2)
            (tmp_path / "slow").unlink()
            project.write({"local.h": "#define LOCAL 100\n"})
            ends(5, "11 14 15 16 116")
            assert "Bazel builds" not in said.read_text()
        finally:
            watch.terminate()
    assert watch.returncode == 130


def test_a_kill_at_each_rename_leaves_the_truth(project):
    numbers = itertools.count(2)
    project.hot()
    kills = 0
    for call in ("rename", "renameat2"):
        for nth in itertools.count(1):
            number = next(numbers)
            set_a(project, f"return {number};")
            killed = with_fault(project, f"{call}:signal=KILL:when={nth}", "refresh", "--hot")
            assert project.states() != {"hot": "current"} or result(project) == 10 + number
            project.hot()
            assert (project.states(), result(project)) == ({"hot": "current"}, 10 + number)
            if not killed:
                break
            kills += 1
    assert kills > 5


def test_a_sanitized_library_is_linked_again(project):
    project.use(
        [*TOOLCHAINS["gcc-lld"], "--copt=-fsanitize=undefined", "--linkopt=-fsanitize=undefined"]
    )
    assert project.hot() == ("bazel", ".bazelrc.user changed")
    set_a(project, "return 2;")
    assert (project.hot()[0], result(project)) == ("link", 12)


def test_generated_edits_run_as_bazels_builds_do(project, tmp_path):
    project.write(dict.fromkeys(FILES))
    plain = HotProject.create(tmp_path / "plain")
    try:
        ways = compare(project, plain, TOOLCHAINS["clang-lld"], "CI 143", 20)
    finally:
        plain.expunge()
    assert ways["graft"] >= 8
    assert ways["link"] >= 1
    assert ways["bazel"] >= 1
