"""Makes a StableHLO program smaller, for as long as a test says that it still fails.

Each round tries, in turn: to end the program at an earlier value; to shorten a dimension; to drop
an operation, or to make its result a constant or an input; and to make an input plain numbers. A
change that does not verify is passed over, so none needs to know any operation's rules.
"""

from __future__ import annotations

import contextlib
import importlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from replay import Case

ir: Any = importlib.import_module("jaxlib.mlir.ir")
passmanager: Any = importlib.import_module("jaxlib.mlir.passmanager")
lowering: Any = importlib.import_module("jax._src.interpreters.mlir")

# Of the places in a long program, each round tries this many, evenly spread.
MOST_PLACES = 24

# The results of a program, from a build that gets them right; None if there is none.
Evaluate = Callable[[Case], "list[Any] | None"]


def operations_below(parent: Any) -> Iterator[Any]:
    for region in parent.regions:
        for block in region.blocks:
            for view in block.operations:
                yield from operations_below(view.operation)
                yield view.operation


def remove_unused(parent: Any) -> None:
    for region in parent.regions:
        for block in region.blocks:
            for operation in reversed([view.operation for view in block.operations]):
                results = list(operation.results)
                if results and not any(list(result.uses) for result in results):
                    operation.erase()
                else:
                    remove_unused(operation)


class Program:
    """A case's operations, to be changed once."""

    def __init__(self, case: Case) -> None:
        self.inputs = list(case.inputs)
        self.read(case.text)

    def read(self, text: str) -> None:
        self.module = ir.Module.parse(text)
        self.main = ir.SymbolTable(self.module.operation)["main"]
        self.block = self.main.regions[0].blocks[0]
        *self.operations, self.end = [view.operation for view in self.block.operations]

    def values(self) -> list[Any]:
        return [result for operation in self.operations for result in operation.results]

    def values_of(self, function: int) -> list[Any]:
        """Those inside its loops too. An earlier change may have removed the function."""
        views = list(self.module.body.operations)[function : function + 1]
        return [v for view in views for each in operations_below(view) for v in each.results]

    def end_at(self, at: int) -> None:
        with ir.InsertionPoint(self.end):
            ir.Operation.create("func.return", operands=[self.values()[at]])
        self.end.erase()

    def bypass(self, function: int, at: int) -> None:
        value = self.values_of(function)[at]
        value.replace_all_uses_with(next(v for v in value.owner.operands if v.type == value.type))

    def make_constant(self, function: int, at: int) -> None:
        value = self.values_of(function)[at]
        element = str(ir.RankedTensorType(value.type).element_type)
        one = "true" if element == "i1" else "1.0" if "f" in element else "1"
        attributes = {"value": ir.Attribute.parse(f"dense<{one}> : {value.type}")}
        with ir.InsertionPoint(value.owner):
            made = ir.Operation.create("stablehlo.constant", [value.type], attributes=attributes)
        value.replace_all_uses_with(made.results[0])

    def make_input(self, at: int, array: Any) -> None:
        value = self.values()[at]
        value.replace_all_uses_with(self.block.add_argument(value.type, ir.Location.unknown()))
        self.inputs.append(array)

    def inline(self) -> None:
        passmanager.PassManager.parse("builtin.module(inline)").run(self.module.operation)
        # In older releases, a pass leaves no handle of an operation valid.
        self.read(self.module.operation.get_asm(enable_debug_info=False))

    def finish(self) -> Case:
        """Without whatever is no longer used."""
        remove_unused(self.module.operation)
        end = list(self.block.operations)[-1].operation
        for at in reversed(range(len(self.inputs))):
            if not list(self.block.arguments[at].uses):
                self.block.erase_argument(at)
                del self.inputs[at]
        types = [[value.type for value in side] for side in (self.block.arguments, end.operands)]
        self.main.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(*types))
        for name in ("arg_attrs", "res_attrs"):
            if name in self.main.attributes:
                del self.main.attributes[name]
        passmanager.PassManager.parse("builtin.module(symbol-dce)").run(self.module.operation)
        return Case(self.module.operation.get_asm(enable_debug_info=False), self.inputs)


def changed(case: Case, change: Callable[..., None], *arguments: Any) -> Case | None:
    try:
        program = Program(case)
        change(program, *arguments)
        return program.finish()
    except Exception:
        return None


