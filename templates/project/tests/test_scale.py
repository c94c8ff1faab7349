import jax
import jax.numpy as jnp
import numpy as np
import pytest

import myproject
from myproject._jaxkit.testing import MODES, check_operation


@pytest.mark.parametrize("shape", [(3, 5), (0, 4), (3, 0), (1, 10_000_001)])
def test_scale_is_linear_under_jit_and_vmap(shape):
    x = jnp.arange(np.prod(shape), dtype=jnp.float32).reshape(shape)
    factor = myproject.scale(jnp.float32(1))
    np.testing.assert_array_equal(jax.jit(jax.vmap(myproject.scale))(x), x * factor)


def test_scale_agrees_with_a_product():
    factor = myproject.scale(jnp.float32(1))
    shapes = [((3,), 5000), ((), 0)]
    assert check_operation(myproject.scale, lambda x: x * factor, shapes) == MODES
    assert jax.hessian(lambda x: myproject.scale(x) ** 2)(jnp.float32(5)) == 2 * factor**2


def test_scale_refuses_other_types():
    with pytest.raises(TypeError, match="float32"):
        myproject.scale(jnp.arange(3))
