"""Whatever goes wrong, `status` stays truthful and the next `refresh` completes."""

import itertools
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest

from support import Demo, append, replace, sh, wait_until

WRITING_CALLS = ["pwrite64", "fallocate", "sendfile", "rename", "renameat2", "unlink", "mkdir"]


def assert_truthful_and_mendable(demo, marker, **options):
    if demo.states(**options)["kernels"] == "current":
        assert demo.marker() == marker
        assert demo.installed("demo_kernels*")
    demo("refresh", **options)
    assert demo.marker() == marker
    demo("status", "--check", **options)
    assert not [*demo.site.glob("~*"), *demo.path.glob(".venv/.jaxstack-staging")]


def with_fault(demo, injection, *argv):
    """Runs jaxstack with one system call sabotaged, and tells whether it got that far."""
    log = demo.path / ".jaxstack/trace"
    done = sh(
        "strace",
        "-o",
        log,
        "-e",
        f"inject={injection}",
        "jaxstack",
        *argv,
        cwd=demo.path,
        status=None,
    )
    trace = log.read_text()
    return done if "(INJECTED)" in trace or "killed by SIGKILL" in trace else None


def hold_the_build(demo, tmp_path):
    """Makes the kernels' wheel wait for a file; returns that file and one with the action's pid."""
    gate, pid = tmp_path / "gate", tmp_path / "pid"
    command = f"echo $$$$ > {pid}; until [ -e {gate} ]; do sleep 0.05; done; touch $@"
    rule = f'genrule(name = "held", outs = ["held.txt"], cmd = "{command}", local = True)\n'
    append(demo.path / "BUILD.bazel", rule)
    replace(
        demo.path / "BUILD.bazel",
        '"//kernels:libdemo_kernels.so"',
        '":held", "//kernels:libdemo_kernels.so"',
    )
    return gate, pid


def test_a_compile_error_is_shown_and_changes_nothing(demo):
    before = demo.installed("demo*")
    demo.set_marker(1)
    append(demo.path / "python/module.cc", "not C++\n")
    failed = demo("-q", "run", "--", "echo", "ran", status=1)
    assert "python/module.cc" in failed.stderr
    assert "error" in failed.stderr
    assert failed.stdout == ""
    assert demo.installed("demo*") == before
    assert demo.states()["kernels"] == "stale"


def test_a_packing_error_leaves_the_other_wheel_alone_too(demo):
    demo.set_marker(1)
    replace(demo.path / "BUILD.bazel", '"jax>=0.6",', '"--oops",')
    demo("refresh", status=1)
    assert demo.marker() == 0


@pytest.mark.parametrize("to_group", [True, False])
def test_an_interrupt_stops_the_build(demo, tmp_path, to_group):
    _, pid = hold_the_build(demo, tmp_path)
    with demo.start("refresh", start_new_session=True) as running:
        wait_until(lambda: pid.exists() and pid.read_text())
        (os.killpg if to_group else os.kill)(running.pid, signal.SIGINT)
        assert running.wait(60) == 130
    wait_until(lambda: not Path("/proc", pid.read_text().strip(), "cwd").exists(), 30)
    assert demo.states()["kernels"] == "stale"


def test_two_runs_take_turns(demo, tmp_path):
    gate, pid = hold_the_build(demo, tmp_path)
    with demo.start("refresh") as first:
        wait_until(pid.exists)
        with demo.start("refresh") as second:
            assert f"Waiting for process {first.pid}" in second.stderr.readline()
            gate.touch()
            assert "kernels: installed" in first.communicate()[1]
            assert "kernels: up to date" in second.communicate()[1]
    demo("status", "--check")


def test_an_edit_during_the_build_is_never_current(demo, tmp_path):
    gate, pid = hold_the_build(demo, tmp_path)
    with demo.start("refresh") as running:
        wait_until(pid.exists)
        demo.set_marker(1)
        gate.touch()
        assert "changed while" in running.communicate()[1]
    assert demo.states()["kernels"] == "stale"
    demo.set_marker(0)
    assert demo.states()["kernels"] == "stale"
    assert_truthful_and_mendable(demo, 0)


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
def test_a_fault_at_each_write_of_the_fast_path(demo, fault):
    markers = itertools.cycle([1, 2])
    faults = 0
    for call in WRITING_CALLS:
        for nth in itertools.count(1):
            marker = next(markers)
            demo.set_marker(marker)
            done = with_fault(demo, f"{call}:{fault}:when={nth}", "refresh", "kernels")
            if done and done.returncode == 1:
                assert "No space left" in done.stderr or "cannot write" in done.stderr
            assert_truthful_and_mendable(demo, marker)
            if not done:
                break
            faults += 1
    assert faults > 10