def shortened(case: Case, length: int, shorter: int) -> Case | None:
    """Every such number changes, since bounds and limits repeat a dimension's length."""
    text = re.sub(rf"(?<![0-9a-wy-zA-Z_.%#]){length}(?![0-9.])", str(shorter), case.text)
    cut = [a[tuple(slice(shorter if n == length else n) for n in a.shape)] for a in case.inputs]
    return changed(Case(text, [np.array(array) for array in cut]), lambda _: None)


def count_operations(text: str) -> int:
    return len(re.findall(r"^\s*%\S+ = ", text, re.M))


def spread(count: int) -> list[int]:
    return sorted({at * count // MOST_PLACES for at in range(MOST_PLACES)} if count else [])


def plain_arrays(array: Any) -> list[Any]:
    counting = (np.arange(array.size) % 100).reshape(array.shape)
    return [np.ones_like(array), counting.astype(array.dtype)]


def is_plain(array: Any) -> bool:
    return any(array.tobytes() == plain.tobytes() for plain in plain_arrays(array))


def dimensions(text: str) -> list[int]:
    shapes = "".join(re.findall(r"tensor<((?:\d+x)+)", text))
    return [int(length) for length in shapes.split("x")[:-1]]


def size(case: Case) -> tuple[int, ...]:
    own_data = sum(not is_plain(array) for array in case.inputs)
    operations = count_operations(case.text)
    return (
        operations - case.text.count(".constant "),
        operations,
        sum(dimensions(case.text)),
        own_data,
    )


class Shrinker:
    """`fails` and `evaluate` raise TimeoutError when there is no time for more."""

    def __init__(self, case: Case, fails: Callable[[Case], bool], evaluate: Evaluate) -> None:
        self.case, self.fails, self.evaluate = case, fails, evaluate
        self.tried: set[tuple[str, bytes]] = set()

    def take(self, other: Case | None) -> bool:
        if other is None or size(other) >= size(self.case):
            return False
        key = (other.text, b"".join(array.tobytes()[:256] for array in other.inputs))
        if key in self.tried:
            return False
        self.tried.add(key)
        if is_better := self.fails(other):
            self.case = other
        return is_better

    def end_earlier(self) -> None:
        places = spread(len(Program(self.case).values()))
        any(self.take(changed(self.case, Program.end_at, at)) for at in places)

    def shorten(self) -> None:
        for length in sorted(set(dimensions(self.case.text)) - {0, 1, 2}, reverse=True):
            lengths = sorted({2, max(2, length // 16), max(2, length // 4), max(2, length // 2)})
            any(self.take(shortened(self.case, length, shorter)) for shorter in lengths)

    def drop_operations(self) -> None:
        """Callers before callees, and from the end, since all that fed a value goes with it."""
        for function in range(self.case.text.count("func.func ")):
            at = len(Program(self.case).values_of(function))
            while (at := min(at, len(Program(self.case).values_of(function))) - 1) >= 0:
                changes = (Program.make_constant, Program.bypass)
                any(self.take(changed(self.case, change, function, at)) for change in changes)

    def start_later(self) -> None:
        for at in reversed(spread(len(Program(self.case).values()))):
            head = changed(self.case, Program.end_at, at)
            # A constant is better left in the text.
            is_computed = head and (head.inputs or count_operations(head.text) > 2)
            if head and is_computed and (values := self.evaluate(head)):
                self.take(changed(self.case, Program.make_input, at, values[0]))

    def make_up_inputs(self) -> None:
        for at, array in enumerate(self.case.inputs):
            before, after = self.case.inputs[:at], self.case.inputs[at + 1 :]
            any(self.take(Case(self.case.text, [*before, a, *after])) for a in plain_arrays(array))

    def run(self) -> Case:
        with lowering.make_ir_context(), ir.Location.unknown(), contextlib.suppress(TimeoutError):
            if (inlined := changed(self.case, Program.inline)) and self.fails(inlined):
                self.case = inlined
            before = None
            while before is not self.case:
                before = self.case
                self.end_earlier()
                self.shorten()
                self.make_up_inputs()
                self.drop_operations()
                self.start_later()
        return self.case
