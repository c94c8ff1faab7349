"""JAX's own `lu` again, from LAPACK and the vendor's solver. It shows `call` and layouts."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from ._ffi import call, load_lapack, operand


def lu(a: ArrayLike) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Factorises with partial pivoting; returns L and U in one, the pivots and the permutation."""
    a = operand(a, "a", "float32", "float64", rank=2)
    load_lapack()
    *batch, rows, columns = a.shape
    by_column = (*range(a.ndim - 2), a.ndim - 1, a.ndim - 2)
    factors, pivots = call(
        "lu",
        [(a.shape, a.dtype), ((*batch, min(rows, columns)), jnp.int32)],
        a,
        batch_rank=len(batch),
        input_layouts=[by_column],
        output_layouts=[by_column, None],
        input_output_aliases={0: 0},
    )
    pivots -= 1
    return factors, pivots, jax.lax.linalg.lu_pivots_to_permutation(pivots, rows)
