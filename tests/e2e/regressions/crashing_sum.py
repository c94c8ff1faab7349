"""Crashes in jax 0.10.2 and 0.11.0, in a library's sum over an array of rank 7."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def blend(fields, weights):
    mixed = jnp.sum(jnp.expand_dims(weights, (3, 4, 5, 6)) * fields, axis=2)
    return mixed, jnp.tanh(weights) + 1


random = np.random.default_rng(0)
fields = random.random((2, 2, 2, 1, 9, 9, 9), np.float32)
weights = random.random((2, 2, 2), np.float32)
print(blend(fields, weights)[0].max())
