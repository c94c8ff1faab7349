"""On real Bazel and JAX: two sources of 100 commits each, some of which do not build."""

import json
import math
import shutil
import signal

import pytest

from stacks import commit_all
from support import Demo, append, replace, sh, wait_until

BROKEN = {"demo": {24, 25, 49, 50}, "mathlib": {51, 74}}
TEST = """
import os, sys, demo, jax
value = float(demo.scale(jax.numpy.float32(1)))
# Either fault shows as a crash or as a failure, whatever the other source does.
if sys.argv[1] == "mathlib" and value % 7 == 0:
    os.abort()
sys.exit(sys.argv[1] == "demo" and not hasattr(demo, "FEATURE"))
"""
GIT_PIN = """load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")

XLA_COMMIT = "{}"

def repo():
    git_repository(name = "xla", remote = "https://github.com/ROCm/xla", commit = XLA_COMMIT)
"""


def commit(folder, number, minute):
    date = f"@{1_700_000_000 + 600 * number + minute} +0000"
    sh("git", "add", "--all", cwd=folder)
    sh("git", "commit", "-qm", f"Change {number}", cwd=folder, env={"GIT_COMMITTER_DATE": date})
    sh("git", "tag", f"n{number}", cwd=folder)


@pytest.fixture(scope="module")
def history(tmp_path_factory, isolated):
    top = tmp_path_factory.mktemp("bisect")
    demo, mathlib = Demo.create(top), top / "math lib"
    shutil.copytree(demo.path / "third_party/mathlib", mathlib)
    sh("git", "init", "--quiet", mathlib)
    module, build = demo.path / "python/demo/__init__.py", demo.path / "BUILD.bazel"
    source, sound = mathlib / "mathlib/multiply.cc", build.read_text()
    append(module, "FEATURE = True\n")
    for number in range(101):
        build.write_text(sound + "(" * (number in BROKEN["demo"]))
        source.write_text(
            source.read_text().replace("#error\n", "") + "#error\n" * (number in BROKEN["mathlib"])
        )
        if number == 37:
            replace(module, "FEATURE = True\n", "")
        if number == 63:
            replace(source, " * ", " * 7 * ")
        for minute, folder in enumerate((demo.path, mathlib)):
            (folder / "NOTES.md").write_text(str(number))
            commit(folder, number, minute)
    demo("config", "--set", f"sources.mathlib.path={mathlib}")
    demo.share_bazel_cache(tmp_path_factory)
    append(demo.path / ".bazelrc.user", "startup --max_idle_secs=30\n")
    (demo.path / "check.py").write_text(TEST)
    append(source, "// Work in progress, which does not compile yet: (\nint (")
    return demo, mathlib


def state_of(*folders):
    commands = (["status", "--porcelain"], ["diff"], ["rev-parse", "HEAD"], ["worktree", "list"])
    return [sh("git", *argv, cwd=folder).stdout for folder in folders for argv in commands]


def arguments(source):
    return [
        "bisect",
        "--json",
        "--good=demo:n0,mathlib:n0",
        "--bad=HEAD",
        "--",
        "python",
        "check.py",
        source,
    ]


def check(result, source, number):
    assert (result["culprit"]["source"], result["culprit"]["subject"]) == (
        source,
        f"Change {number}",
    )
    verdicts = {json.dumps(step["commits"]): step["verdict"] for step in result["steps"]}
    assert [verdicts[json.dumps(result[end])] for end in ("last_good", "first_bad")] == [
        "good",
        "bad",
    ]
    assert len(verdicts) == len(result["steps"])
    assert "skip" in verdicts.values()
    assert sum(step["runs"] for step in result["steps"]) <= math.log2(200) + 5


def test_a_fault_in_the_second_source_is_found_and_nothing_is_touched(history):
    demo, mathlib = history
    before = state_of(demo.path, mathlib)
    result = json.loads(demo(*arguments("mathlib")).stdout)
    check(result, "mathlib", 63)
    assert state_of(demo.path, mathlib) == before
    assert not (demo.path / ".venv").exists()
    logs = [(demo.path / step["log"]).read_text() for step in result["steps"]]
    assert any("kernels: up to date" in log and "module: up to date" in log for log in logs)


def test_an_interrupted_bisection_resumes_and_finds_a_python_fault(history):
    demo, _ = history
    shutil.rmtree(demo.path / ".jaxstack/bisect", ignore_errors=True)
    process = demo.start(*arguments("demo"))
    wait_until((demo.path / ".jaxstack/bisect/step-05.log").exists, 300)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 130
    done = demo(*arguments("demo"))
    assert "Resuming after 4 steps" in done.stderr
    check(json.loads(done.stdout), "demo", 37)


def test_mistaken_ends_are_refused(history):
    demo, _ = history
    for good, bad, message in [
        ("n9", "n1", "not an ancestor"),
        ("xla:n1", "n9", "not a source"),
        ("n1", "n1", "same commits"),
        ("typo", "n1", "no commit `typo`"),
    ]:
        assert (
            message in demo("bisect", "--good", good, "--bad", bad, "--", "true", status=2).stderr
        )


