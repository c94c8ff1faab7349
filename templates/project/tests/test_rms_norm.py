import jax
import jax.numpy as jnp
import numpy as np
import pytest

import myproject
from myproject._jaxkit.testing import MODES, check_operation


def reference(x, weight, eps):
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + eps) * weight


def test_it_agrees_with_jnp():
    assert check_operation(myproject.rms_norm, reference, eps=0.01) == MODES


def test_a_row_may_be_longer_than_a_block_of_threads():
    check_operation(myproject.rms_norm, reference, [((2,), 70_008)], ["float32"])


def test_its_hessian():
    x, weight = jnp.float32([[1, 2, 4], [3, -1, 0]]), jnp.float32([1, 2, 3])
    actual, expected = (
        jax.hessian(lambda x, w, f=f: (f(x, w, eps=0.01) ** 3).sum(), (0, 1))(x, weight)
        for f in (myproject.rms_norm, reference)
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-4, 1e-4), actual, expected)


def test_wrong_operands_are_refused():
    with pytest.raises(ValueError, match="does not fit"):
        myproject.rms_norm(jnp.ones((2, 3), "float32"), jnp.ones(2, "float32"))
    with pytest.raises(TypeError, match="operand 1 of rms_norm must be float32"):
        myproject.rms_norm(jnp.ones(3, "float32"), jnp.ones(3, "bfloat16"))
    with pytest.raises(Exception, match=r"rms_norm: .* `epsilon`; it takes `eps`"):
        myproject.rms_norm(
            jnp.ones(3, "float32"), jnp.ones(3, "float32"), epsilon=1
        ).block_until_ready()
