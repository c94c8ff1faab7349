"""Calls a function whose derivative is given by a rule.

`jax.custom_jvp` does that too, but JAX drops its rule where it splits a computation, as in a `scan`
that has been differentiated once. A primitive keeps it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.extend.core import Primitive, jaxpr_as_fun
from jax.interpreters import ad, batching, mlir

from .batched_call import untyped_jax

Arrays = Sequence[Any]
# From the operands and those tangents that are not zero, by their places, to the same for results.
Jvp = Callable[[list[Any], dict[int, Any]], tuple[list[Any], dict[int, Any]]]

primitive: Any = Primitive("jaxkit_call")
primitive.multiple_results = True


def ruled_call(function: Callable[..., Arrays], jvp: Jvp, operands: Arrays) -> list[Any]:
    traced = untyped_jax.make_jaxpr(function)(*operands)
    return list(primitive.bind(*operands, traced=traced, jvp=jvp))


def evaluate(*operands: Any, traced: Any, **_: Any) -> list[Any]:
    return list(jaxpr_as_fun(traced)(*operands))


def differentiate(
    operands: Arrays, tangents: Arrays, *, jvp: Jvp, **_: Any
) -> tuple[list[Any], list[Any]]:
    moving = {i: each for i, each in enumerate(tangents) if not isinstance(each, ad.Zero)}
    results, found = jvp(list(operands), moving)
    return results, [
        found.get(i, ad.Zero(jax.typeof(each).to_tangent_aval())) for i, each in enumerate(results)
    ]


def batch(
    axis: Any, operands: Arrays, axes: Arrays, *, traced: Any, jvp: Jvp
) -> tuple[list[Any], list[int | None]]:
    if all(each is None for each in axes):
        results = primitive.bind(*operands, traced=traced, jvp=jvp)
        return results, [None] * len(results)

    def over_batch(function: Any, axes: Any) -> Any:
        return jax.vmap(function, axes, spmd_axis_name=axis.spmd_name)

    def batched_jvp(arrays: list[Any], tangents: dict[int, Any]) -> Any:
        return over_batch(jvp, (list(axes), {i: axes[i] for i in tangents}))(arrays, tangents)

    results = ruled_call(over_batch(jaxpr_as_fun(traced), tuple(axes)), batched_jvp, operands)
    return results, [0] * len(results)


primitive.def_impl(evaluate)
primitive.def_effectful_abstract_eval(lambda *_, traced, **__: (traced.out_avals, traced.effects))
mlir.register_lowering(primitive, mlir.lower_fun(evaluate, multiple_results=True))
ad.primitive_jvps[primitive] = differentiate
batching.fancy_primitive_batchers[primitive] = batch