def test_an_edit_after_a_killed_refresh_is_kept(mini):
    mini.set(source=2)
    assert with_fault(mini, "renameat2:signal=KILL:when=1", "refresh")
    append(mini.site / "mini/__init__.py", "# Precious.\n")
    mini("refresh")
    copies = mini.path.glob(".jaxstack/rescued/*/mini/__init__.py")
    assert any("Precious" in copy.read_text() for copy in copies)


def test_a_killed_switch_leaves_no_staged_file_for_good(mini):
    mini.set(source=2)
    mini("refresh")
    assert with_fault(mini, "renameat2:signal=KILL:when=1", "switch", "previous")
    mini("refresh")
    assert [path.name for path in mini.path.glob(".venv/.jaxstack-*")] == [".jaxstack-receipts"]
    assert (mini.state(), mini.running()["source"]) == ("current", 2)


def test_a_kill_at_each_rename_of_a_whole_install(demo):
    for nth in itertools.count(1):
        demo.set_marker(1 + nth % 2)
        done = with_fault(demo, f"rename:signal=KILL:when={nth}", "refresh", "--full", "kernels")
        assert_truthful_and_mendable(demo, 1 + nth % 2)
        if not done:
            break
    assert nth > 3


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_kill_inside_the_installer_leaves_no_stray_file(demo, installer):
    env = {"JAXSTACK_PYTHON_INSTALLER": installer}
    rng = random.Random(1)
    package = demo.path / "python/demo_kernels"
    for _ in range(3):
        for number in range(300):
            (package / f"extra{number}.py").touch()
        trigger = demo.site / f"demo_kernels/extra{rng.randrange(300)}.py"
        with demo.start("refresh", env={**os.environ, **env}) as running:
            while running.poll() is None and not trigger.exists():
                time.sleep(0.0005)
            running.kill()
        for path in package.glob("extra*.py"):
            path.unlink()
        assert_truthful_and_mendable(demo, 0, env=env)
        assert not list(demo.site.glob("demo_kernels/extra*"))


def test_a_deleted_or_half_made_environment_is_made_again(demo):
    shutil.rmtree(demo.path / ".venv")
    assert demo.states() == {"kernels": "missing", "module": "missing"}
    assert "leave out --no-refresh" in demo("run", "--no-refresh", "--", "true", status=1).stderr
    with demo.start("refresh") as running:
        wait_until((demo.path / ".venv/pyvenv.cfg").exists)
        running.kill()
    assert demo("run", "--", "python", "-c", demo.PROGRAM).stdout == "[2. 2. 2.]\n"


def test_a_folder_that_is_no_environment_is_left_alone(fresh):
    (fresh.path / ".venv").mkdir()
    (fresh.path / ".venv/thesis.tex").write_text("mine")
    assert "no working bin/python" in fresh("refresh", status=1).stderr
    assert [path.name for path in fresh.path.glob(".venv/*")] == ["thesis.tex"]


@pytest.mark.slow
def test_a_moved_workspace_with_only_pip(fresh, tmp_path):
    fresh("config", "--set", "python.installer=pip")
    fresh("refresh")
    fresh.expunge()
    moved = Demo(fresh.path.rename(tmp_path / "it's moved"))
    try:
        moved.set_factor(4)
        assert moved("run", "--", "python", "-c", moved.PROGRAM).stdout == "[4. 4. 4.]\n"
        assert str(moved.path) in moved("run", "--", "pip", "--version").stdout
        moved("status", "--check")
    finally:
        moved.expunge()


def test_bazel_missing_or_of_another_version(fresh):
    missing = fresh("refresh", env={"JAXSTACK_BAZEL_PATH": "no-bazel"}, status=2).stderr
    assert "cannot find Bazel" in missing
    assert "bazel.path" in missing
    (fresh.path / ".bazelversion").write_bytes(b"\xef\xbb\xbf\r\n6.5.0\r\n")
    assert "asks for 6.5.0" in fresh("refresh", status=2).stderr
    assert (
        "does not report a Bazel version"
        in fresh("refresh", env={"JAXSTACK_BAZEL_PATH": "git"}, status=2).stderr
    )
    assert not (fresh.path / ".venv").exists()


def test_an_environment_finished_by_hand_after_a_failure_is_kept(fresh):
    assert (
        "cannot create" in fresh("develop", env={"UV_FIND_LINKS": str(fresh.path)}, status=1).stderr
    )
    sh("uv", "pip", "install", "--python", ".venv/bin/python", "six", cwd=fresh.path)
    fresh("develop")
    assert fresh.python("import six, jax; print('both')") == "both"


def test_what_happens_to_the_environment_during_the_build_is_seen(demo, tmp_path):
    gate, pid = hold_the_build(demo, tmp_path)
    with demo.start("refresh") as running:
        wait_until(pid.exists)
        append(demo.site / "demo_kernels/__init__.py", "# Mine.\n")
        demo("run", "--no-refresh", "--", "uv", "pip", "uninstall", "demo")
        gate.touch()
        assert "a copy is at" in running.communicate()[1]
    demo("status", "--check")
