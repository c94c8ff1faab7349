"""Makes JAX functions of a kernel library's handlers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from .batched_call import BatchedCall, vary_alike
from .derivatives import Rule, Rules, differentiable, one_or_all
from .signature import Signature

Function = TypeVar("Function", bound=Callable[..., Any])
FFI_OPTIONS = ("input_layouts", "output_layouts", "input_output_aliases", "has_side_effect")


class Library:
    def __init__(self, native: Any, prefix: str) -> None:
        self.native, self.prefix = native, prefix

    def call(
        self,
        target: str,
        results: Sequence[tuple[Sequence[int], Any]],
        *operands: jax.Array,
        batch_rank: int = 0,
        shared: Sequence[int] = (),
        **keywords: Any,
    ) -> Sequence[jax.Array]:
        """Calls a handler; `results` are shapes and types.

        The first `batch_rank` dimensions are a batch in the results, and in the operands that are
        not listed in `shared`. The keywords are attributes, or options of `jax.ffi.ffi_call`.
        """
        target = self.prefix + target
        self.native.platforms(target)  # A misspelt name fails here, and not inside XLA.
        options = {key: keywords.pop(key) for key in FFI_OPTIONS if key in keywords}
        leads = [0 if index in shared else batch_rank for index in range(len(operands))]
        for key, own in ("input_layouts", leads), ("output_layouts", [batch_rank] * len(results)):
            if key in options:
                options[key] = [
                    layout and tuple(axis - lead for axis in layout[lead:])
                    for layout, lead in zip(options[key], own, strict=True)
                ]
        attributes = {
            key: np.asarray(value) if isinstance(value, list | tuple) else value
            for key, value in keywords.items()
            if value is not None
        }
        described = [(tuple(shape[batch_rank:]), dtype) for shape, dtype in results]
        ranks = [array.ndim - lead for array, lead in zip(operands, leads, strict=True)]
        batched = BatchedCall(target, described, ranks, tuple(shared), options, attributes)
        is_spread = any(
            not isinstance(array, jax.core.Tracer) and len(array.sharding.device_set) > 1
            for array in operands
        )
        # Only the compiler divides the work.
        return list((jax.jit(batched) if is_spread else batched)(*operands))

    def operation(
        self, target: str, signature: str, dtypes: Sequence[str], **defaults: Any
    ) -> "Operation":
        """Declares an operation. The keywords are its attributes' defaults.

        `signature` lists the operands' and results' dimensions, as in `"... n, n -> ... n"`, where
        `...` is the batch. `: float32` after one fixes its type; all others share one of `dtypes`.
        A dimension may be a formula, such as `d/2`. Results after a `|` are residuals, which only
        the rules see, and `where k <= n` at the end refuses other sizes.
        """
        return Operation(self, Signature(target, signature, dtypes), defaults)


class Operation:
    """A function of arrays, with attributes as keywords."""

    def __init__(self, library: Library, signature: Signature, defaults: dict[str, Any]) -> None:
        self.library, self.signature, self.defaults = library, signature, defaults
        self.__name__ = signature.name
        self.rules = Rules(signature.name)
        self.compiled = lru_cache(maxsize=256)(self.compile)

    def gradient(self, rule: Function) -> Function:
        """Takes `rule(*operands, *cotangents, **attributes)`, which gives one for each operand.

        Integers may be left out of the cotangents and of what it returns. If it has the keyword
        `results` or `residuals`, it gets those of the call.
        """
        self.rules = replace(self.rules, gradient=Rule(f"the gradient of {self.__name__}", rule))
        self.compiled.cache_clear()
        return rule

    def tangent(self, rule: Function) -> Function:
        """The same for `rule(*operands, *tangents, **attributes)`, with one for each result."""
        self.rules = replace(self.rules, tangent=Rule(f"the tangent of {self.__name__}", rule))
        self.compiled.cache_clear()
        return rule

    def compile(self, keywords: tuple[tuple[str, type, Any], ...]) -> Callable[..., Any]:
        signature = self.signature
        attributes = {key: value for key, _, value in keywords}

        def run(*operands: jax.Array) -> Sequence[jax.Array]:
            _, dtype = signature.check_types(operands)
            batch, sizes = signature.fit([each.shape for each in operands], attributes)
            return self.library.call(
                signature.name,
                [(term.shape(batch, sizes), term.dtype or dtype) for term in signature.outputs],
                *operands,
                batch_rank=len(batch),
                shared=signature.shared,
                **attributes,
            )

        function = differentiable(run, len(signature.results), self.rules, attributes)

        # JAX differentiates the broadcast, so handlers and rules see one batch.
        def whole(*operands: jax.Array) -> Any:
            batch, sizes = signature.fit([each.shape for each in operands], attributes)
            shapes = [term.shape(batch, sizes) for term in signature.operands]
            stretched = [
                each if each.shape == shape else jnp.broadcast_to(each, shape)
                for each, shape in zip(operands, shapes, strict=True)
            ]
            return one_or_all(function(*vary_alike(stretched))[: len(signature.results)])

        whole.__name__ = self.__name__
        return jax.jit(whole)

    def __call__(self, *operands: Any, **attributes: Any) -> Any:
        keywords: list[Any] = []
        for key, value in sorted((self.defaults | attributes).items()):
            if isinstance(value, jax.Array):
                raise TypeError(
                    f"the attribute `{key}` of {self.__name__} must be a constant; "
                    "make it static under `jit`, or make it an operand"
                )
            plain = tuple(value) if isinstance(value, list | np.ndarray) else value
            keywords.append((key, type(plain), plain))
        return self.compiled(tuple(keywords))(*self.signature.check_types(operands)[0])
