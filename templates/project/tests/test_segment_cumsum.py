import jax.numpy as jnp
import numpy as np

import myproject
from myproject._jaxkit.testing import MODES, check_operation


def reference(x, restarts, reverse):
    if reverse:
        return reference(x[..., ::-1], restarts[..., ::-1], False)[..., ::-1]
    segments = jnp.cumsum(restarts, -1)
    counted = jnp.tril(segments[..., :, None] == segments[..., None, :])
    return jnp.where(counted, x[..., None, :], 0).sum(-1)


def test_it_agrees_with_jnp():
    rare = {1: lambda random, shape: random.random(shape) < 0.1}
    shapes = [((3,), 131), ((2, 3), 1), ((), 1024), ((0,), 4), ((2,), 0)]
    assert check_operation(myproject.segment_cumsum, reference, shapes, make=rare) == MODES


def test_from_the_end():
    check_operation(myproject.segment_cumsum, reference, [((3,), 131)], ["bfloat16"], reverse=True)


def test_a_sum_carries_on_through_a_long_row():
    places = np.arange(200_008)
    sums = myproject.segment_cumsum(np.ones(len(places), "float32"), places % 70_001 == 0)
    np.testing.assert_array_equal(sums, places % 70_001 + 1)


def test_rows_may_share_their_segments():
    x, restarts = np.float32([[1, 2, 3, 4], [5, 6, 7, 8]]), np.bool_([0, 0, 1, 0])
    assert myproject.segment_cumsum(x, restarts).tolist() == [[1, 3, 3, 7], [5, 11, 7, 15]]
