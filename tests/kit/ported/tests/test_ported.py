"""Each ported operation against JAX's own result, on JAX's default device."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from demo import _ported
from jax.extend.random import threefry2x32_p
from jax.lax import linalg

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_default_matmul_precision", "highest")

BATCHES = [(), (3,), (2, 3), (0,)]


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


@pytest.mark.parametrize("batch", [*BATCHES, (300_000,)])
@pytest.mark.parametrize(("count", "size"), [(5, 5), (3, 7), (0, 2), (9, 70), (4, 200)])
def test_pivots_to_permutation(batch, count, size):
    pivots = np.random.default_rng(0).integers(size, size=(*batch, count), dtype=np.int32)
    expected = np.broadcast_to(np.arange(size, dtype=np.int32), (*batch, size))
    if pivots.size:
        expected = linalg.lu_pivots_to_permutation(pivots, size)
    ours = partial(_ported.lu_pivots_to_permutation, permutation_size=size)
    check(ours, expected, batch, pivots)


def test_a_pivot_out_of_range_swaps_nothing():
    pivots = np.int32([2**31 - 1, -(2**31), 0])
    np.testing.assert_array_equal(_ported.lu_pivots_to_permutation(pivots, 3), [2, 1, 0])


@pytest.mark.parametrize("batch", [*BATCHES, (3_000_000,)])
def test_threefry_is_bit_exact(batch):
    words = np.random.default_rng(0).integers(2**32, size=(4, *batch), dtype=np.uint32)
    check(_ported.threefry2x32, threefry2x32_p.bind(*words), batch, *words)


def test_threefry_with_one_key_for_many_counts():
    keys = jnp.uint32([[1, 2, 3], [4, 5, 6]])
    counts = jnp.arange(2000, dtype=jnp.uint32).reshape(2, 1000)
    expected = threefry2x32_p.bind(*jnp.broadcast_arrays(*keys[..., None], *counts))
    mapped = jax.vmap(_ported.threefry2x32, (0, 0, None, None))(*keys, *counts)
    np.testing.assert_array_equal(mapped, expected)
    np.testing.assert_array_equal(_ported.threefry2x32(*keys[:, 0], *counts)[1], expected[1][0])


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-11)])
@pytest.mark.parametrize(
    ("batch", "n"), [*((batch, 6) for batch in BATCHES), ((100_000,), 3), ((), 1100), ((2,), 0)]
)
def test_cholesky_update(batch, n, dtype, tolerance):
    r = np.triu(normal((*batch, n, n), dtype), 1) / max(n, 1) + np.eye(n, dtype=dtype)
    w = normal((*batch, n), dtype)
    expected = r
    if r.size:
        updated = r.mT.astype(float) @ r + w[..., :, None].astype(float) * w[..., None, :]
        expected = jnp.linalg.cholesky(updated, upper=True).astype(dtype)
    check(_ported.cholesky_update, expected, batch, r, w, tolerance=tolerance)


def test_cholesky_update_agrees_with_jaxs_own_where_a_rotation_is_skipped():
    r = np.triu(normal((5, 5), np.float64), 1) + np.eye(5)
    w = np.array([0, 1, 0, -2, 3.0])
    check(_ported.cholesky_update, linalg.cholesky_update(r, w), (), r, w, tolerance=1e-12)


def ones(dtype, *shape):
    return np.ones(shape, dtype)


@pytest.mark.parametrize(
    ("name", "arguments", "error"),
    [
        ("lu_pivots_to_permutation", (ones("f4", 3), 3), TypeError),
        ("lu_pivots_to_permutation", (ones("i4", 3), 2), ValueError),
        ("lu_pivots_to_permutation", (ones("i4"), 2), ValueError),
        ("threefry2x32", [ones("i4", 2)] * 4, TypeError),
        ("threefry2x32", [ones("u4", 2)] * 3 + [ones("u4", 3)], ValueError),
        ("cholesky_update", (ones("f4", 2, 3), ones("f4", 3)), ValueError),
        ("cholesky_update", (ones("f4", 3, 3), ones("f8", 3)), TypeError),
    ],
)
def test_wrong_arguments_are_refused(name, arguments, error):
    with pytest.raises(error):
        getattr(_ported, name)(*arguments)


@pytest.mark.parametrize(
    ("target", "operands", "results", "message"),
    [
        ("lu_pivots_to_permutation", [ones("i4", 2, 3)], [ones("i4", 9, 3)], "must have the shape"),
        ("lu_pivots_to_permutation", [ones("i4", 4)], [ones("i4", 3)], "4 pivots"),
        ("lu_pivots_to_permutation", [ones("f4", 3)], [ones("i4", 3)], "dtype"),
        ("threefry2x32", [ones("u4", 3)] + [ones("u4", 2)] * 3, [ones("u4", 2)] * 2, "each key"),
        ("cholesky_update", [ones("f4", 3), ones("f4", 3)], [ones("f4", 3)], "2 dimensions"),
        (
            "cholesky_update",
            [ones("f4", 2, 2), ones("f8", 2)],
            [ones("f4", 2, 2)],
            "w must be float32",
        ),
    ],
)
def test_the_handlers_check_for_themselves(target, operands, results, message):
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        jax.block_until_ready(jax.ffi.ffi_call(f"demo_{target}", results)(*operands))
