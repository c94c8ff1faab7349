"""Times a new project's segmented scan, top-k and rotary embedding, on JAX's default device.

Each runs beside several forms in jitted `jnp` or `lax`, and beside a copy.
In a project from `jaxstack new demo`: jaxstack run -- python PATH/bench/row_kernels.py demo
"""

import importlib
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from measure import medians_in_turns, table
from rms_norm import Function, keep_freed_memory, timer

Array = jax.Array
Case = tuple[str, Function, list[Function], list[Array]]


def associative_scan(x: Array, restarts: Array) -> Any:
    def join(a: Any, b: Any) -> Any:
        return jnp.where(b[1], b[0], a[0] + b[0]), a[1] | b[1]

    return jax.lax.associative_scan(join, (x, restarts), axis=1)[0]


def two_cumulations(x: Array, restarts: Array) -> Array:
    sums = jnp.cumsum(x, 1, jnp.float32)
    starts = jax.lax.cummax(jnp.where(restarts, jnp.arange(x.shape[1]), 0), 1)
    return (sums - jnp.take_along_axis(sums - x, starts, 1)).astype(x.dtype)


def loop_over_columns(x: Array, restarts: Array) -> Any:
    def step(total: Array, column: Any) -> Any:
        total = jnp.where(column[1], 0, total) + column[0]
        return total, total.astype(x.dtype)

    return jax.lax.scan(step, jnp.zeros(len(x)), (x.T, restarts.T), unroll=8)[1].T


def lax_top_k(x: Array, k: int) -> Any:
    return jax.lax.top_k(x, k)


def top_k_in_float32(x: Array, k: int) -> Any:
    values, indexes = jax.lax.top_k(x.astype(jnp.float32), k)
    return values.astype(x.dtype), indexes


def repeated_argmax(x: Array, k: int) -> Any:
    rest, found = x, []
    for _ in range(k):
        found.append(rest.argmax(1, keepdims=True))
        rest = jnp.where(jnp.arange(x.shape[1]) == found[-1], -jnp.inf, rest)
    indexes = jnp.concatenate(found, 1)
    return jnp.take_along_axis(x, indexes, 1), indexes


def stacked(x: Array, cos: Array, sin: Array) -> Array:
    a, b, cos, sin = x[..., 0::2], x[..., 1::2], cos[:, None], sin[:, None]
    return jnp.stack([a * cos - b * sin, a * sin + b * cos], -1).reshape(x.shape).astype(x.dtype)


def swapped(x: Array, cos: Array, sin: Array) -> Array:
    pairs, cos, sin = x.reshape(*x.shape[:-1], -1, 2), cos[:, None, :, None], sin[:, None, :, None]
    turned = pairs * cos + pairs[..., ::-1] * (sin * jnp.array([-1.0, 1.0]))
    return turned.reshape(x.shape).astype(x.dtype)


def rolled(x: Array, cos: Array, sin: Array) -> Array:
    cos, sin = (jnp.repeat(each, 2, -1)[:, None] for each in (cos, sin))
    other = jnp.where(jnp.arange(x.shape[-1]) % 2 == 0, -jnp.roll(x, -1, -1), jnp.roll(x, 1, -1))
    return (x * cos + other * sin).astype(x.dtype)


def cases(project: Any, x: Array) -> Iterator[Case]:
    rows, n = x.shape
    restarts = jax.random.bernoulli(jax.random.key(1), 1 / 50, x.shape)
    scans: list[Function] = [associative_scan, two_cumulations, loop_over_columns]
    is_gpu = jax.default_backend() != "cpu"
    # On a GPU the loop launches a kernel for every few columns, and takes seconds for long rows.
    yield (
        "Segmented scan",
        project.segment_cumsum,
        scans[: 3 - (is_gpu and n > 4096)],
        [x, restarts],
    )
    for k in (8, 64):
        forms: list[Any] = [lax_top_k]
        forms += [top_k_in_float32] * (x.dtype != jnp.float32) + [repeated_argmax] * (k == 8)
        yield f"Top {k}", partial(project.top_k, k=k), [partial(f, k=k) for f in forms], [x]
    head, places = min(n // 2, 128), min(rows, 2048)
    angles = jax.random.uniform(jax.random.key(2), (places, head // 2), maxval=6)
    operands = [x.reshape(-1, places, n // head, head), jnp.cos(angles), jnp.sin(angles)]
    yield "Rotary", project.rotary, [stacked, swapped, rolled], operands


def main() -> None:
    keep_freed_memory()
    project, device = importlib.import_module(sys.argv[1]), jax.devices()[0]
    values, calls = (1 << 21, 4) if device.platform == "cpu" else (1 << 28, 8)
    rows = []
    for dtype in ("float32", "bfloat16"):
        for n in (128, 4096, 65536):
            x = jax.random.normal(jax.random.key(0), (values // n, n), dtype)
            for title, kernel, forms, operands in cases(project, x):
                trials = medians_in_turns([timer(1, form, *operands) for form in forms], 1, 3)
                close = [f for f, t in zip(forms, trials, strict=True) if t < 2 * min(trials)]
                timers = [timer(calls, kernel, *operands), timer(calls, jnp.copy, x)]
                # A slow call needs no others to hide the time that it takes to start.
                timers += [timer(calls if min(trials) < 10 else 1, f, *operands) for f in close]
                ours, copy, *others = medians_in_turns(timers, 5, 2)
                theirs, best = min(others), close[others.index(min(others))]
                moved = [*operands, *jax.tree.leaves(kernel(*operands))]
                share = sum(each.nbytes for each in moved) / (2 * x.nbytes)
                figures = [ours, theirs / ours, ours / copy, ours / copy / share]
                form = getattr(best, "func", best).__name__
                rows.append([title, dtype, str(n), *(f"{each:.2f}" for each in figures), form])
    rows.sort(key=lambda row: row[0])
    header = ["Kernel", "Type", "Row", "Time (ms)", "Times as fast", "Over a copy"]
    header += ["For each byte", "Best form"]
    table(f"{values} values on {device.device_kind}, JAX {jax.__version__}", header, rows)


if __name__ == "__main__":
    main()
