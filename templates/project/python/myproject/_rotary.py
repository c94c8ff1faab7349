"""`rotary(x, cos, sin)` is the rotary position embedding of Su et al.'s RoFormer.

`x` has `s` places with `h` heads each. Each pair of neighbours in a head is turned by the angle of
its place and its pair.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array

from ._ffi import operation

rotary = operation(
    "rotary", "... s h d, s d/2: float32, s d/2: float32 -> ... s h d", ["float32", "bfloat16"]
)


@rotary.gradient
def _(x: Array, cos: Array, sin: Array, dy: Array) -> Any:
    # XLA drops the sums unless the angles are learnt.
    a, b, da, db = (each[..., i::2].astype("float32") for each in (x, dy) for i in (0, 1))
    axes = (*range(x.ndim - 3), -2)
    return rotary(dy, cos, -sin), jnp.sum(a * da + b * db, axes), jnp.sum(a * db - b * da, axes)