def test_patches_are_applied_at_each_step_and_a_conflict_is_skipped(meta):
    jax = meta.path / "jax"
    meta("save", "start", "--force")
    meta("patches", "revert")
    (patched,) = (
        line.split("/", 1)[1]
        for line in next((meta.path / "jax_rocm_plugin/third_party/jax").glob("0001*"))
        .read_text()
        .splitlines()
        if line.startswith("+++")
    )
    original, value = (jax / patched).read_text(), meta.kernel_value()
    for number, content in enumerate([original, "// Nothing that the patch knows.\n", original], 1):
        (jax / patched).write_text(content)
        (jax / "step").write_text(str(number))
        sh("git", "add", "--all", cwd=jax)
        sh("git", "commit", "-qm", f"Step {number}", cwd=jax)
    # The patch decides the kernel's value, and the last commit hangs.
    program = (
        "import ctypes, glob, os, sys, time\n"
        f"assert ctypes.CDLL(glob.glob(sys.prefix + '/lib/*/*/jax_*_plugin/_linalg.so')[0]).Kernel() == {value}\n"
        "time.sleep(600 * (os.path.exists('../jax/step') and open('../jax/step').read() == '3'))"
    )
    done = meta(
        "bisect",
        "--json",
        "--good=start",
        "--bad=jax:HEAD",
        "--timeout=2",
        "--repeat=2",
        "--",
        "python",
        "-c",
        program,
        status=1,
    )
    result = json.loads(done.stdout)
    assert [commit["subject"] for commit in result["suspects"]] == ["Step 2", "Step 3"]
    assert [(step["verdict"], step["runs"]) for step in result["steps"]] == [
        ("good", 2),
        ("bad", 1),
        ("good", 2),
        ("skip", 0),
    ]
    assert "conflicts" in result["steps"][-1]["reason"]


def test_a_moved_pin_is_followed_and_a_merge_is_entered(meta):
    xla, pin = meta.path / "xla", meta.path / "jax_rocm_plugin/third_party/xla/workspace.bzl"
    branch = meta.git("-C", xla, "branch", "--show-current")
    old = meta.git("-C", xla, "rev-parse", "HEAD~")
    meta.git("-C", xla, "switch", "--detach", old)
    commit_all(xla, "Harmless")
    (xla / "fault").touch()
    commit_all(xla, "Faulty")
    side = commit_all(xla, "Later")
    meta.git("-C", xla, "switch", "--detach", branch)
    meta.git("-C", xla, "merge", "--message=Sync", side)
    replace(pin, old, meta.git("-C", xla, "rev-parse", "HEAD"))
    meta.git("-C", xla, "switch", branch)
    meta.git("commit", "--message=Move the pin", pin)
    meta.git("commit", "--allow-empty", "--message=Later")
    done = meta(
        "bisect", "--json", "--good=HEAD~2", "--bad=HEAD~", "--", "test", "!", "-e", "../xla/fault"
    )
    result = json.loads(done.stdout)
    assert [each["subject"] for each in (result["culprit"], *result["merged_by"])] == [
        "Faulty",
        "Move the pin",
        "Sync",
    ]
    assert result["steps"][0]["commits"]["xla"] == old


@pytest.mark.parametrize("has_checkout", [True, False])
def test_the_search_goes_from_a_move_of_the_pin_into_xla(meta, has_checkout):
    xla, pin = meta.path / "xla", meta.path / "jax_rocm_plugin/third_party/xla/workspace.bzl"
    old = meta.git("-C", xla, "rev-parse", "HEAD~")
    compiler = xla / "xla/service/compiler.cc"
    commit_all(xla, "Harmless")
    append(
        compiler,
        'extern "C" [[gnu::visibility("default"), gnu::used]] int TheFault() { return 0; }\n',
    )
    commit_all(xla, "Faulty")
    new = commit_all(xla, "Later")
    meta.git("-C", xla, "push", "--quiet", "origin", "HEAD:refs/heads/later", "--force")
    meta.git("-C", xla, "reset", "--quiet", "--hard", "@{upstream}")
    pin.write_text(GIT_PIN.format(old))
    meta.git("commit", "--message=Fetch with git, as 0.9.1 does", pin)
    replace(pin, old, new)
    meta.git("commit", "--message=Move the pin", pin)
    meta.git("commit", "--allow-empty", "--message=Later")
    meta.git("commit", "--allow-empty", "--message=Latest")
    command = '! grep -rq TheFault "$VIRTUAL_ENV"/lib/*/site-packages/jax_plugins'
    done = meta(
        *("bisect", "--json", "--good=HEAD~4", "--bad=HEAD~", "--", "sh", "-c", command),
        env={} if has_checkout else {"JAXSTACK_SOURCES_XLA_PATH": ""},
    )
    result = json.loads(done.stdout)
    subjects = [each["subject"] for each in (result["culprit"], *result["merged_by"])]
    assert subjects == ["Faulty", "Move the pin"]
