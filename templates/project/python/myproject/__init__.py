"""JAX operations that run this project's C++ kernels."""

import jax
import jax.numpy as jnp

from . import _native  # type: ignore[attr-defined]

for _name, _handler in _native.handlers().items():
    jax.ffi.register_ffi_target(_name, _handler, platform="cpu")


def scale(x: jax.typing.ArrayLike) -> jax.Array:
    """Multiplies a float32 array by `kFactor` of kernels/scale.h."""
    x = jnp.asarray(x)
    if x.dtype != jnp.float32:
        raise TypeError(f"scale takes float32, not {x.dtype}")
    result = jax.ShapeDtypeStruct(x.shape, x.dtype)  # type: ignore[no-untyped-call]
    return jax.ffi.ffi_call("myproject_scale", result, vmap_method="broadcast_all")(x)
