"""What differs when a checkout has modules only, on the look-alike of today's jax."""

import json
import os
import pty
import shutil
import subprocess

import pytest

from conftest import use_remotes
from stacks import MODULES_BRANCH, Stack
from support import ROOT, append, replace, sh

PLUGIN = "jax_plugins/*/*.so"


@pytest.fixture(scope="module")
def built(tmp_path_factory, session_remotes):
    jax = Stack.clone("ROCm/jax", tmp_path_factory.mktemp("today") / "my jax", "-b", MODULES_BRANCH)
    with pytest.MonkeyPatch.context() as patch:
        use_remotes(patch, session_remotes)
        jax("develop", "--backend", "rocm", "--amdgpu-targets", "gfx942", "--xla-dir", "xla")
    yield jax, (jax.path / "jaxstack.toml").read_text()
    jax.discard()


@pytest.fixture
def jax(built, remotes):
    jax, settings = built
    (jax.path / "jaxstack.toml").write_text(settings)
    for folder in (".", "xla"):
        jax.git("-C", folder, "checkout", "--quiet", "--", ".")
        jax.git("-C", folder, "clean", "--quiet", "--force", "-d")
    jax("patches", "apply")
    jax("refresh")
    return jax


def options(text):
    return {"JAXSTACK_BAZEL_OPTIONS": text}


def test_a_committed_lock_file_is_read_and_left_alone(jax):
    lock = jax.path / "MODULE.bazel.lock"
    assert "lockfile_mode" not in jax("refresh", "--dry-run").stdout
    assert jax.git("status", "--short", lock) == ""
    lock.write_text('{"lockFileVersion": 24, "registryFileHashes": 1}')
    assert "MODULE.bazel.lock is damaged" in jax("refresh", status=1).stderr


def test_an_override_that_bazel_ignores_is_refused(jax):
    typed = options(f"'--override_repository=xla={jax.path}/xla'")
    log = jax("refresh", "--set", "sources.xla.path=", env=typed, status=2).stderr
    assert "Bazel ignores --override_repository=xla=" in log
    assert "write --override_repository=xla+=" in log


def test_secrets_go_around_build_py(jax):
    log = jax("-v", "refresh", env=options("--remote_header=Authorization=MADE-UP")).stderr
    assert "--remote_header=Authorization=" in log
    assert "MADE-UP" not in log + (jax.path / ".jax_configure.bazelrc").read_text()


@pytest.mark.parametrize("where", ["options", "rc file"])
def test_no_code_for_this_processor_alone_goes_into_a_remote_cache(jax, tmp_path, where):
    assert "--target_cpu_features=native" in jax.build_py_calls()[-1]
    flag = f"--remote_cache=unix:{tmp_path}/absent"
    if where == "rc file":
        append(jax.path / ".bazelrc", f"\nbuild {flag}\n")
    log = jax("refresh", "--dry-run", env=options(flag if where == "options" else "")).stdout
    assert "--target_cpu_features=release" in log


def test_an_error_names_the_file_in_the_checkout(jax):
    append(jax.path / "xla/xla/pjrt/client.cc", "#error mine\n")
    assert "\nxla/xla/pjrt/client.cc:7:" in jax("refresh", status=1).stderr
    assert "\nclient.cc:7:" in jax("-C", "xla/xla/pjrt", "-q", "refresh", status=1).stderr

    screen, terminal = pty.openpty()
    env = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(["jaxstack", "refresh"], cwd=jax.path, stderr=terminal, env=env):
        os.close(terminal)
        shown = b""
        while b"hint:" not in shown:
            shown += os.read(screen, 65536)
    os.close(screen)
    assert b"xla/xla/pjrt/client.cc:7:" in shown
    assert b"external/xla+/xla/pjrt/client.cc:7" not in shown
    assert b"\x1b[1A" in shown, "Bazel redraws its progress"


def test_the_override_is_proved_without_losing_the_analysis(jax, tmp_path):
    shutil.rmtree(jax.path / ".jaxstack/cache")
    log = jax("-v", "refresh").stderr
    assert "--override_module=xla=" in log
    assert "--override_repository" not in log
    assert log.count("(0 packages loaded, 0 targets configured)") == 2
    assert jax.git("status", "--porcelain") == ""

    shutil.copytree(jax.path / "xla", tmp_path / "other")
    env = options(f"--override_module=xla={tmp_path}/other")
    assert f"it takes `xla` from {tmp_path}/other" in jax("refresh", env=env, status=2).stderr


