"""`jaxstack bazel`, and what is said of slow builds, on the look-alike of today's jax."""

import gzip
import json
import os
import re
import shutil
import signal

import pytest

from conftest import use_remotes
from stacks import MODULES_BRANCH, Stack, commit_all
from support import append, replace, sh, wait_until

TOOL = """\
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char** argv) {
  printf("%s|%c", getcwd(0, 0), getchar());
  for (int i = 1; i < argc; ++i) printf("|%s %d", fopen(argv[i], "r") ? "found" : argv[i], i);
  return 7;
}
"""

TEST = """\
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char** argv) {
  if (const char* gpu = getenv("CUDA_VISIBLE_DEVICES")) printf("GPU %s\\n", gpu), sleep(1);
  return argc > 1 || !fopen("../xla+/xla/service/data.txt", "r");
}
"""

FILES = {
    "xla/service/tool.cc": TOOL,
    "xla/service/compiler_test.cc": TEST,
    "xla/service/data.txt": "",
    "xla/service/unused.cc": "",
    "xla/tests/BUILD": """\
load("@rules_cc//cc:defs.bzl", "cc_test")

[cc_test(
    name = name,
    srcs = ["//xla/service:compiler_test.cc"],
    data = ["//xla/service:data.txt"],
    deps = [dep],
    tags = tags,
) for name, dep, tags in [
    ("direct_test", "//xla/service:compiler", []),
    ("manual_test", "//xla/service:compiler", ["manual"]),
    ("cuda_test", "//xla/service:compiler", ["gpu", "cuda-only"]),
    ("indirect_test", "//xla/pjrt:client", []),
]]
""",
}

