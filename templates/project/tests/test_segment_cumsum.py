import jax
import jax.numpy as jnp
import numpy as np

import myproject
from myproject._jaxkit.testing import MODES, check_operation


def reference(x, restarts, reverse):
    def step(total, column):
        total = jnp.where(column[1], 0, total) + column[0]
        return total, total

    columns = [jnp.moveaxis(each, -1, 0) for each in jnp.broadcast_arrays(x, restarts)]
    sums = jax.lax.scan(step, jnp.zeros(columns[0].shape[1:], x.dtype), columns, reverse=reverse)
    return jnp.moveaxis(sums[1], 0, -1)


def test_it_agrees_with_a_loop():
    assert check_operation(myproject.segment_cumsum, reference) == MODES


def test_long_segments_from_the_end():
    rare = {1: lambda random, shape: random.random(shape) < 0.001}
    shapes = [((2,), 70_008)]
    check_operation(myproject.segment_cumsum, reference, shapes, make=rare, reverse=True)


def test_rows_may_share_their_segments():
    x, restarts = np.float32([[1, 2, 3, 4], [5, 6, 7, 8]]), np.bool_([0, 0, 1, 0])
    assert myproject.segment_cumsum(x, restarts).tolist() == [[1, 3, 3, 7], [5, 11, 7, 15]]
