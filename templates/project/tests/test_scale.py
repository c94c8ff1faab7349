import jax
import jax.numpy as jnp
import numpy as np
import pytest

import myproject


def test_scale_is_linear_under_jit_and_vmap():
    x = jnp.arange(12, dtype=jnp.float32).reshape(3, 4)
    factor = myproject.scale(jnp.float32(1))
    np.testing.assert_allclose(jax.jit(jax.vmap(myproject.scale))(x), x * factor)


def test_scale_refuses_other_types():
    with pytest.raises(TypeError, match="float32"):
        myproject.scale(jnp.arange(3))
