import jax

from ._ffi import call, operand


def scale(x: jax.typing.ArrayLike) -> jax.Array:
    """Multiplies a float32 array by `kFactor` of kernels/scale.h."""
    x = operand(x, "x", "float32")
    return call("scale", [(x.shape, x.dtype)], x)[0]
