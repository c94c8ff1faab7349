"""`rms_norm(x, weight, eps=1e-6)` scales each row to a root mean square of 1, times the weight."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ._ffi import operation

FLOATS = ["float32", "bfloat16", "float16"]

rms_norm = operation("rms_norm", "... n, n -> ... n | ...: float32", FLOATS, eps=1e-6)
_backward = operation("rms_norm_backward", "... n, n, ... n, ...: float32 -> ... n", FLOATS)


@rms_norm.gradient
def _(x: Array, weight: Array, dy: Array, *, residuals: Array, eps: float) -> Any:
    # The weight's sum is left to XLA, which also adds it up over the devices that share the batch.
    terms = x.astype("float32") * dy.astype("float32") * residuals[..., None]
    return _backward(x, weight, dy, residuals), jnp.sum(terms, range(x.ndim - 1))


# The gradient's kernel has no rules, so forward mode and higher derivatives come from this one.
@rms_norm.tangent
def _(x: Array, weight: Array, dx: Array, dweight: Array, *, eps: float) -> Array:
    x, weight, dx, dweight = (each.astype("float32") for each in (x, weight, dx, dweight))
    scale = jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + eps)
    along = jnp.mean(x * dx, -1, keepdims=True) * scale**2
    return ((dx - x * along) * weight + x * dweight) * scale
