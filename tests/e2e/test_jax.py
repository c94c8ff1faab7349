"""The loop on each generation of upstream JAX."""

import json
import os
import shutil

import pytest

from loop_checks import check_edits, check_hot, check_hot_jaxlib, check_loop, check_no_op
from support import append, replace, sh


@pytest.mark.slow
@pytest.mark.parametrize(
    ("generation", "namespace"), [("twice", "7"), ("rc-only", "60"), ("rocm-rc", "7")]
)
def test_rocm_on_each_generation(clone, remotes, generation, namespace):
    jax = clone("jax-ml/jax", "--branch", generation)
    jax("develop", "--backend", "rocm", "--amdgpu-targets", "gfx942", "--xla-dir", "xla")
    assert jax.git("-C", "xla", "rev-parse", "HEAD") == remotes.marks["@XLA_COMMIT@"]
    jax("refresh")
    assert jax.targets() == "gfx942"
    assert jax.status()["pjrt"]["distribution"] == f"jax-rocm{namespace}-pjrt"

    replace(jax.path / "xla/xla/service/compiler.cc", "= 10;", "= 20;")
    replace(jax.path / "jaxlib/kernels.cc", "= 100;", "= 200;")
    assert jax.actions() == {"plugin": "patched", "pjrt": "patched"}
    assert (jax.xla_value(), jax.kernel_value()) == (21, 200)

    check_edits(jax)

    # Neither the whole wheel, nor build.py itself, nor jaxlib disturbs an object.
    objects = jax.objects()
    quick = jax.installed("jax_[rp]*")
    jax("refresh", "--full")
    assert jax.installed("jax_[rp]*") == quick
    call = next(line for line in jax.build_py_calls() if "jax-rocm-pjrt" in line)
    argv = [word for word in json.loads(call.replace("'", '"')) if word != "--dry_run"]
    sh("python", "build/build.py", *argv, cwd=jax.path)
    jax("refresh", "jaxlib")
    assert set(jax.actions().values()) == {"unchanged"}
    assert jax.objects() == objects
    check_no_op(jax)
    if generation == "rocm-rc":
        check_hot_jaxlib(jax)
    jax("status", "--check")
    assert jax.git("status", "--porcelain") == ""


def test_rocm_with_modules_only(clone, remotes):
    jax = clone("jax-ml/jax", "--branch", "modules")
    jax("develop", "--backend", "rocm", "--amdgpu-targets", "gfx942", "--xla-dir", "xla")
    check_loop(jax)
    check_hot_jaxlib(jax)
    assert (jax.targets(), jax.call("jax_plugins/*/*.so", "XlaPatched")) == ("gfx942", "1")
    assert any("/xla+/" in str(path) for path in jax.objects())

    # The wheels pack a version.py of this path from each repository.
    for folder, module in ((".", "packaging_version"), ("xla", "xla_version")):
        replace(jax.path / folder / "third_party/py/version.py", '"of ', '"edited, of ')
        jax("refresh", "plugin")
        program = f"from jax_rocm7_plugin.{module} import _version; print(_version)"
        assert jax.python(program).startswith("edited")


def test_cuda_and_the_fallback_to_build_py(clone, tmp_path):
    jax = clone("jax-ml/jax", "--branch", "rc-only")
    smi = tmp_path / "nvidia-smi"
    smi.write_text("#!/bin/sh\nprintf '9.0\\n8.0\\n9.0\\n'\n")
    smi.chmod(0o755)
    jax("develop", "--backend", "CUDA", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    log = jax("refresh").stderr
    assert jax.targets() == "sm_80,sm_90"
    assert "does not match jaxlib 0.8.0" in log
    assert jax.python("import six; print('extra')") == "extra"
    check_hot(jax, jax.path / "jaxlib/kernels.cc", jax.kernel_value)

    append(jax.path / "build/tools/pack_wheel.py", "# Changed.\n")
    assert jax.refresh()["pjrt"]["reason"] == "build/tools/pack_wheel.py changed"

    # The older wheel stays in Bazel's folder, where build.py finds both.
    replace(jax.path / "build/build.py", "[DRY RUN]", "Would run:")
    replace(jax.path / "jax/version.py", "0.8.2", "0.8.1")
    jax("refresh")
    assert jax.status()["plugin"]["version"] == "0.8.1.dev0+selfbuilt"


def test_cpu_builds_nothing_unless_asked(clone):
    jax = clone("jax-ml/jax")
    program = "import jax, jaxlib; print(jax.ORIGIN, jaxlib.ORIGIN)"
    env = {"ROCM_PATH": "/nowhere", "JAXSTACK_BAZEL_PATH": "no-bazel"}
    assert jax("run", "--", "python", "-c", program, env=env).stdout == "checkout index\n"
    assert jax("status", "--check").stdout.startswith("jax: current")
    assert "its wheels are: jaxlib" in jax("refresh", "plugin", status=2).stderr


def test_edits_that_are_in_no_wheel_are_named_with_the_command(clone):
    jax = clone("jax-ml/jax")
    env = {"ROCM_PATH": "/nowhere", "JAXSTACK_BAZEL_PATH": "no-bazel"}
    append(jax.path / "jax/version.py", "# Imported in place.\n")
    jax("refresh", env=env)
    jax("status", "--check", env=env)
    append(jax.path / "jaxlib/kernels.cc", "// Mine.\n")
    for _ in ("uncommitted", "committed"):
        shown = jax("status", "--check", env=env, status=1).stdout
        assert "without your edits in jax (jaxlib/kernels.cc)" in shown
        assert "`jaxstack refresh jaxlib` builds it" in shown
        assert "jaxstack refresh jaxlib" in jax("run", "--", "true", env=env).stderr
        jax.git("commit", "--quiet", "--all", "--allow-empty", "--message", "Mine")


def test_a_chosen_clang_picks_the_local_rocm_toolchain(clone):
    jax = clone("jax-ml/jax")
    jax("develop", "--backend", "rocm", "--amdgpu-targets", "gfx942")
    assert "--config=rocm_release_wheel" in jax.build_py_calls()[-1]
    assert "--clang_path" not in jax.build_py_calls()[-1]
    jax("develop", "--clang-path", shutil.which("clang"))
    assert "--config=rocm_clang_local" in jax.build_py_calls()[-1]
