import jax.numpy as jnp
import pytest

import myproject
from myproject._jaxkit.testing import MODES, check_operation


def reference(x, cos, sin):
    a, b, cos, sin = x[..., 0::2], x[..., 1::2], cos[:, None], sin[:, None]
    return jnp.stack([a * cos - b * sin, a * sin + b * cos], -1).reshape(x.shape)


def test_it_agrees_with_jnp():
    shapes = [((2,), {"s": 5, "h": 3, "d": d}) for d in (6, 128, 1030)] + [((), 1), ((2,), 0)]
    assert check_operation(myproject.rotary, reference, shapes) == MODES


def test_a_head_of_an_odd_size_is_refused():
    x, table = jnp.ones((4, 2, 7), "float32"), jnp.ones((4, 3), "float32")
    with pytest.raises(ValueError, match="in `d/2`, 7 is not a multiple of 2"):
        myproject.rotary(x, table, table)
