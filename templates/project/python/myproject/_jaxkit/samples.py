"""Random operands that fit an operation's signature, for `check_operation`."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from .formula import Formula, NotDivisibleError
from .signature import Shape, Signature

# A batch, and the size of every named dimension or of each.
Sizes = tuple[tuple[int, ...], int | Mapping[str, int]]
Maker = Callable[[np.random.Generator, Shape], Any]

# Plain, odd, long and empty ones.
SHAPES: Sequence[Sizes] = [((), 8), ((3,), 131), ((2, 3), 1), ((5,), 4200), ((0,), 4), ((2,), 0)]
MOST_ELEMENTS = 1 << 20


def random_array(random: np.random.Generator, shape: Shape, dtype: Any) -> Any:
    if jnp.issubdtype(dtype, jnp.complexfloating):
        return random.standard_normal(shape) + 1j * random.standard_normal(shape)
    if jnp.issubdtype(dtype, jnp.floating):
        return random.standard_normal(shape)
    # An integer is small enough to index a row like its own, and to fit any type.
    return random.integers(
        2 if dtype == np.bool_ else np.clip(shape[-1:] or 1, 1, 128).item(), size=shape
    )


class Sampler:
    def __init__(
        self, signature: Signature, attributes: Mapping[str, Any], where: Sequence[Formula]
    ) -> None:
        self.signature, self.where = signature, where
        self.known = signature.known_sizes(attributes)
        used = (name for t in signature.operands for d in t.dimensions for name in d.names)
        self.free = [name for name in dict.fromkeys(used) if name not in self.known]
        for formula in (*signature.dimensions, *signature.conditions, *where):
            for name in set(formula.names) - {*self.free, *self.known}:
                raise TypeError(
                    f"{signature.name} needs the attribute `{name}` for `{formula.text}`; "
                    f"pass {name}=... to check_operation"
                )

    def shapes(self, batch: Shape, sizes: Mapping[str, int]) -> list[Shape]:
        return [term.shape(batch, {**self.known, **sizes}) for term in self.signature.operands]

    def allows(self, sizes: Mapping[str, int]) -> bool:
        every = {**self.known, **sizes}
        try:
            return all(each(every) >= 0 for each in self.signature.dimensions) and all(
                each(every) for each in (*self.signature.conditions, *self.where)
            )
        except NotDivisibleError:
            return False

    def nearby(self, sizes: Mapping[str, int]) -> Iterator[dict[str, int]]:
        """These sizes, and then larger ones: first for one name, then for two or for all."""
        yield dict(sizes)
        for count in sorted({1, 2, len(self.free)}):
            for step, names in itertools.product(
                range(1, 1025), itertools.combinations(self.free, count)
            ):
                yield {name: size + step * (name in names) for name, size in sizes.items()}

    def fitting(self, batch: Shape, size: int | Mapping[str, int], may_shrink: bool) -> Any:
        """The operands' shapes at the nearest sizes that the conditions allow, or None."""
        if not isinstance(size, Mapping):
            if not any(term.dimensions for term in self.signature.operands):
                batch = (*batch, size)
            size = dict.fromkeys(self.free, size)
        if set(size) != set(self.free):
            raise ValueError(f"{self.signature.name} needs sizes for {self.free}, not {list(size)}")
        sizes = next(filter(self.allows, self.nearby(size)), None)
        if sizes is None:
            return None
        shapes = self.shapes(batch, sizes)
        if may_shrink and max(map(math.prod, shapes)) > MOST_ELEMENTS:
            small = {name: 3 + i for i, name in enumerate(self.free[:-1])}
            return self.fitting(batch, sizes | small, may_shrink=False)
        return shapes

    def cases(
        self, sizes: Sequence[Sizes], dtype: str, makers: Mapping[int, Maker]
    ) -> Iterator[list[Any]]:
        random = np.random.default_rng(0)
        for batch, size in sizes:
            shapes = self.fitting(batch, size, may_shrink=sizes is SHAPES)
            operands = []
            for index, shape in enumerate(shapes or ()):
                own = jnp.dtype(self.signature.operands[index].dtype or dtype)
                make = makers.get(index)
                values = make(random, shape) if make else random_array(random, shape, own)
                operands.append(jnp.asarray(np.asarray(values).astype(own)))
            if operands:
                yield operands
