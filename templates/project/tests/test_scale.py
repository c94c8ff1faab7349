import jax
import jax.numpy as jnp
import numpy as np
import pytest

import myproject


@pytest.mark.parametrize("shape", [(3, 5), (0, 4), (3, 0), (1, 10_000_001)])
def test_scale_is_linear_under_jit_and_vmap(shape):
    x = jnp.arange(np.prod(shape), dtype=jnp.float32).reshape(shape)
    factor = myproject.scale(jnp.float32(1))
    np.testing.assert_array_equal(jax.jit(jax.vmap(myproject.scale))(x), x * factor)


def test_scale_refuses_other_types():
    with pytest.raises(TypeError, match="float32"):
        myproject.scale(jnp.arange(3))
