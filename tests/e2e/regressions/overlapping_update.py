"""Wrong in every release up to jax 0.11.1, where an update in place reads its own writes."""

import jax
import numpy as np


@jax.jit
def delayed(signal):
    louder = signal + np.int32(7)
    return jax.lax.dynamic_update_slice(louder, louder[:-1], (1, 0, 0)).reshape(1, -1, 1)


result = np.asarray(delayed(np.arange(5, dtype=np.int32).reshape(-1, 1, 1))).ravel()
assert list(result) == [7, 7, 8, 9, 10], result