def test_a_repository_that_is_no_module_is_overridden_by_its_canonical_name(jax, tmp_path):
    external = (jax.path / "bazel-out").resolve().parents[2] / "external"
    shutil.copytree(next(external.glob("*+local_config_rocm")), tmp_path / "gpu")
    replace(next((tmp_path / "gpu").rglob("*.h")), "gfx942", "mine")
    recipe = tmp_path / "stack.toml"
    shutil.copy(ROOT / "recipes/jax.toml", recipe)
    append(recipe, '[sources.gpu]\nrepository = "local_config_rocm"\n')
    env = {"JAXSTACK_STACK": str(recipe), "JAXSTACK_SOURCES_GPU_PATH": str(tmp_path / "gpu")}
    jax("refresh", env=env)
    assert jax.targets() == "mine"
    replace(recipe, '"local_config_rocm"', '"local_gpu"')
    assert "no repository named `local_gpu`" in jax("refresh", env=env, status=2).stderr


def test_debuggers_and_editors_find_the_checkout(jax):
    program = jax.program(PLUGIN, "XlaClient")
    argv = ["--debug-paths", "@xla//xla/pjrt", "--break", "XlaClient", "--ex", "info source"]
    shown = jax("debug", "--batch", *argv, "--", "python", "-c", program).stdout
    assert f"Located in {jax.path}/xla/xla/pjrt/client.cc" in shown
    dump = sh("readelf", "--debug-dump=info", "--dwarf-depth=1", next(jax.site.glob(PLUGIN))).stdout
    assert "compiler.cc" not in dump

    jax("compile-commands")
    entries = json.loads((jax.path / "compile_commands.json").read_text())
    assert f"{jax.path}/xla/xla/pjrt/client.cc" in [entry["file"] for entry in entries]


def test_the_link_for_an_ide_is_made_with_the_recipes_rc_file(jax):
    try:
        jax("develop", "--fix-bazel-symbols")
        assert (jax.path / "external/xla+").resolve() == jax.path / "xla"
    finally:
        (jax.path / "external").unlink()


def test_clang_links_with_asan_although_undefined_symbols_are_forbidden(jax):
    jax("refresh", "pjrt", "--profile", "asan", "--set", f"compiler.clang={shutil.which('clang')}")
    assert "__asan_" in sh("nm", "-D", "--undefined-only", next(jax.site.glob(PLUGIN))).stdout


def test_libraries_are_downloaded_where_the_rc_file_would_leave_them_remote(jax, tmp_path):
    env = options(f"--config=rocm_rbe --disk_cache={tmp_path}")
    for old, new in ((1, 2), (2, 3), (3, 2)):
        replace(jax.path / "xla/xla/pjrt/client.cc", f"= {old};", f"= {new};")
        jax("refresh", env=env)
        assert jax.xla_value() == 10 + new


def test_equal_paths_in_two_repositories_are_both_watched(jax):
    receipt = json.loads(jax.receipt("pjrt").read_text())
    external = [name for name in receipt["inputs"] if name.startswith("external/xla+/")]
    (name,) = [name.removeprefix("external/xla+/") for name in external]
    assert name in receipt["inputs"]
    for path, shown in ((f"xla/{name}", external[0]), (name, name)):
        append(jax.path / path, "# Changed.\n")
        assert jax.refresh()["pjrt"]["reason"] == f"{shown} changed"


def test_a_first_dry_run_blames_nobody(clone):
    jax = clone("jax-ml/jax", "--branch", "modules")
    done = jax("refresh", "jaxlib", "--dry-run")
    assert "build/build.py build" in done.stdout
    assert "does not say" not in done.stdout + done.stderr
    assert jax.git("status", "--porcelain", "--ignored") == ""


def test_a_newer_checkout_is_probed_and_not_refused(clone):
    jax = clone("jax-ml/jax", "--branch", "modules")
    replace(jax.path / "jax/version.py", "0.11.1", "0.99.0")
    replace(jax.path / "build/build.py", '        "rocm_version": ', '        "rocm_major": ')
    argv = ["develop", "--backend", "rocm", "--amdgpu-targets", "gfx942"]
    log = jax(*argv).stderr
    assert "jax 0.99.0 is newer than any" in log
    assert "this build.py has no --rocm_version" in log
    assert "--rocm_version" not in jax.build_py_calls()[-1]
    assert "is newer" not in jax(*argv).stderr
