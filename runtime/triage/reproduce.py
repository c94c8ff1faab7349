"""Runs module.mlir on inputs.npz, and fails if it is wrong or slow. It needs only JAX."""

import importlib
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

# The seconds that "compile" or "run" may take, on the machine that made this file.
LIMITS: dict[str, float] = {}


def save_arrays(path: Any, arrays: list[Any]) -> None:
    """NumPy's files know no bfloat16, so each name has the type."""
    named: dict[str, Any] = {}
    for at, a in enumerate(map(np.asarray, arrays)):
        named[f"{at}_{a.dtype}"] = a if a.dtype.isbuiltin == 1 else a.view(f"u{a.itemsize}")
    np.savez(path, **named)


def load_arrays(path: Any) -> list[Any]:
    return [array.view(name.partition("_")[2]) for name, array in np.load(path).items()]


def run(text: str, inputs: list[Any], repeats: int = 1) -> tuple[list[Any], dict[str, float]]:
    config: Any = jax.config
    config.update("jax_enable_x64", True)
    device = jax.devices()[0]
    if "@lapack_" in text:
        importlib.import_module("jaxlib.lapack")._lapack.initialize()
    options = importlib.import_module("jax._src.compiler").get_compile_options(1, 1)
    start = time.perf_counter()
    if hasattr(device.client, "compile_and_load"):
        program = device.client.compile_and_load(text, [device], options)
    else:
        program = device.client.compile(text, options)
    seconds = {"compile": time.perf_counter() - start, "run": np.inf}
    for _ in range(repeats):
        arguments = [jax.device_put(array.copy(), device) for array in inputs]
        start = time.perf_counter()
        outputs = program.execute_sharded(arguments).disassemble_into_single_device_arrays()
        results = [np.asarray(shards[0]) for shards in outputs]
        seconds["run"] = min(seconds["run"], time.perf_counter() - start)
    return results, seconds


def distance(got: Any, expected: Any) -> float:
    """Above 1 if rounding cannot explain it, and infinite if no arithmetic can."""
    if got.shape != expected.shape or not jax.numpy.issubdtype(got.dtype, np.inexact):
        return 0 if np.array_equal(got, expected) else np.inf
    limits: Any = jax.numpy.finfo
    tolerance = float(limits(got.dtype).eps) ** 0.55
    got, expected = got.astype(np.complex128), expected.astype(np.complex128)
    finite = np.isfinite(expected) & np.isfinite(got)
    if not np.array_equal(got[~finite], expected[~finite], equal_nan=True):
        return np.inf
    scale = max(np.abs(expected[finite]).max(initial=0), 1e-300)
    return float(np.abs(got[finite] - expected[finite]).max(initial=0) / scale / tolerance)


if __name__ == "__main__":
    here = Path(__file__).parent
    inputs = load_arrays(here / "inputs.npz")
    results, seconds = run((here / "module.mlir").read_text(), inputs, 3 if LIMITS else 1)
    for step, limit in LIMITS.items():
        assert seconds[step] < limit, f"{step} takes {seconds[step]:.3g} s, above {limit} s"
    if (here / "expected.npz").exists():
        for got, expected in zip(results, load_arrays(here / "expected.npz")):  # noqa: B905
            assert distance(got, expected) <= 1, f"got {got}, expected {expected}"
    print("passed")
