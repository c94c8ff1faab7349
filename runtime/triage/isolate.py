"""Finds the module at fault among those that a bad run has recorded, and writes its reproducer.

A module is at fault if, alone and on its recorded inputs, it goes wrong in the bad build as the
command did, and not in a reference: the good build, or the bad one with a cure. If none does, the
two builds may have given XLA different modules, so their recorded results are compared instead.

It reads request.json in the current folder, and writes answer.json there after each stage.
"""

from __future__ import annotations

import json
import math
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from replay import TIMED_OUT, Case, Replayed, Replayer
from reproduce import distance, load_arrays, save_arrays
from shrink import Shrinker, count_operations, is_plain

MOST_CALLS = 300
# A time below this, or a ratio below that, may be noise.
LEAST_SECONDS, LEAST_RATIO = 0.002, 1.3


@dataclass
class Call:
    """One of a module's calls, or its compile if it was never called."""

    module: Path
    name: str
    number: int = 0
    seconds: float | None = None  # None if it did not return.
    count: int = 1  # How many calls it stands for.

    def arrays(self, which: str) -> list[Any] | None:
        path = self.module / f"call-{self.number}-{which}.npz"
        return load_arrays(path) if path.exists() else None

    def case(self) -> Case | None:
        text = (self.module / "module.mlir").read_text("utf-8")
        inputs = self.arrays("inputs") if self.number else ones_for(text)
        return None if inputs is None else Case(text, inputs)


def ones_for(text: str) -> list[Any]:
    signature = re.search(r"@main\(.*", text)
    arrays = []
    for shape, element in re.findall(
        r"%arg\d+: tensor<((?:\d+x)*)([^>]*)", signature[0] if signature else ""
    ):
        name = {"i1": "bool", "complex<f32": "complex64", "complex<f64": "complex128"}.get(element)
        name = name or re.sub(r"(\d)E", r"\1_e", element).lower().replace("f", "float", 1)
        name = re.sub(r"^(u?)i(?=\d)", r"\1int", name)
        arrays.append(np.ones([int(n) for n in shape.split("x")[:-1]], name))
    return arrays


def recorded_calls(trial: Path) -> list[Call]:
    calls: dict[tuple[str, int], Call] = {}
    names: dict[str, str] = {}
    for event in map(json.loads, (trial / "events.jsonl").read_text().splitlines()):
        module, number = event.get("module", ""), event.get("call", 0)
        if event["event"] in ("compile", "call"):
            name = names.setdefault(module, event.get("name", ""))
            calls.pop((module, 0), None)
            calls[module, number] = Call(trial / "modules" / module, name, number)
        elif event["event"] in ("compiled", "returned"):
            calls[module, number].seconds = event["seconds"]
        elif event["event"] == "exit":
            for module, count in event["calls"].items():
                calls.get((module, 1), Call(trial, "")).count = count
    return list(calls.values())


def gist(ended: Replayed) -> str:
    """An exception's first line, or a failed check, without numbers."""
    lines = ended.message.splitlines()
    if ended.status != 1:
        lines = [
            line.partition("] ")[2] for line in lines if re.match(r"F\d{4} |\S+ \S+: F ", line)
        ]
    return " ".join(re.findall(r"\b[A-Za-z_]+\b", lines[0] if lines else "")[:8])


def furthest(got: list[Any], expected: list[Any]) -> float:
    return max(map(distance, got, expected), default=0.0)


@dataclass
class Fault:
    kind: str  # "crash", "error", "timeout", "wrong", or the step that is slow.
    size: float  # A distance, or a ratio of times.
    weight: float  # The heaviest is the one to report.
    ending: tuple[int, str] = (0, "")

    def is_like(self, first: Fault) -> bool:
        """A much smaller error or slowdown may be another one."""
        same = (self.kind, self.ending) == (first.kind, first.ending)
        return same and self.size >= math.sqrt(first.size)


class Judge:
    def __init__(self, request: dict[str, Any]) -> None:
        self.bad = Replayer(**request["bad"])
        self.references = [Replayer(**reference) for reference in request["references"]]
        self.status, self.is_timed = request["status"], request["is_timed"]
        self.output = " ".join(re.findall(r"\b[A-Za-z_]+\b", request["output"]))
        self.limit, self.deadline = request["limit"], math.inf
        self.reference = self.references[0] if self.references else None
        self.values: dict[str, list[Any] | None] = {}

    def both(self, case: Case) -> tuple[Replayed, Replayed | None]:
        if time.monotonic() > self.deadline:
            raise TimeoutError
        repeats = 2 if self.is_timed else 1
        self.bad.start(case, self.limit * repeats, repeats)
        # Timed runs take turns.
        bad = self.bad.finish() if self.is_timed else None
        right = self.reference.run(case, self.limit * repeats, repeats) if self.reference else None
        return bad or self.bad.finish(), right

    def fault(self, case: Case, count: int = 1) -> Fault | None:
        bad, right = self.both(case)
        if right and right.status != 0:
            return None
        if bad.status == TIMED_OUT:
            return Fault("timeout", 1, math.inf) if self.status == -1 else None
        if bad.status != 0:
            kind = "error" if bad.status == 1 else "crash"
            agrees = gist(bad) in self.output and (bad.status == self.status or kind == "error")
            return Fault(kind, 1, math.inf, (bad.status, gist(bad))) if agrees else None
        if right is None or self.status > 128 or self.status == -1:
            return None
        if self.is_timed:
            extra = {step: bad.seconds[step] - right.seconds[step] for step in bad.seconds}
            step = "run" if extra["run"] * count > extra["compile"] else "compile"
            ratio = bad.seconds[step] / right.seconds[step]
            if ratio > LEAST_RATIO and extra[step] > LEAST_SECONDS * (1 if step == "run" else 100):
                return Fault(step, ratio, extra[step] * (count if step == "run" else 1))
            return None
        far = furthest(bad.results, right.results)
        return Fault("wrong", far, far) if far > 1 else None

    def evaluate(self, case: Case) -> list[Any] | None:
        if time.monotonic() > self.deadline:
            raise TimeoutError
        key = case.text + repr([hash(array.tobytes()) for array in case.inputs])
        if key not in self.values:
            self.values[key] = (self.reference or self.bad).run(case, self.limit).results or None
        return self.values[key]


