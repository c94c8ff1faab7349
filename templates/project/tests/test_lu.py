"""`lu` against JAX's own result, on JAX's default device."""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.lax import linalg

import myproject
from myproject import _native

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_default_matmul_precision", "highest")

BATCHES = [(), (3,), (2, 3), (0,)]
needs_lu = pytest.mark.skipif(
    jax.default_backend() != "cpu" and len(_native.platforms("myproject_lu")) == 1,
    reason="built without the vendor's solver",
)


def check(ours, expected, batch, *operands, tolerance=0):
    """Compares the operation as it is, and mapped over each batch dimension."""
    mapped = ours
    for _ in batch:
        mapped = jax.vmap(mapped)
    for function in (ours, mapped):
        results = jax.tree.leaves(jax.jit(function)(*operands))
        for result, wanted in zip(results, jax.tree.leaves(expected), strict=True):
            assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
            exact = not jnp.issubdtype(result.dtype, jnp.floating)
            margin = 0 if exact else tolerance
            np.testing.assert_allclose(result, wanted, rtol=margin, atol=margin)


def normal(shape, dtype):
    return np.random.default_rng(0).standard_normal(shape).astype(dtype)


@needs_lu
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-3), (np.float64, 1e-10)])
@pytest.mark.parametrize(
    ("batch", "shape"),
    [
        *((batch, (6, 6)) for batch in BATCHES),
        ((2,), (4, 7)),
        ((2,), (7, 4)),
        ((100_000,), (2, 2)),
        ((2,), (3, 0)),
    ],
)
def test_lu(batch, shape, dtype, tolerance):
    a = normal((*batch, *shape), dtype)
    rows = np.broadcast_to(np.arange(shape[0], dtype=np.int32), (*batch, shape[0]))
    expected = linalg.lu(a) if a.size else (a, rows[..., : min(shape)], rows)
    check(myproject.lu, expected, batch, a, tolerance=tolerance)


@needs_lu
def test_lu_from_many_threads_and_of_a_singular_matrix():
    a = normal((16, 4, 9, 9), np.float64)
    a[0] = 0
    with ThreadPoolExecutor(8) as threads:
        factors = list(threads.map(lambda each: np.asarray(myproject.lu(each)[0]), a))
    np.testing.assert_allclose(factors, linalg.lu(a)[0], atol=1e-10)


def test_wrong_arguments_are_refused():
    with pytest.raises(ValueError, match="at least 2 dimensions"):
        myproject.lu(np.ones(3, "f4"))
    with pytest.raises(TypeError, match="float32 or float64"):
        myproject.lu(np.ones((3, 3), "c8"))


@needs_lu
def test_the_handler_checks_for_itself():
    a, pivots = np.ones((2, 2), "i4"), np.ones(2, "i4")
    with pytest.raises(jax.errors.JaxRuntimeError, match="float32 or float64"):
        jax.block_until_ready(jax.ffi.ffi_call("myproject_lu", [a, pivots])(a))
