"""Times a new project's examples beside JAX's own, on JAX's default device. Prints Markdown.

In a project from `jaxstack new demo`: jaxstack run -- python PATH/bench/gpu_kernels.py demo
"""

import importlib
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.random import threefry2x32_p
from jax.lax import linalg

from measure import medians_in_turns, table

Function = Callable[..., Any]


def cases(project: Any) -> Iterator[tuple[str, Function, Function, list[jax.Array]]]:
    key = jax.random.key(0)
    yield "`scale`, 2^28 values", project.scale, lambda x: x * 2, [jnp.ones(1 << 28)]
    for batch, n in [(1 << 20, 32), (1 << 14, 1024)]:
        yield (
            f"`lu_pivots_to_permutation`, {batch} of {n}",
            partial(project.lu_pivots_to_permutation, permutation_size=n),
            partial(linalg.lu_pivots_to_permutation, permutation_size=n),
            [jax.random.randint(key, (batch, n), 0, n)],
        )
    words = list(jax.random.bits(key, (4, 1 << 27)))
    yield "`threefry2x32`, 2^27 keys", project.threefry2x32, threefry2x32_p.bind, words
    one_key = [words[0][0], words[1][0], *words[2:]]
    yield "`threefry2x32`, one key, 2^27 counts", project.threefry2x32, threefry2x32_p.bind, one_key
    for batch, n in [(4096, 64), (1, 4096)]:
        r = jnp.triu(jax.random.normal(key, (batch, n, n)), 1) / n + jnp.eye(n)
        yield (
            f"`cholesky_update`, {batch} of {n} x {n}",
            project.cholesky_update,
            # JAX's own has no batching rule.
            lambda r, w: jax.lax.map(lambda pair: linalg.cholesky_update(*pair), (r, w)),
            [r, jax.random.normal(key, (batch, n))],
        )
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
