"""Slow from jax 0.7.1 on, where each turn of the loop copies the array."""

import time

import jax
import numpy as np


@jax.jit
def scatter_first(values):
    def turn(at, so_far):
        pick = jax.random.randint(jax.random.key(at), (), 0, 3)
        return so_far.at[at].set(so_far[pick])

    return jax.lax.fori_loop(0, len(values), turn, values)


values = np.ones(70_000, np.float32)
for _ in range(2):
    start = time.perf_counter()
    scatter_first(values).block_until_ready()
print(f"seconds={time.perf_counter() - start:.4f}")
