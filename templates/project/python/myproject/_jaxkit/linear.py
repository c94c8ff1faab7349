"""A linear map that JAX can apply, transpose, batch and differentiate again.

`custom_vjp` has no forward mode, and `custom_jvp` cannot say how to transpose a kernel. So an
operation's derivative is one primitive, which holds the map from tangents to tangents and its
transpose. It is linear in its *vectors*, and its other arguments are the *point* where it is taken.
Forward mode applies it, and reverse mode swaps its two sides. Nothing is traced before it is
needed, so a side that an operation lacks is an error only for those who use it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax._src import dispatch
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .batched_call import untyped_jax
from .ruled_call import Arrays

Map = Callable[[Arrays, Arrays], Arrays]
instantiate: Any = ad.instantiate_zeros


@dataclass(frozen=True, eq=False, repr=False)
class Side:
    """One direction of the map, as functions of the point and the vectors."""

    name: str
    quick: Map
    smooth: Map  # The same, in a form that JAX can differentiate with respect to the point.

    def __repr__(self) -> str:
        return self.name

    def mapped(self, axes: Sequence[int | None], **options: Any) -> "Side":
        """For a batch of vectors, at a point whose parts have these batch axes."""

        def over_batch(function: Map) -> Map:
            whole: Any = jax.vmap(lambda *both: list(function(*both)), (list(axes), 0), **options)
            return lambda point, vectors: whole(list(point), list(vectors))

        return Side(self.name, over_batch(self.quick), over_batch(self.smooth))


primitive: Any = Primitive("jaxkit_derivative")
primitive.multiple_results = True


def apply(point: Arrays, vectors: Arrays, there: Side, back: Side, types: Arrays) -> list[Any]:
    """Maps the vectors by `there`, whose results have these types and whose transpose is `back`."""
    return list(
        primitive.bind(
            *point, *vectors, split=len(point), there=there, back=back, types=tuple(types)
        )
    )


def zeros(aval: Any) -> Any:
    """Of that type, which includes how it is spread over devices."""
    return instantiate(ad.Zero(aval))


def evaluate(*arrays: Any, split: int, there: Side, **_: Any) -> list[Any]:
    return list(there.quick(arrays[:split], arrays[split:]))


def transpose(
    cotangents: Arrays, *arrays: Any, split: int, there: Side, back: Side, types: Arrays
) -> list[Any]:
    if all(isinstance(each, ad.Zero) for each in cotangents):
        return [None] * len(arrays)
    point, vectors = arrays[:split], arrays[split:]
    own = [v.aval if isinstance(v, ad.UndefinedPrimal) else jax.typeof(v) for v in vectors]
    found = apply(point, [instantiate(each) for each in cotangents], back, there, own)
    return [None] * split + [
        each if isinstance(vector, ad.UndefinedPrimal) else None
        for each, vector in zip(found, vectors, strict=True)
    ]


def differentiate(
    arrays: Arrays, tangents: Arrays, *, split: int, there: Side, back: Side, types: Arrays
) -> tuple[list[Any], list[Any]]:
    point, vectors = arrays[:split], arrays[split:]
    moving = [i for i, each in enumerate(tangents) if not isinstance(each, ad.Zero)]
    terms = []
    if any(i >= split for i in moving):
        changes = [instantiate(each) for each in tangents[split:]]
        terms.append(apply(point, changes, there, back, types))
    if moved := {i: point[i] for i in moving if i < split}:

        def at(parts: dict[int, Any]) -> list[Any]:
            return list(there.smooth([parts.get(*each) for each in enumerate(point)], vectors))

        terms.append(jax.jvp(at, [moved], [{i: tangents[i] for i in moved}])[1])
    sums = [sum(others, first) for first, *others in zip(*terms, strict=True)]
    return apply(point, vectors, there, back, types), sums or [ad.Zero(each) for each in types]


def batch(
    axis: Any, arrays: Arrays, axes: Arrays, *, split: int, there: Side, back: Side, types: Arrays
) -> tuple[list[Any], list[int | None]]:
    if all(each is None for each in axes):
        return apply(arrays[:split], arrays[split:], there, back, types), [None] * len(types)
    # `vmap` knows how a batch is sharded. Its broadcast of a vector transposes to the needed sum.
    vectors = jax.vmap(lambda *all_: all_[split:], tuple(axes))(*arrays)
    results = jax.vmap(lambda *_: [zeros(each) for each in types], tuple(axes))
    batched = untyped_jax.make_jaxpr(results)(*arrays).out_avals
    sides = [side.mapped(axes[:split], spmd_axis_name=axis.spmd_name) for side in (there, back)]
    return apply(arrays[:split], vectors, sides[0], sides[1], batched), [0] * len(types)


primitive.def_impl(evaluate)
primitive.def_abstract_eval(lambda *_, types, **__: list(types))
mlir.register_lowering(primitive, mlir.lower_fun(evaluate, multiple_results=True))
ad.primitive_jvps[primitive] = differentiate
ad.primitive_transposes[primitive] = transpose
batching.fancy_primitive_batchers[primitive] = batch
# A rule may call a kernel that is partitioned, which JAX cannot see until it is traced.
getattr(dispatch, "prim_requires_devices_during_lowering", set()).add(primitive)
