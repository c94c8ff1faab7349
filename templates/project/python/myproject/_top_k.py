"""`top_k(x, k=...)` gives each row's `k` largest values and their indexes, as `lax.top_k` does."""

import jax.numpy as jnp
from jax import Array

from ._ffi import operation

top_k = operation("top_k", "... n -> ... k, ... k: int32 where k <= n", ["float32", "bfloat16"])


# The indexes need no tangent. The gradient is this rule's transpose, which JAX makes.
@top_k.tangent
def _(_x: Array, dx: Array, *, results: tuple[Array, Array], k: int) -> Array:
    return jnp.take_along_axis(dx, results[1], -1)
