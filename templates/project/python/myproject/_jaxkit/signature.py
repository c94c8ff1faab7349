"""The shapes and types of an operation, written as in `"... n, n -> ... n"`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .formula import Formula, NotDivisibleError

TERM = re.compile(r"(\.\.\.)?([^:.]*)(?::\s*(\w+))?")
Shape = tuple[Any, ...]


def split(text: str, separators: str) -> list[str]:
    """At these characters, outside parentheses."""
    parts, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if depth == 0 and character in separators:
            parts.append("")
        else:
            parts[-1] += character
    return parts


def conditions(text: str) -> list[Formula]:
    return [Formula(each, is_condition=True) for each in split(text, ",") if each.strip()]


def operand(value: jax.typing.ArrayLike, name: str, *dtypes: str, rank: int = 0) -> jax.Array:
    """The value as an array of one of these types, with at least `rank` dimensions."""
    array = jnp.asarray(value)
    if str(array.dtype) not in dtypes:
        raise TypeError(f"{name} must be {' or '.join(dtypes)}, not {array.dtype}")
    if array.ndim < rank:
        raise ValueError(f"{name} must have at least {rank} dimensions, not {array.ndim}")
    return array


@dataclass(frozen=True)
class Term:
    """One operand or result. Without a type of its own, it has the operation's."""

    has_batch: bool
    dimensions: tuple[Formula, ...]
    dtype: str | None

    @classmethod
    def parse(cls, text: str) -> "Term":
        match = TERM.fullmatch(text.strip())
        if not match:
            raise ValueError(f"cannot read `{text.strip()}`; write it like `... m n: float32`")
        words = split(re.sub(r"\s*([-+*/%])\s*", r"\1", match[2]), " \t\n")
        return cls(bool(match[1]), tuple(Formula(word) for word in words if word), match[3])

    def shape(self, batch: Shape, sizes: Mapping[str, Any]) -> Shape:
        return (*(batch if self.has_batch else ()), *(each(sizes) for each in self.dimensions))


class Signature:
    """Reads `operands -> results | residuals where conditions`. The last two may be left out."""

    def __init__(self, name: str, text: str, dtypes: Sequence[str]) -> None:
        self.name, self.text, self.dtypes = name, text, dtypes
        terms, *rest = re.split(r"\swhere\s", text, maxsplit=1)
        before, arrow, after = terms.partition("->")
        if not arrow:
            raise ValueError(f"the signature of {name}, `{text}`, needs a `->` before its results")
        shown, bar, hidden = after.partition("|")
        try:
            self.operands, self.results, self.residuals = (
                [Term.parse(term) for term in split(side, ",")] if is_there else []
                for side, is_there in ((before, True), (shown, True), (hidden, bool(bar)))
            )
            self.conditions = conditions("".join(rest))
        except ValueError as error:
            raise ValueError(f"in the signature of {name}, {error}") from None
        self.outputs = self.results + self.residuals
        has_batch = any(term.has_batch for term in self.operands)
        if any(term.has_batch != has_batch for term in self.outputs):
            raise ValueError(
                f"in the signature of {name}, `{text}`, every result needs `...` if an operand "
                "has it, else none"
            )
        self.shared = tuple(i for i, term in enumerate(self.operands) if not term.has_batch)
        self.dimensions = [d for term in self.operands + self.outputs for d in term.dimensions]

    def check_types(self, values: Sequence[Any]) -> tuple[list[jax.Array], str]:
        """The operands as arrays, and the type that they choose."""
        if len(values) != len(self.operands):
            raise TypeError(f"{self.name} takes {len(self.operands)} operands, not {len(values)}")
        arrays, allowed = [], list(self.dtypes)
        for index, (value, term) in enumerate(zip(values, self.operands, strict=True)):
            types = [term.dtype] if term.dtype else allowed
            arrays.append(operand(value, f"operand {index} of {self.name}", *types))
            allowed = allowed if term.dtype else [str(arrays[-1].dtype)]
        return arrays, allowed[0]

    def known_sizes(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        """The attributes that have a value. Those that are dimensions must be fit for one."""
        sizes = {key: value for key, value in attributes.items() if value is not None}
        for name in sizes.keys() & {name for each in self.dimensions for name in each.names}:
            value = sizes[name]
            if isinstance(value, bool) or not isinstance(value, int | np.integer):
                raise TypeError(
                    f"the attribute `{name}` of {self.name} must be an integer, not {value!r}"
                )
            sizes[name] = int(value)
        return sizes

    def fit(
        self, shapes: Sequence[Shape], attributes: Mapping[str, Any]
    ) -> tuple[Shape, dict[str, Any]]:
        """The batch that the operands' batches broadcast to, and the size of each name."""
        sizes = self.known_sizes(attributes)

        def misfit(reason: object) -> ValueError:
            listed = ", ".join(map(str, shapes))
            return ValueError(
                f"{self.name} takes `{self.text}`, which does not fit {listed}: {reason}"
            )

        def explain(formula: Formula) -> str:
            return " and ".join(
                f"{'the attribute ' * (name in attributes)}`{name}` is {sizes[name]}"
                for name in dict.fromkeys(formula.names)
            )

        batches: list[Shape] = []
        given: list[tuple[Formula, Any]] = []
        for index, (shape, term) in enumerate(zip(shapes, self.operands, strict=True)):
            lead = len(shape) - len(term.dimensions)
            if lead < 0 or (lead > 0 and not term.has_batch):
                raise misfit(f"operand {index} needs {len(term.dimensions)} dimensions")
            batches.append(shape[:lead])
            given += zip(term.dimensions, shape[lead:], strict=True)
        try:
            batch = jnp.broadcast_shapes(*batches)
        except (TypeError, ValueError):
            raise misfit("the batches do not broadcast") from None
        try:
            # One name may tell another, and a plain one tells best.
            for formula, size in sorted(given, key=lambda pair: len(pair[0].text)) * len(given):
                sizes |= formula.solve(size, sizes)
            for formula in self.dimensions + self.conditions:
                for name in set(formula.names) - sizes.keys():
                    raise TypeError(
                        f"{self.name} needs the attribute `{name}`, since no operand of "
                        f"`{self.text}` tells it; pass {name}=..."
                    )
            for formula, size in given:
                if formula(sizes) != size:
                    reason = explain(formula) or "the signature says so"
                    raise misfit(f"{size} should be {formula(sizes)}, since {reason}")
            for formula in self.conditions:
                if not formula(sizes):
                    raise ValueError(f"{self.name} needs `{formula.text}`, but {explain(formula)}")
            for formula in self.dimensions:
                if formula(sizes) < 0:
                    raise misfit(f"`{formula.text}` is negative, since {explain(formula)}")
        except NotDivisibleError as error:
            raise misfit(f"in `{formula.text}`, {error}") from None
        return batch, sizes
