"""`segment_cumsum(x, restarts, reverse=False)` sums along rows, anew wherever `restarts` is set."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from ._ffi import operation

segment_cumsum = operation(
    "segment_cumsum", "... n, ... n: bool -> ... n", ["float32", "bfloat16"], reverse=False
)


@segment_cumsum.gradient
def _(_x: Array, restarts: Array, dy: Array, *, reverse: bool) -> Any:
    # The other way round, a segment starts next to where its neighbour did.
    ends = jnp.roll(restarts, 1 if reverse else -1, -1)
    return segment_cumsum(dy, ends, reverse=not reverse)
