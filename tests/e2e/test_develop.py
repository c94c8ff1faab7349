"""Setting up a stack: clones, flags, checks and the Makefile."""

import json
import os
import shutil
import signal

import pytest

from stacks import BRANCH, Stack, make_rocm
from support import append, sh, wait_until


def setting(stack, key, **options):
    return json.loads(stack("config", "--json", **options).stdout)[key]


def test_an_empty_folder_becomes_a_workspace(remotes, tmp_path):
    stack = Stack(tmp_path)
    assert "git" in stack("develop", "--stack", "rocm-jax", "--dry-run").stdout
    assert list(tmp_path.iterdir()) == []
    log = stack("develop", "--stack", "rocm-jax").stderr
    assert "rocm.targets=gfx942" in log
    for source in ("xla", "jax"):
        assert stack.git("-C", source, "branch", "--show-current") == BRANCH
        assert stack.git("-C", source, "config", "remote.origin.partialclonefilter") == "blob:none"
    assert "= 101;" in (tmp_path / "jax/jaxlib/kernels.cc").read_text()
    assert stack.git("status", "--porcelain") == ""
    assert "no AMD GPU" in stack("refresh", status=2).stderr

    (tmp_path / "stack.py").unlink()
    stack("develop", "--amdgpu-targets", "gfx90a", cwd=tmp_path / "jax/jaxlib")
    assert setting(stack, "rocm.path") == {"value": str(remotes.rocm), "origin": "detected"}
    assert "bazel build" in stack("refresh", "--dry-run").stdout
    assert "ahead of its pin" not in stack("status").stdout


def test_a_folder_with_other_things_is_not_cloned_into(remotes, tmp_path):
    (tmp_path / "notes").touch()
    assert "neither empty nor" in Stack(tmp_path)("develop", "--stack", "jax", status=2).stderr


@pytest.mark.parametrize("kind", ["tag", "commit", "short"])
def test_a_ref_may_be_a_tag_or_a_commit(clone, remotes, kind):
    pin = remotes.marks["@XLA_COMMIT@"]
    meta = clone("ROCm/rocm-jax")
    meta("develop", "--xla-ref", {"tag": "the-pin", "commit": pin, "short": pin[:8]}[kind])
    assert meta.git("-C", "xla", "rev-parse", "HEAD") == pin
    assert "is not moved" in meta("develop", "--xla-ref", BRANCH).stderr
    assert meta.git("-C", "xla", "rev-parse", "HEAD") == pin


def test_a_wrong_ref_or_folder_leaves_nothing(clone):
    meta = clone("ROCm/rocm-jax")
    assert (
        f"the nearest is `{BRANCH}`"
        in meta("develop", "--xla-ref", "rocm-jaxlib-0.8.0", status=2).stderr
    )
    assert "does not exist" in meta("develop", "--xla-dir", "/no/xla", status=2).stderr
    assert "cannot clone xla" in meta("develop", "--xla-ref", "1" * 40, status=1).stderr
    assert not [*meta.path.glob("*xla*"), *meta.path.glob("jaxstack.toml")]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_clones_run_side_by_side_and_an_interrupted_one_leaves_no_checkout(clone, tmp_path, number):
    meta = clone("ROCm/rocm-jax")
    hook = tmp_path / "hooks/post-checkout"
    hook.parent.mkdir()
    hook.write_text(
        f"#!/bin/sh\ntouch {tmp_path}/held.$$\nuntil [ -e {tmp_path}/go ]; do sleep 0.05; done\n"
    )
    hook.chmod(0o755)
    env = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "core.hooksPath",
        "GIT_CONFIG_VALUE_0": str(hook.parent),
    }
    with meta.start("develop", env={**os.environ, **env}) as running:
        wait_until(lambda: len(list(tmp_path.glob("held.*"))) == 2)
        running.send_signal(number)
        assert running.wait(60) in (130, -signal.SIGKILL)
        (tmp_path / "go").touch()
    assert not (meta.path / "xla").exists()
    assert not (meta.path / "jax").exists()
    meta("develop")
    assert meta.git("status", "--porcelain") == ""


def test_the_users_own_checkouts_are_reported_on_and_not_patched(clone, tmp_path):
    meta = clone("ROCm/rocm-jax")
    xla = clone("ROCm/xla", "--branch", BRANCH, folder="my xla")
    jax = clone("ROCm/jax", folder="my jax")
    # As with stack.py, from jax_rocm_plugin/; and from here, where only that exists.
    log = meta("develop", "--xla-dir", "../../my xla", "--kernel-jax-dir", "../my jax").stderr
    assert "jax lacks patches that the pinned commit gets: 0001-Raise-the-kernel.patch" in log
    assert jax.git("status", "--porcelain") == ""
    paths = {
        name: setting(meta, f"sources.{name}.path")["value"] for name in ("xla", "jax", "test-jax")
    }
    assert paths == {"xla": str(xla.path), "jax": str(jax.path), "test-jax": str(meta.path / "jax")}
    assert (meta.path / "jax/setup.py").exists()

    meta("develop", "--test-jax-dir", jax.path, "--jax-dir", "jax")
    assert setting(meta, "sources.test-jax.path")["value"] == str(tmp_path / "my jax")
    assert meta.python("import jax; print(jax.__file__)") == str(meta.path / "jax/jax/__init__.py")


