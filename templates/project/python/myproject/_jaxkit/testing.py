"""Checks an operation against a reference that is written with `jax.numpy`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .derivatives import NoDerivativeError, floats
from .library import Operation
from .samples import SHAPES, Maker, Sampler, Sizes
from .signature import conditions

Function = Callable[..., Any]
Way = Callable[[Function], Function]


def assert_close(actual: Any, expected: Any, what: str, slack: int = 1) -> None:
    """Floats may differ by `slack` times a few roundings of the largest. Integers are equal."""
    ours, theirs = jax.tree.leaves(actual), jax.tree.leaves(expected)
    assert len(ours) == len(theirs), f"{what}: there are {len(ours)} results, not {len(theirs)}"
    for index, (got, wanted) in enumerate(zip(ours, theirs, strict=True)):
        which = f"{what}, array {index}"
        assert got.shape == wanted.shape, f"{which}: the shape is {got.shape}, not {wanted.shape}"
        if not floats([got]):
            np.testing.assert_array_equal(got, wanted, err_msg=which)
            continue
        tolerance = slack * max(2 * float(jnp.finfo(got.dtype).eps), 1e-5)  # type: ignore[no-untyped-call]
        wide = np.complex128 if jnp.iscomplexobj(got) else np.float64
        values, exact = (np.asarray(each).astype(wide) for each in (got, wanted))
        floor = tolerance * np.max(np.abs(exact), initial=1, where=np.isfinite(exact))
        np.testing.assert_allclose(values, exact, rtol=tolerance, atol=floor, err_msg=which)


def weights(arrays: Sequence[Any]) -> list[Any]:
    """Uneven, unlike each other, and exact in every type."""
    return [
        ((jnp.arange(a.size).reshape(a.shape) + i) % 7 / 4 - 0.5).astype(a.dtype)
        for i, a in enumerate(arrays)
    ]


def between_floats(function: Function, operands: Sequence[Any]) -> tuple[Function, list[Any]]:
    """The function from its floating operands to its floating results, and those operands."""
    places = floats(operands)

    def part(moving: Sequence[Any]) -> list[Any]:
        given = dict(zip(places, moving, strict=True))
        results = jax.tree.leaves(function(*(given.get(*each) for each in enumerate(operands))))
        return [results[i] for i in floats(results)]

    return part, [operands[i] for i in places]


def forward(function: Function) -> Function:
    def derivative(*operands: Any) -> Any:
        part, moving = between_floats(function, operands)
        return jax.jvp(part, [moving], [weights(moving)])[1]

    return derivative


def reverse(function: Function) -> Function:
    def derivative(*operands: Any) -> Any:
        results, pull_back = jax.vjp(*between_floats(function, operands))
        return pull_back(weights(results))[0]

    return derivative


def mapped(shared: Sequence[int], function: Function) -> Function:
    def pairs(*operands: Any) -> Any:
        # Other integers might not be valid.
        both = [
            x if i in shared else jnp.stack([x, x / 2 if floats([x]) else x])
            for i, x in enumerate(operands)
        ]
        return jax.vmap(function, [None if i in shared else 0 for i in range(len(both))])(*both)

    return pairs


FIRST_ORDER: dict[str, Way] = {"reverse": reverse, "forward": forward}
SECOND_ORDER: dict[str, Way] = {
    "forward over reverse": lambda f: forward(reverse(f)),
    "reverse over reverse": lambda f: reverse(reverse(f)),
    "reverse over forward": lambda f: reverse(forward(f)),
    "forward over forward": lambda f: forward(forward(f)),
}
MODES = [*FIRST_ORDER, *SECOND_ORDER]


@contextmanager
def noting(note: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(note)
        raise


def modes_of(operation: Operation, function: Function, operands: Sequence[Any]) -> list[str]:
    """A mode that has a rule of its own is never left out, so a faulty rule fails the check."""
    if not floats(operands):
        return []
    own = {"reverse": operation.rules.gradient, "forward": operation.rules.tangent}
    found = []
    for name, way in (FIRST_ORDER | SECOND_ORDER).items() if any(own.values()) else ():
        try:
            if not own.get(name):
                jax.jit(way(function)).lower(*operands)
            found.append(name)
        except NoDerivativeError:
            pass
    return found


def check_operation(
    operation: Operation,
    reference: Function,
    shapes: Sequence[Sizes] = SHAPES,
    dtypes: Sequence[str] | None = None,
    *,
    operands: Sequence[Sequence[Any]] | None = None,
    make: Mapping[int, Maker] | None = None,
    where: str = "",
    **attributes: Any,
) -> list[str]:
    """Compares the two: plainly, under `jit` and `vmap`, and in each mode of derivative.

    Returns the modes that the operation has, of `MODES`. The reference gets the same attributes
    and the same values, with floats in at least 32 bits.

    The operands are random, for each of `dtypes` and `shapes`. A size grows until the signature
    and the conditions of `where` allow it. `make` maps an operand's number to a function of a
    NumPy generator and a shape, for one that may not be just anything. `operands` lists the
    operands of whole calls, to check in place of random ones.
    """
    signature, every = operation.signature, operation.defaults | attributes
    name = signature.name

    def ours(*arrays: Any) -> Any:
        return operation(*arrays, **attributes)

    def theirs(*arrays: Any) -> Any:
        wide = [
            a.astype(jnp.promote_types(a.dtype, "float32")) if floats([a]) else a for a in arrays
        ]
        return reference(*wide, **every)

    def compare(arrays: Sequence[Any], modes: Sequence[str]) -> None:
        ways: dict[str, Way] = {"jit": lambda f: f, "vmap": partial(mapped, ())}
        if 0 < len(signature.shared) < len(arrays):
            ways["vmap of the batch"] = partial(mapped, signature.shared)
        ways |= {mode: (FIRST_ORDER | SECOND_ORDER)[mode] for mode in modes}

        def in_each_way(function: Function) -> Any:
            return jax.jit(lambda *a: {key: way(function)(*a) for key, way in ways.items()})(
                *arrays
            )

        what = f"{name}({', '.join(describe(arrays, every))})"
        with noting(f"The reference, and not the kernel, failed for {what}."):
            expected = jax.block_until_ready(in_each_way(theirs))  # type: ignore[no-untyped-call]
        with noting(f"This was {what}. If that is not a valid call, pass `where` or `make`."):
            plain, actual = jax.block_until_ready((ours(*arrays), in_each_way(ours)))  # type: ignore[no-untyped-call]
        assert_close(plain, expected["jit"], what)
        for key in ways:
            assert_close(
                actual[key], expected[key], f"{what}, {key}", 4 if key in SECOND_ORDER else 1
            )

    if operands is None:
        sampler = Sampler(signature, every, conditions(where))
        groups = [list(sampler.cases(shapes, d, make or {})) for d in dtypes or signature.dtypes]
    else:
        groups = [[signature.check_types(each)[0]] for each in operands]
    if not groups or not all(groups):
        raise ValueError(
            f"nothing is left to check {name} with; pass `shapes` that fit `{signature.text}`"
            + f" and `{where}`" * bool(where)
        )
    checked: set[str] = set()
    for cases in groups:
        # Second derivatives take long to compile, so they get one case: of about 400 elements.
        middling = min(cases, key=lambda case: abs(np.log((case[0].size + 1e-9) / 400)))
        modes = modes_of(operation, ours, middling)
        for case in cases:
            compare(case, [mode for mode in modes if mode in FIRST_ORDER or case is middling])
        checked.update(modes)
    return [mode for mode in MODES if mode in checked]


def describe(arrays: Sequence[Any], attributes: Mapping[str, Any]) -> list[str]:
    types = [f"{each.dtype}{list(each.shape)}" for each in arrays]
    return types + [f"{key}={value!r}" for key, value in attributes.items()]
