"""Gives an operation every mode of derivative that its gradient and tangent rules allow.

Each rule is the transpose of the other, so a missing one is made from the one that there is.
Higher derivatives differentiate a rule. They prefer the tangent rule, which is usually plain JAX,
so that a gradient may call a kernel that has no rules of its own.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from . import linear
from .batched_call import axes_of, untyped_jax, vary_alike
from .ruled_call import Arrays, ruled_call


class NoDerivativeError(NotImplementedError):
    """The operation's rules do not reach this mode of derivative."""


def floats(arrays: Arrays) -> list[int]:
    """The places of those that have derivatives."""
    return [i for i, each in enumerate(arrays) if jnp.issubdtype(each.dtype, jnp.inexact)]


def one_or_all(arrays: Arrays) -> Any:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


class Rule:
    """A user's function of the operands and their tangents, or of the results' cotangents."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name, self.function = name, function
        self.parameters = inspect.signature(function)
        self.wants = {
            each.name
            for each in self.parameters.parameters.values()
            if each.kind == each.KEYWORD_ONLY and each.name in ("results", "residuals")
        }

    def __call__(
        self, operands: Arrays, vectors: Arrays, keywords: Mapping[str, Any], types: Arrays
    ) -> dict[int, Any]:
        """What the rule gives for each float of `types`. It may leave out the integers."""
        for given in (vectors, [vectors[i] for i in floats(vectors)]):
            try:
                self.parameters.bind(*operands, *given, **keywords)
                break
            except TypeError as error:
                problem = error
        else:
            raise TypeError(
                f"{self.name} must take {len(operands)} operands, {len(given)} more arrays and the "
                f"keywords {sorted(keywords)}: {problem}"
            )
        returned = self.function(*operands, *given, **keywords)
        values = list(returned) if isinstance(returned, tuple | list) else [returned]
        places = floats(types)
        if len(values) == len(types):
            values = [values[i] for i in places]
        if len(values) != len(places):
            raise TypeError(f"{self.name} must return {len(places)} arrays, not {len(values)}")
        return {
            i: self.conform(v, i, types[i], operands) for i, v in zip(places, values, strict=True)
        }

    def conform(self, value: Any, place: int, wanted: Any, operands: Arrays) -> Any:
        if value is None:
            return linear.zeros(wanted)
        if jnp.shape(value) != wanted.shape:
            raise TypeError(
                f"array {place} of {self.name} must have the shape {wanted.shape}, "
                f"but has {jnp.shape(value)}"
            )
        value = vary_alike([jnp.asarray(value).astype(wanted.dtype), *operands])[0]
        own = jax.typeof(value).sharding
        if axes_of(own, value.ndim) == axes_of(wanted.sharding, value.ndim):
            return value
        mesh = own.mesh if any(own.spec) else wanted.sharding.mesh
        return untyped_jax.sharding.reshard(
            value, jax.sharding.NamedSharding(mesh, wanted.sharding.spec)
        )


@dataclass(frozen=True)
class Rules:
    name: str
    gradient: Rule | None = None
    tangent: Rule | None = None

    @property
    def wants(self) -> set[str]:
        return {name for rule in (self.gradient, self.tangent) if rule for name in rule.wants}

    @contextmanager
    def deriving(self, mode: str, cure: str) -> Iterator[None]:
        """JAX's complaints about transforming a rule name neither the operation nor a cure."""
        try:
            yield
        except (NotImplementedError, TypeError, ValueError) as error:
            raise NoDerivativeError(
                f"{self.name} has no {mode}, since JAX cannot make it from the rule that there is. "
                f"Give it a rule with @{self.name}.{cure}. The cause: {error}"
            ) from error


