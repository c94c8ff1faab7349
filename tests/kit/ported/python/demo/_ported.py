"""Three of JAX's own operations, written again with the kit."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from ._ffi import call, operand


def lu_pivots_to_permutation(pivots: ArrayLike, permutation_size: int) -> jax.Array:
    """Turns LU's row swaps, of shape (..., k), into permutations of shape (..., size)."""
    pivots = operand(pivots, "pivots", "int32", rank=1)
    if permutation_size < pivots.shape[-1]:
        raise ValueError(f"{pivots.shape[-1]} pivots need a permutation at least that long")
    shape = (*pivots.shape[:-1], permutation_size)
    return call(
        "lu_pivots_to_permutation", [(shape, pivots.dtype)], pivots, batch_rank=pivots.ndim - 1
    )[0]


def threefry2x32(
    key1: ArrayLike, key2: ArrayLike, x1: ArrayLike, x2: ArrayLike
) -> tuple[jax.Array, jax.Array]:
    """Encrypts each pair of counts with its pair of keys. All are uint32, and broadcast."""
    words = [operand(each, "each key and count", "uint32") for each in (key1, key2, x1, x2)]
    whole = jnp.broadcast_arrays(*words)
    has_one_key = not (words[0].ndim or words[1].ndim)
    y1, y2 = call(
        "threefry2x32",
        [(whole[0].shape, jnp.uint32)] * 2,
        *(words if has_one_key else whole)[:2],
        *whole[2:],
        batch_rank=whole[0].ndim,
        shared=(0, 1) if has_one_key else (),
    )
    return y1, y2


def cholesky_update(r: ArrayLike, w: ArrayLike) -> jax.Array:
    """Given upper-triangular R with A = R.T @ R, returns that factor of A + outer(w, w)."""
    r = operand(r, "r", "float32", "float64", rank=2)
    w = operand(w, "w", str(r.dtype), rank=1)
    if r.shape != (*w.shape, w.shape[-1]):
        raise ValueError(f"r must be (..., n, n) and w (..., n), not {r.shape} and {w.shape}")
    return call("cholesky_update", [(r.shape, r.dtype)], r, w, batch_rank=w.ndim - 1)[0]
