"""Times a new project's `scale` and `lu` beside JAX's own, on JAX's default device.

In a project from `jaxstack new demo`: jaxstack run -- python PATH/bench/gpu_kernels.py demo
"""

import importlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax.lax import linalg

from measure import medians_in_turns, table

Function = Callable[..., Any]


def cases(project: Any) -> Iterator[tuple[str, Function, Function, list[jax.Array]]]:
    key = jax.random.key(0)
    yield "`scale`, 2^28 values", project.scale, lambda x: x * 2, [jnp.ones(1 << 28)]
    for batch, n in [(65536, 32), (2, 4096)]:
        a = jax.random.normal(key, (batch, n, n))
        yield f"`lu`, {batch} of {n} x {n}", project.lu, linalg.lu, [a]


def timer(function: Function, operands: list[jax.Array]) -> Callable[[], float]:
    compiled = jax.jit(function)

    def sample() -> float:
        start = time.perf_counter()
        jax.block_until_ready(compiled(*operands))  # type: ignore[no-untyped-call]
        return time.perf_counter() - start

    return sample


def main() -> None:
    rows = []
    for title, example, own, operands in cases(importlib.import_module(sys.argv[1])):
        ours, theirs = medians_in_turns([timer(example, operands), timer(own, operands)], 4, 10)
        rows.append([title, f"{ours * 1e3:.2f}", f"{theirs * 1e3:.2f}", f"{ours / theirs:.2f}"])
    title = f"{jax.devices()[0].device_kind}, JAX {jax.__version__}"
    table(title, ["Operation", "Example (ms)", "JAX (ms)", "Ratio"], rows)


if __name__ == "__main__":
    main()
