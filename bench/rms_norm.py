"""Times a new project's RMSNorm and LU beside jitted `jnp`, on JAX's default device.

In a project from `jaxstack new demo`: jaxstack run -- python PATH/bench/rms_norm.py demo
"""

import ctypes
import importlib
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from measure import medians_in_turns, table

Function = Callable[..., Any]
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def reference(x: jax.Array, weight: jax.Array) -> jax.Array:
    wide = x.astype(jnp.float32)
    scale = jax.lax.rsqrt(jnp.mean(wide * wide, -1, keepdims=True) + 1e-6)
    return (wide * scale * weight.astype(jnp.float32)).astype(x.dtype)


def both_passes(function: Function, x: jax.Array, weight: jax.Array, dy: jax.Array) -> Any:
    y, pull_back = jax.vjp(function, x, weight)
    return y, pull_back(dy)


def timer(calls: int, function: Function, *operands: jax.Array) -> Callable[[], float]:
    """Milliseconds of one call. Several in a row hide the time that it takes to start one."""
    compiled = jax.jit(function)

    def sample() -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = compiled(*operands)
        jax.tree.leaves(result)[0].block_until_ready()
        return (time.perf_counter() - start) / calls * 1e3

    return sample


def keep_freed_memory() -> None:
    """Otherwise, whether a result gets fresh pages from the kernel decides its time."""
    for option in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
        ctypes.CDLL(None).mallopt(option, 1 << 30 if option == M_TRIM_THRESHOLD else 32 << 20)


def main() -> None:
    keep_freed_memory()
    project, device = importlib.import_module(sys.argv[1]), jax.devices()[0]
    values, calls = (1 << 21, 4) if device.platform == "cpu" else (1 << 28, 8)
    rows = []
    for dtype in ("float32", "bfloat16"):
        for n in (128, 4096, 65536):
            x, dy = (jax.random.normal(jax.random.key(k), (values // n, n), dtype) for k in (0, 1))
            timers = [timer(calls, f, x, x[0]) for f in (project.rms_norm, reference)]
            timers += [
                timer(calls, partial(both_passes, f), x, x[0], dy)
                for f in (project.rms_norm, reference)
            ]
            ours, theirs, ours_both, theirs_both, copy = medians_in_turns(
                [*timers, timer(calls, jnp.copy, x)], 9, 4
            )
            figures = [ours, ours / theirs, ours / copy, ours_both, ours_both / theirs_both]
            rows.append([dtype, str(n), *(f"{figure:.2f}" for figure in figures)])
    header = [
        "Type",
        "Row",
        "Forward (ms)",
        "Over `jnp`",
        "Over a copy",
        "With the gradient (ms)",
        "Over `jnp`",
    ]
    table(f"{values} values on {device.device_kind}, JAX {jax.__version__}", header, rows)
    rows = []
    for batch, n in [(4096, 32), (1, 1024)] if device.platform == "cpu" else []:
        a = jax.random.normal(jax.random.key(0), (batch, n, n))
        ours, theirs = medians_in_turns(
            [timer(1, f, a) for f in (project.lu, jax.lax.linalg.lu)], 3, 4
        )
        rows.append([f"{batch} of {n} x {n}", f"{ours:.1f}", f"{ours / theirs:.2f}"])
    table("LU", ["Matrices", "Milliseconds", "Over JAX's"], rows)


if __name__ == "__main__":
    main()