@dataclass(frozen=True)
class Derivative:
    """That of one call, from the operands that move to its floating results."""

    rules: Rules
    function: Callable[..., Arrays]  # Gives the results and then the residuals.
    attributes: Mapping[str, Any]
    operand_types: Arrays
    result_types: Arrays
    moving: Sequence[int]

    def keep(self, outputs: Arrays) -> list[Any]:
        """Those that a rule asks for. The others need not live until the backward pass."""
        count, wants = len(self.result_types), self.rules.wants
        return [
            each
            for i, each in enumerate(outputs)
            if ("results" if i < count else "residuals") in wants
        ]

    def run(self, rule: Rule, point: Arrays, vectors: Arrays, types: Arrays) -> dict[int, Any]:
        operands, kept = point[: len(self.operand_types)], point[len(self.operand_types) :]
        count = len(self.result_types) * ("results" in self.rules.wants)
        extras = {"results": one_or_all(kept[:count]), "residuals": one_or_all(kept[count:])}
        keywords = {name: extras[name] for name in rule.wants} | dict(self.attributes)
        return rule(operands, vectors, keywords, types)

    def by_tangent(self, rule: Rule, point: Arrays, tangents: Arrays) -> list[Any]:
        every = filled(self.operand_types, self.moving, tangents)
        return list(self.run(rule, point, every, self.result_types).values())

    def by_gradient(self, rule: Rule, point: Arrays, cotangents: Arrays) -> list[Any]:
        every = filled(self.result_types, floats(self.result_types), cotangents)
        found = self.run(rule, point, every, self.operand_types)
        return [found[i] for i in self.moving]

    def forward(self, rule: Rule, point: Arrays, tangents: Arrays) -> Arrays:
        if rule is self.rules.tangent:
            return self.by_tangent(rule, point, tangents)
        origin = [linear.zeros(self.result_types[i]) for i in floats(self.result_types)]
        with self.rules.deriving("forward mode", "tangent"):
            pull = jax.vjp(partial(self.by_gradient, rule, point), origin)[1]
            return list(pull(list(tangents))[0])

    def reverse(self, rule: Rule, point: Arrays, cotangents: Arrays) -> Arrays:
        if rule is self.rules.gradient:
            return self.by_gradient(rule, point, cotangents)
        origin = [linear.zeros(self.operand_types[i]) for i in self.moving]
        push = partial(self.by_tangent, rule, point)
        with self.rules.deriving("gradient", "gradient"):
            # Without a gradient, `vjp` of a rule that calls its own operation would come back here.
            if self.rules.gradient is None:
                return list(jax.linear_transpose(push, origin)(list(cotangents))[0])
            return list(jax.vjp(push, origin)[1](list(cotangents))[0])

    def side(self, mode: Callable[[Rule, Arrays, Arrays], Arrays], own: Rule | None) -> linear.Side:
        name = self.rules.name
        present = [rule for rule in (self.rules.tangent, self.rules.gradient) if rule]

        def choose(rules: Sequence[Rule]) -> Rule:
            if not present:
                raise NoDerivativeError(
                    f"{name} has no gradient; give it one with @{name}.gradient"
                )
            if not rules:
                raise NoDerivativeError(
                    f"{name} has no second derivative, since its residuals have no first. "
                    f"Give it a rule that does without them, with @{name}.tangent"
                )
            return rules[0]

        def quick(point: Arrays, vectors: Arrays) -> Arrays:
            return mode(own or choose(present), point, vectors)

        def smooth(point: Arrays, vectors: Arrays) -> Arrays:
            rule = choose([each for each in present if "residuals" not in each.wants])
            operands = point[: len(self.operand_types)]
            with self.rules.deriving("second derivative", "tangent"):
                return mode(rule, [*operands, *self.keep(self.function(*operands))], vectors)

        return linear.Side(f"{name}_{mode.__name__}", quick, smooth)

    def push(self, operands: Arrays, outputs: Arrays, tangents: Arrays) -> dict[int, Any]:
        places = floats(self.result_types)
        found = linear.apply(
            [*operands, *self.keep(outputs)],
            tangents,
            self.side(self.forward, self.rules.tangent),
            self.side(self.reverse, self.rules.gradient),
            [self.result_types[i] for i in places],
        )
        return dict(zip(places, found, strict=True))


def filled(types: Arrays, places: Sequence[int], values: Arrays) -> list[Any]:
    """A tangent for each type: the values at their places, and zeros elsewhere."""
    given = dict(zip(places, values, strict=True))
    return [
        given[i] if i in given else linear.zeros(t.to_tangent_aval()) for i, t in enumerate(types)
    ]


def differentiable(
    run: Callable[..., Arrays], results: int, rules: Rules, attributes: Mapping[str, Any]
) -> Callable[..., Arrays]:
    """`run` gives that many results, and then residuals, which only the rules may see."""

    def function(*operands: Any) -> list[Any]:
        return ruled_call(run, jvp, operands)

    def jvp(operands: Arrays, tangents: Mapping[int, Any]) -> tuple[list[Any], dict[int, Any]]:
        outputs = function(*operands)
        moving = [i for i in floats(operands) if i in tangents]
        if not moving or not floats(outputs[:results]):
            return outputs, {}
        types = [[jax.typeof(each) for each in side] for side in (operands, outputs[:results])]
        derivative = Derivative(rules, function, attributes, types[0], types[1], moving)
        return outputs, derivative.push(operands, outputs, [tangents[i] for i in moving])

    return function
