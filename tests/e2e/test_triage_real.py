"""`triage` and `compare` on published wheels, with regressions that JAX has really had."""

import json
import os
import shutil
from pathlib import Path

import pytest

from guide import play
from support import Workspace

REGRESSIONS = Path(__file__).with_name("regressions")


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_FIND_LINKS", os.environ["JAXSTACK_DEV_RELEASES"])
    monkeypatch.delenv("PIP_FIND_LINKS")
    return Workspace(Path(shutil.copytree(REGRESSIONS, tmp_path / "a folder")))


def status_with(here, version, script, flags=""):
    argv = ("run", "--jax", version, "--", "python", script)
    return here(*argv, env={"XLA_FLAGS": flags}, status=None).returncode


def test_the_guide_finds_a_wrong_number_among_llvm_s_passes(here):
    assert play("docs/guides/triage.md", here.path) >= 4
    found = json.loads((here.path / "jaxstack-triage/report.json").read_text())
    assert [found[key] for key in ("last_good", "first_bad", "fixed_in", "layer")] == [
        "0.6.1",
        "0.6.2",
        "0.7.0",
        "llvm",
    ]
    assert found["runs_to_cures"] <= 40
    (cure,) = [cure for cure in found["cures"] if cure["kind"] == "llvm"]
    assert status_with(here, "0.6.2", "repro.py", cure["xla_flags"]) == 0
    assert [status_with(here, v, found["reproducer"]) for v in ("0.6.1", "0.6.2")] == [0, 1]


def test_a_crash_is_cured_by_a_pass_and_shrunk_to_made_up_inputs(here):
    argv = ("triage", "--good=0.7.0", "--bad=0.10.2", "--json", "--", "python", "crashing_sum.py")
    found = json.loads(here(*argv).stdout)
    assert [found[key] for key in ("last_good", "first_bad", "fixed_in", "layer", "module")] == [
        "0.10.1",
        "0.10.2",
        None,
        "hlo",
        "jit_blend",
    ]
    assert found["runs_to_cures"] <= 40
    cures = {cure["xla_flags"] for cure in found["cures"]}
    assert "--xla_disable_hlo_passes=dot-library-rewriter" in cures
    assert any("ynn_fusion_type" in cure for cure in cures)
    assert {status_with(here, "0.10.2", "crashing_sum.py", cure) for cure in cures} == {0}
    assert [status_with(here, v, found["reproducer"]) for v in ("0.10.1", "0.10.2")] == [0, -11]
    assert "tanh" not in Path(found["reproducer"]).with_name("module.mlir").read_text()
    assert "made-up inputs" in Path(found["markdown"]).read_text()


def test_a_crash_outside_the_compiler_blames_no_pass(here):
    (here.path / "a.py").write_text(
        "import ctypes, jax\njax.jit(lambda x: x * 1 + 2)(1.).block_until_ready()\n"
        "if jax.__version__ == '0.10.2': ctypes.string_at(0)\n"
    )
    argv = ("triage", "--good=0.10.1", "--bad=0.10.2", "--json", "--", "python", "a.py")
    found = json.loads(here(*argv).stdout)
    assert (found["layer"], found["cures"], found["reproducer"]) == ("runtime", [], None)


def test_another_module_from_jax_is_the_stablehlo_layer(here):
    (here.path / "a.py").write_text(
        "import jax, numpy\nfactor = 3 if jax.__version__ == '0.10.2' else 2\n"
        "assert jax.jit(lambda x: x * factor)(numpy.float32(1)).item() == 2\n"
    )
    argv = ("triage", "--good=0.10.1", "--bad=0.10.2", "--json", "--", "python", "a.py")
    found = json.loads(here(*argv).stdout)
    assert (found["layer"], found["cures"]) == ("stablehlo", [])
    assert status_with(here, "0.10.2", found["reproducer"]) == 1


PROGRAM = """\
import os
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
import jax, numpy
jax.config.update("jax_compilation_cache_dir", "cache")
jax.config.update("jax_enable_compilation_cache", True)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
weights = numpy.float32([123456, 2, 3])
@jax.jit
def work(x):
    jax.debug.callback(lambda: None)
    return jax.numpy.sin(x / weights).sum()
work(numpy.ones(3, "float32")).block_until_ready()
"""


def test_a_build_is_not_different_from_itself_but_is_without_a_pass(here):
    (here.path / "a.py").write_text(PROGRAM)
    command = ("--json", "--check", "--", "python", "a.py")
    same = json.loads(here("compare", "0.10.2", "v0.10.2", "--runs=3", *command).stdout)
    (module,) = same["modules"]
    assert [module[layer] for layer in ("stablehlo", "hlo", "llvm")] == ["same"] * 3
    assert set(same["measures"]) == {"total", "run", "compile", "memory"}
    for measure in [*same["measures"].values(), *same["passes"].values()]:
        assert measure["low"] <= measure["ratio"] <= measure["high"]
    assert len(same["passes"]) == 8

    without = "0.10.2 --xla_disable_hlo_passes=algsimp"
    other = json.loads(here("compare", "0.10.2", without, "--runs=0", *command, status=1).stdout)
    (module,) = other["modules"]
    assert (module["stablehlo"], module["hlo"], module["first_pass"]["a"]) == (
        "same",
        "differs",
        "algsimp",
    )
    assert any(line[0] == "+" and "divide" in line for line in module["diffs"]["hlo"].splitlines())
    assert "123456" in Path(other["page"]).read_text()
    assert "123456" not in Path(other["markdown"]).read_text()
    assert not list(here.path.glob("cache/*"))
    (options,) = Path(module["b"]).glob("dump/*.debug_options")
    assert "cache_dir" not in options.read_text()


def test_two_releases_with_the_same_hlo_differ_only_in_llvm_ir(here):
    argv = ("compare", "0.6.1", "0.6.2", "--json", "--", "python", "lost_nan.py")
    found = json.loads(here(*argv).stdout)
    assert (found["a"]["passed"], found["b"]["status"], found["measures"]) == (True, 1, {})
    assert [found["modules"][0][key] for key in ("stablehlo", "hlo", "llvm")] == [
        "same",
        "same",
        "differs",
    ]


def test_a_release_runs_under_the_debugger_and_the_test_runner(here, monkeypatch):
    crashed = here(
        "debug", "--jax=0.10.2", "--batch", "--", "python", "crashing_sum.py", status=139
    )
    assert "libjax_common.so" in crashed.stdout
    monkeypatch.setenv(
        "UV_FIND_LINKS", f"{os.environ['UV_FIND_LINKS']},{os.environ['JAXSTACK_DEV_WHEELS']}"
    )
    (here.path / "test_a.py").write_text(
        "import jax\ndef test(): assert jax.__version__ == '0.6.1'\n"
    )
    assert json.loads(here("test", "--jax=0.6.1", "--json", "test_a.py").stdout)["counts"] == {
        "passed": 1
    }