RULES = """
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")

exports_files(["compiler_test.cc", "data.txt"])
cc_test(name = "compiler_test", srcs = ["compiler_test.cc"], data = ["data.txt"], deps = [":compiler"])
cc_binary(name = "tool", srcs = ["tool.cc"], data = ["data.txt"], args = ["$(rootpath data.txt)"])
genrule(name = "held", outs = ["held.txt"], cmd = "touch '{gate}'; sleep 600", tags = ["manual"])
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory, session_remotes):
    folder = tmp_path_factory.mktemp("day")
    jax = Stack.clone("ROCm/jax", folder / "my jax", "-b", MODULES_BRANCH)
    with pytest.MonkeyPatch.context() as patch:
        use_remotes(patch, session_remotes)
        jax("develop", "--backend", "rocm", "--amdgpu-targets", "gfx942", "--xla-dir", "xla")
        for name, text in FILES.items():
            (jax.path / "xla" / name).parent.mkdir(exist_ok=True)
            (jax.path / "xla" / name).write_text(text)
        append(jax.path / "xla/xla/service/BUILD.bazel", RULES.format(gate=folder / "held"))
        commit_all(jax.path / "xla")
        jax.first_log = jax("refresh", env={"JAXSTACK_BAZEL_SLOW_SECONDS": "0"}).stderr
    yield jax
    jax.discard()


@pytest.fixture
def jax(built, remotes):
    for folder in (".", "xla"):
        built.git("-C", folder, "checkout", "--quiet", "--", ".")
    built("refresh")
    built.service = built.path / "xla/xla/service"
    return built


def actions_run(log):
    return int(re.search(r"Bazel took .*: (\d+) actions ran", log)[1])


def passed(log):
    return sorted(re.findall(r"^@\S*//(\S+) .*PASSED", log.stdout + log.stderr, re.MULTILINE))


def test_going_back_and_forth_compiles_nothing_and_keeps_the_analysis(jax):
    counted = {"JAXSTACK_BAZEL_SLOW_SECONDS": "0"}
    log = jax("bazel", "build", "//xla/pjrt:client", cwd=jax.service, env=counted).stderr
    assert actions_run(log) == 0
    test = ["bazel", "test", ":compiler_test"]
    jax(*test, cwd=jax.service)
    objects = jax.objects()
    jax("refresh")
    queries = [["bazel", verb, "deps(:tool, 1)"] for verb in ("query", "cquery", "aquery")]

    def check_analysis_is_kept_by(*commands):
        for argv in commands:
            assert "discarding" not in jax(*argv, cwd=jax.service).stderr
            log = jax("-v", "refresh", env=counted).stderr
            assert "(0 packages loaded, 0 targets configured)" in log, argv
            assert actions_run(log) == 0

    # cquery and aquery drop what they have not checked since the lock file was put back.
    check_analysis_is_kept_by(test, queries[0])
    (jax.path / "MODULE.bazel.lock").unlink()
    jax("refresh")
    check_analysis_is_kept_by(test, *queries)
    assert jax.objects() == objects

    append(jax.service / "compiler.cc", "int added() { return 1; }\n")
    jax(*test, cwd=jax.service)
    compiled = jax.objects()
    assert "patched" in jax.actions().values()
    assert (compiled != objects, jax.objects()) == (True, compiled)


def test_a_source_file_means_the_tests_that_depend_on_it_directly(jax):
    direct = ["xla/service:compiler_test", "xla/tests:direct_test"]
    for file in jax.path.glob(".jaxstack/query-*.bazelrc"):
        file.unlink()
    planned = jax("bazel", "build", "--dry-run", "xla/xla/service/compiler.cc").stdout
    assert "ask Bazel for the tests of" in planned
    assert passed(jax("bazel", "test", "xla/xla/service/compiler.cc")) == direct
    log = jax("bazel", "test", "--test_output", "errors", "client.cc", cwd=jax.service / "../pjrt")
    assert passed(log) == ["xla/tests:indirect_test"]
    log = jax("bazel", "test", "//xla/...", "--", "-//xla/tests/...", cwd=jax.service)
    assert passed(log) == direct[:1]
    for verb, file, message in [
        ("test", "tool.cc", "no test depends directly on tool.cc"),
        ("test", "unused.cc", "no rule of its package has unused.cc"),
        ("run", "compiler.cc", "2 tests depend on compiler.cc"),
    ]:
        assert message in jax("bazel", verb, file, cwd=jax.service, status=2).stderr


def test_streams_folder_and_status_are_the_tools_own(jax):
    ran = jax(
        "bazel", "run", ":tool", "--", "tool.cc", "a b", "-v", cwd=jax.service, input="x", status=7
    )
    assert ran.stdout == f"{jax.service}|x|found 1|found 2|a b 3|-v 4"
    jax("bazel", "run", "compiler_test", cwd=jax.service)
    jax("bazel", "test", ":compiler_test", "--", "--fail", cwd=jax.service, status=3)
    jax("bazel", "build", ":none", cwd=jax.service, status=1)
    listed = jax("bazel", "query", "kind('cc_binary', //xla/...)", cwd=jax.service).stdout
    assert listed == "@xla//xla/service:tool\n"
    assert "k8-opt" in jax("bazel", "cquery", "tool", "--output", "files", cwd=jax.service).stdout
    planned = jax("bazel", "test", "--dry-run", ":all", "-k", cwd=jax.service).stdout
    assert re.search(r"/bazel .* test --repo_env=.* -k @xla//xla/service:all\)$", planned)

    held = jax.start("bazel", "build", "@xla//xla/service:held")
    wait_until((jax.path.parent / "held").exists)
    held.send_signal(signal.SIGINT)
    assert "interrupted" in held.communicate()[1]
    assert held.returncode == 8
    assert set(jax.actions().values()) == {"unchanged"}


def test_a_checkout_outside_the_workspace_finds_its_way_back(jax, tmp_path):
    shutil.copytree(jax.path / "xla", tmp_path / "xla")
    env = {"JAXSTACK_SOURCES_XLA_PATH": str(tmp_path / "xla")}
    inside = {"cwd": tmp_path / "xla/xla/service", "env": env}
    jax("bazel", "query", ":tool", **inside, status=2)
    jax("update", env=env)
    assert jax("bazel", "query", ":tool", **inside).stdout == "@xla//xla/service:tool\n"


def test_a_flag_that_spoils_the_cache_is_warned_of_first_and_remembered(jax):
    build = ["bazel", "build", "--nobuild", "@xla//xla/service:compiler"]
    assert "warning" not in jax(*build, "-c", "opt", "--keep_going").stderr
    for flag in ("--copt=-g", "--config=nonccl_or_not", "--config=avx_posix"):
        log = jax(*build, flag, status=2 if "or_not" in flag else 0).stderr
        assert log.startswith(f"warning: with {flag}, Bazel may recompile") == (
            "or_not" not in flag
        )
    assert "the last `jaxstack bazel` had --config=avx_posix" in jax("refresh").stderr
    assert "recompile" not in jax("refresh").stderr


def test_each_test_sees_one_gpu(jax, tmp_path):
    smi = tmp_path / "nvidia-smi"
    smi.write_text("#!/bin/sh\nfor i in 0 1 2; do echo 9.0, GPU-$i; done\n")
    smi.chmod(0o755)
    env = {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "CUDA_VISIBLE_DEVICES": "1,2",
        "JAXSTACK_BACKEND": "cuda",
    }
    test = [
        "bazel",
        "test",
        "@xla//xla/...",
        "--test_output=all",
        "--strategy=TestRunner=sandboxed",
    ]
    log = jax(*test, "--wheel=jaxlib", "--jobs=4", env=env)
    seen = re.findall(r"^GPU (.*)", log.stdout + log.stderr, re.MULTILINE)
    assert (len(seen), set(seen)) == (4, {"1", "2"})
    assert (
        "run_under" not in jax(*test, "--wheel=jaxlib", "--all-gpus", "--dry-run", env=env).stdout
    )


def test_debug_takes_a_target_and_finds_its_sources(jax):
    debug = ["debug", "--batch", "--break", "main", "--ex", "info source", "--ex", "continue"]
    shown = jax(*debug, ":compiler_test", cwd=jax.service).stdout
    assert f"Located in {jax.service}/compiler_test.cc" in shown
    assert "exited normally" in shown
    shown = jax(*debug, ":tool", "--", "tool.cc", cwd=jax.service, input="x", status=7).stdout
    assert "|found 1|found 2" in shown


def test_a_hot_edit_is_right_after_another_target_was_built(jax):
    jax("refresh", "--hot")
    jax("bazel", "build", "//build:all")
    value = jax.xla_value()
    replace(jax.path / "xla/xla/pjrt/client.cc", "return ", "return 1000 + ")
    jax("refresh", "--hot")
    assert jax.xla_value() == value + 1000


def test_a_cold_build_is_announced_and_a_slow_one_explained(jax):
    log = jax.first_log
    assert log.index("This is a cold build") < log.index("The slowest actions:")
    assert re.search(r"Bazel took [\d.]+ s: [1-9]\d* actions ran, and 0 came from a disk", log)
    assert "--disk_cache=DIR" in log

    append(jax.service / "compiler.cc", "// A comment.\n")
    log = jax("refresh", env={"JAXSTACK_BAZEL_SLOW_SECONDS": "0"}).stderr
    assert ("cold" in log, "--disk_cache" in log) == (False, False)
    assert re.search(r"\d s  Compiling xla/service/compiler.cc\n", log)
    profile = jax.path / re.search(r"For a timeline, open (\S+)", log)[1]
    names = [
        event["name"] for event in json.loads(gzip.decompress(profile.read_bytes()))["traceEvents"]
    ]
    assert "Compiling xla/service/compiler.cc" in names
    kept = sorted(profile.parent.iterdir())
    assert "slowest" not in jax("refresh").stderr
    assert (sorted(profile.parent.iterdir()), len(kept) <= 5) == (kept, True)


def test_the_cause_of_a_nearly_cold_build_is_named(jax):
    def warning(**env):
        return jax("refresh", "--dry-run", env=env).stderr

    assert warning(MINE="1") == ""
    append(jax.path / ".bazelrc", "build --action_env=MINE\n")
    assert "an option in Bazel's rc files changed, so Bazel may recompile" in warning()
    jax("refresh")
    assert "the variable MINE changed, so Bazel may recompile" in warning(MINE="1")
    head = sh("git", "rev-parse", "HEAD", cwd=jax.service).stdout.strip()
    module = jax.path / "MODULE.bazel"
    pinned = module.read_text()
    module.write_text(re.sub("[0-9a-f]{40}", "1" * 40, pinned))
    assert "recompile" not in warning()
    module.write_text(re.sub("[0-9a-f]{40}", head, pinned))
    assert "the pin of xla changed, so Bazel may recompile" in warning()
