"""What every operation needs to call its handler."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from . import _native  # type: ignore[attr-defined]


def operand(value: jax.typing.ArrayLike, name: str, *dtypes: str, rank: int = 0) -> jax.Array:
    """The value as an array of one of these types, with at least `rank` dimensions."""
    array = jnp.asarray(value)
    if str(array.dtype) not in dtypes:
        raise TypeError(f"{name} must be {' or '.join(dtypes)}, not {array.dtype}")
    if array.ndim < rank:
        raise ValueError(f"{name} must have at least {rank} dimensions, not {array.ndim}")
    return array


def call(
    target: str, results: Sequence[tuple[Sequence[int], Any]], *operands: jax.Array, **options: Any
) -> Sequence[jax.Array]:
    """Calls a handler that takes leading batch dimensions; `results` are shapes and types."""
    target = f"myproject_{target}"
    _native.platforms(target)  # A misspelt name fails here, and not inside XLA.
    described = [jax.ShapeDtypeStruct(*result) for result in results]  # type: ignore[no-untyped-call]
    return jax.ffi.ffi_call(target, described, vmap_method="broadcast_all", **options)(*operands)
