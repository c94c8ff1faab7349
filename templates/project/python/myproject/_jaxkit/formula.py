"""Integer arithmetic on named sizes, as in `d/2`, and conditions on them, as in `k <= n`."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any


class NotDivisibleError(ValueError):
    pass


def divide(a: Any, b: Any) -> Any:
    if b == 0 or a % b != 0:
        raise NotDivisibleError(f"{a} is not a multiple of {b}")
    return a // b


OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: divide,
    ast.FloorDiv: lambda a, b: a // b if b != 0 else divide(a, b),
    ast.Mod: lambda a, b: a % b if b != 0 else divide(a, b),
}
COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.GtE: operator.ge,
    ast.Gt: operator.gt,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {"min": min, "max": max}


def is_arithmetic(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(left, op, right):
            return type(op) in OPERATORS and is_arithmetic(left) and is_arithmetic(right)
        case ast.Call(ast.Name(name), [_, _, *_] as arguments, []):
            return name in FUNCTIONS and all(map(is_arithmetic, arguments))
        case ast.Constant(value):
            return type(value) in (int, float)
    return isinstance(node, ast.Name)


def is_comparison(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.Compare)
        and all(type(each) in COMPARISONS for each in node.ops)
        and all(map(is_arithmetic, [node.left, *node.comparators]))
    )


def names_in(node: ast.AST) -> list[str]:
    """With repeats. Each is parsed with a `_` before it, so that it may be a keyword of Python."""
    return [n.id[1:] for n in ast.walk(node) if isinstance(n, ast.Name) and n.id not in FUNCTIONS]


def value_of(node: ast.AST, sizes: Mapping[str, Any]) -> Any:
    match node:
        case ast.BinOp(left, op, right):
            return OPERATORS[type(op)](value_of(left, sizes), value_of(right, sizes))
        case ast.Call(ast.Name(name), arguments):
            return FUNCTIONS[name](value_of(each, sizes) for each in arguments)
        case ast.Compare(left, ops, others):
            values = [value_of(each, sizes) for each in (left, *others)]
            return all(COMPARISONS[type(op)](*values[i : i + 2]) for i, op in enumerate(ops))
        case ast.Name(name):
            return sizes[name[1:]]
    return ast.literal_eval(node)


class Formula:
    def __init__(self, text: str, is_condition: bool = False) -> None:
        self.text = text.strip()
        try:
            marked = re.sub(r"(?<![\w.])(?!m(?:in|ax)\()(?=[^\W\d])", "_", self.text)
            self.tree: ast.AST = ast.parse(marked, mode="eval").body
        except SyntaxError:
            self.tree = ast.Pass()
        if not (is_comparison if is_condition else is_arithmetic)(self.tree):
            example = "a condition such as `k <= n`" if is_condition else "a size such as `d/2`"
            raise ValueError(f"cannot read `{self.text}`; write {example}")
        self.names = names_in(self.tree)

    def __call__(self, sizes: Mapping[str, Any]) -> Any:
        return value_of(self.tree, sizes)

    def solve(self, value: Any, sizes: Mapping[str, Any]) -> dict[str, Any]:
        """The size of its one unknown name that gives `value`, if undoing its steps tells that."""
        if sum(name not in sizes for name in self.names) != 1:
            return {}
        node = self.tree
        while isinstance(node, ast.BinOp):
            is_left = any(name not in sizes for name in names_in(node.left))
            known = value_of(node.right if is_left else node.left, sizes)
            match node.op:
                case ast.Add():
                    value = value - known
                case ast.Sub():
                    value = value + known if is_left else known - value
                case ast.Mult() if known != 0:
                    value = divide(value, known)
                case ast.Div() if is_left:
                    value = value * known
                case _:
                    return {}
            node = node.left if is_left else node.right
        return {node.id[1:]: value} if isinstance(node, ast.Name) else {}
