import jax
import jax.numpy as jnp
import numpy as np
import pytest

import myproject
from myproject._jaxkit.testing import MODES, check_operation


def test_it_agrees_with_lax():
    assert check_operation(myproject.top_k, jax.lax.top_k, k=5) == MODES


@pytest.mark.parametrize("k", [0, 1, 300])
def test_ties_and_special_values_rank_as_in_a_stable_sort(k):
    ranked = np.float32([np.nan, np.inf, 1, 0.0, -0.0, -1, -np.inf])
    ranks = np.random.default_rng(0).integers(len(ranked), size=(4, 300))
    values, indexes = myproject.top_k(ranked[ranks], k=k)
    np.testing.assert_array_equal(indexes, np.argsort(ranks, kind="stable")[:, :k])
    np.testing.assert_array_equal(values, ranked[np.sort(ranks)[:, :k]])


def test_a_wrong_k_is_refused():
    x = jnp.ones(3, "float32")
    with pytest.raises(ValueError, match="top_k needs `k <= n`, but the attribute `k` is 4"):
        myproject.top_k(x, k=4)
    with pytest.raises(TypeError, match="top_k needs the attribute `k`"):
        myproject.top_k(x)
