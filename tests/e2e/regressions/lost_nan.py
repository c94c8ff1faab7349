"""Wrong in jax 0.6.2 alone, where LLVM drops the store of exp(NaN)."""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)


@jax.jit
def decay(time):
    return jnp.exp(time * np.nan)


result = decay(np.float64(3))
assert np.isnan(result), f"{result} should be NaN"