def test_pip_and_a_released_jax(clone):
    meta = clone("ROCm/rocm-jax")
    meta("config", "--set", "python.installer=pip")
    meta("develop")
    assert meta.python("import jax; print(jax.ORIGIN)") == "checkout"
    meta("config", "--set", "python.editable=no")
    meta("develop")
    program = "import jax, importlib.metadata as m; print(jax.ORIGIN, m.version('jaxlib'))"
    assert meta.python(program) == "index 0.8.0"


def test_an_edited_makefile_is_kept(clone):
    meta = clone("ROCm/rocm-jax")
    makefile = meta.bazel_workspace / "Makefile"
    makefile.write_text("# From stack.py\n")
    assert "--rebuild-makefile" in meta("develop").stderr
    assert makefile.read_text() == "# From stack.py\n"
    meta("develop", "--rebuild-makefile")
    written = makefile.read_text()
    meta("develop", "--rebuild-makefile")
    append(makefile, "mine:\n")
    meta("develop", "--rebuild-makefile")
    assert makefile.read_text() == written
    copies = sorted(makefile.parent.glob("Makefile.*"))
    assert [path.read_text() for path in copies] == ["# From stack.py\n", written + "mine:\n"]


def test_what_is_sure_to_fail_is_refused_before_any_clone(clone, tmp_path):
    meta = clone("ROCm/rocm-jax")
    assert "holds no ROCm" in meta("develop", "--rocm-path", tmp_path, status=2).stderr
    assert "not an AMD GPU target" in meta("develop", "--amdgpu-targets", "mi300", status=2).stderr
    assert "no Clang at" in meta("develop", "--clang-path", "/no/clang", status=2).stderr
    assert "has no backend" in meta("develop", "--backend", "cuda", status=2).stderr
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("jaxstack", "bazel", "bash", "clang", "git"):
        (tools / name).symlink_to(shutil.which(name))
    env = {"PATH": str(tools), "JAXSTACK_ROCM_TARGETS": "gfx90a"}
    assert "needs patchelf" in meta("refresh", env=env, status=2).stderr
    assert not (meta.path / "xla").exists()


def test_a_rocm_from_pip_is_found_and_10_is_not_1(clone, tmp_path):
    meta = clone("ROCm/rocm-jax")
    meta("develop")
    shutil.rmtree(meta.path / ".jaxstack")
    packed = make_rocm(tmp_path / "packed", "10.0.1")
    tool = meta.path / ".venv/bin/rocm-sdk"
    tool.write_text(
        f'#!/bin/sh\ncase "$*" in init) mv {packed} {tmp_path}/root;; "path --root") echo {tmp_path}/root;; esac\n'
    )
    tool.chmod(0o755)
    meta("develop", "--amdgpu-targets", "gfx950", env={"ROCM_PATH": ""})
    assert "'--rocm_version=10'" in meta.build_py_calls()[-1]


def test_an_argument_that_build_py_refuses_is_shown(clone):
    meta = clone("ROCm/rocm-jax")
    meta("config", "--set", "build_py.arguments=--disable_nccl", "--set", "rocm.targets=gfx90a")
    meta("develop")
    assert "--config=nonccl" in meta("build", "--dry-run").stdout
    failed = meta("refresh", env={"JAXSTACK_BUILD_PY_ARGUMENTS": "--nope"}, status=1)
    assert "unrecognized arguments: --nope" in failed.stderr


def test_a_bazel_whose_path_has_a_space(clone, tmp_path):
    meta = clone("ROCm/rocm-jax")
    bazel = tmp_path / "my tools/bazel"
    bazel.parent.mkdir()
    bazel.symlink_to(shutil.which("bazel"))
    meta("config", "--set", f"bazel.path={bazel}", "--set", "rocm.targets=gfx90a")
    meta("develop")
    line = meta("build", "--dry-run").stdout.splitlines()[0]
    assert f"'{bazel}' build --repo_env" in line
    assert sh("sh", "-n", "-c", line).stderr == ""


def test_upstream_jax_is_cloned_at_a_ref_and_the_same_command_runs_again(remotes, tmp_path):
    jax = Stack(tmp_path)
    for _ in range(2):
        jax("develop", "--stack", "jax", "--jax-ref", "twice")
    assert jax.python("import importlib.metadata as m; print(m.version('jaxlib'))") == "0.6.0"
