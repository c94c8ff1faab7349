"""`scale(x)` multiplies by `kFactor` of kernels/scale.h."""

from typing import Any

import jax

from ._ffi import operation

scale = operation("scale", "... -> ...", ["float32", "bfloat16"])


# The rule can be differentiated in turn, so it gives forward mode and higher derivatives too.
@scale.gradient
def _(_x: jax.Array, dy: jax.Array) -> Any:
    return scale(dy)