def find_by_replay(judge: Judge, calls: list[Call]) -> tuple[Call, Case, Fault] | None:
    # What did not return comes first. One call of each module is enough for its time.
    calls = sorted(calls, key=lambda call: call.seconds is not None)
    calls = [call for call in calls if not judge.is_timed or call.number < 2][:MOST_CALLS]
    for judge.reference in judge.references or [None]:  # type: ignore[list-item]  # noqa: B020
        found = []
        for call in calls:
            if (case := call.case()) and (fault := judge.fault(case, call.count)):
                found.append((call, case, fault))
                if fault.weight == math.inf:
                    break
        for call, case, fault in sorted(found, key=lambda each: -each[2].weight):
            if (again := judge.fault(case, call.count)) and again.is_like(fault):
                return call, case, fault
    return None


def twins(bad: list[Call], good: list[Call]) -> Iterator[tuple[Call, Call]]:
    """Calls of modules of one name, on the same inputs."""
    left = list(good)
    for call in bad:
        inputs = call.arrays("inputs")
        for other in left if inputs is not None else []:
            theirs = (
                other.arrays("inputs") if other.name.rstrip("_") == call.name.rstrip("_") else None
            )
            if (
                theirs is not None
                and len(theirs) == len(inputs or [])
                and furthest(inputs or [], theirs) <= 1
            ):
                left.remove(other)
                yield call, other
                break


def find_by_records(bad: list[Call], good: list[Call], is_timed: bool) -> tuple[Call, Call] | None:
    def weight(pair: tuple[Call, Call]) -> float:
        ours, theirs = pair[0].seconds or 0, pair[1].seconds or 0
        if is_timed:
            return (ours - theirs) / LEAST_SECONDS if ours > theirs * LEAST_RATIO else 0
        return furthest(pair[0].arrays("results") or [], pair[1].arrays("results") or [])

    pair = max(twins(bad, good), key=weight, default=None)
    return pair if pair and weight(pair) > 1 else None


def write_reproducer(
    folder: Path, case: Case, expected: list[Any] | None, limits: dict[str, float]
) -> None:
    folder.mkdir()
    (folder / "module.mlir").write_text(case.text, "utf-8")
    save_arrays(folder / "inputs.npz", case.inputs)
    if expected:
        save_arrays(folder / "expected.npz", expected)
    script = Path(__file__).with_name("reproduce.py").read_text()
    rounded = {step: float(f"{limit:.2g}") for step, limit in limits.items()}
    (folder / "reproduce.py").write_text(script.replace("float] = {}", f"float] = {rounded}", 1))


def write_from_replay(folder: Path, judge: Judge, case: Case, kind: str) -> None:
    judge.deadline = math.inf
    bad, right = judge.both(case)
    is_slow = right and kind in bad.seconds
    limits = {kind: math.sqrt(bad.seconds[kind] * right.seconds[kind])} if right and is_slow else {}
    write_reproducer(folder, case, right.results if right and kind == "wrong" else None, limits)


def main() -> None:
    request = json.loads(Path("request.json").read_text())
    answer: dict[str, Any] = {}

    def tell(**facts: Any) -> None:
        answer.update(facts)
        Path("answer.tmp").write_text(json.dumps(answer))
        Path("answer.tmp").replace("answer.json")

    def describe(case: Case) -> dict[str, Any]:
        is_made_up = all(map(is_plain, case.inputs))
        return {"operations": count_operations(case.text), "has_own_data": not is_made_up}

    judge, calls = Judge(request), recorded_calls(Path(request["trial"]))
    if found := find_by_replay(judge, calls):
        call, case, fault = found
        reference = judge.references.index(judge.reference) if judge.reference else -1
        start = time.monotonic()
        write_from_replay(Path("whole"), judge, case, fault.kind)
        # A change may leave a loop without an end.
        if fault.kind != "timeout":
            judge.limit = min(judge.limit, 2 + 2 * (time.monotonic() - start))
        tell(module=call.module.name, kind=fault.kind, reference=reference, whole=describe(case))

        def fails(other: Case) -> bool:
            # Twice, since what reads memory that it never wrote fails by chance.
            faults = (judge.fault(other, call.count) for _ in range(2))
            return all(each and each.is_like(fault) for each in faults)

        judge.deadline = time.monotonic() + request["shrink_seconds"]
        small = Shrinker(case, fails, judge.evaluate).run()
        write_from_replay(Path("shrunk"), judge, small, fault.kind)
        tell(shrunk=describe(small))
    elif request["good_trial"] and request["status"] in range(128):
        good_calls = recorded_calls(Path(request["good_trial"]))
        pair = find_by_records(calls, good_calls, judge.is_timed)
        if pair and (whole := pair[0].case()):
            times = (pair[0].seconds or 0) * (pair[1].seconds or 0)
            limits = {"run": math.sqrt(times)} if judge.is_timed else {}
            write_reproducer(
                Path("whole"), whole, None if limits else pair[1].arrays("results"), limits
            )
            kind = "run" if limits else "wrong"
            tell(
                module=pair[0].module.name,
                twin=pair[1].module.name,
                kind=kind,
                whole=describe(whole),
            )
    tell(is_complete=True)


if __name__ == "__main__":
    main()
