"""Runs modules in one build, each in a child of a process that has imported JAX once.

As a program it is that process. JAX's backend starts only in the children, so the parent has no
threads, and outlives their crashes.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reproduce import load_arrays, run, save_arrays

TIMED_OUT = 128 + signal.SIGALRM


@dataclass
class Case:
    text: str
    inputs: list[Any]


@dataclass
class Replayed:
    status: int  # 1 for an exception, and 128 + N after signal N.
    message: str = ""  # The exception's, or what the child printed.
    results: list[Any] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)


class Replayer:
    def __init__(self, python: str, variables: dict[str, str]) -> None:
        self.scratch = tempfile.TemporaryDirectory(dir=".")
        self.folder = Path(self.scratch.name)
        self.server = subprocess.Popen(
            [python, __file__, self.folder],
            env={name: value for name, value in {**os.environ, **variables}.items() if value},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def start(self, case: Case, limit: float, repeats: int = 1) -> None:
        (self.folder / "module.mlir").write_text(case.text, "utf-8")
        save_arrays(self.folder / "inputs.npz", case.inputs)
        print(json.dumps([limit, repeats]), file=self.server.stdin, flush=True)

    def finish(self) -> Replayed:
        assert self.server.stdout
        status = int(self.server.stdout.readline())
        if status != 0:
            return Replayed(status, (self.folder / "output").read_text(errors="replace"))
        seconds = json.loads((self.folder / "seconds").read_text())
        return Replayed(0, "", load_arrays(self.folder / "results.npz"), seconds)

    def run(self, case: Case, limit: float, repeats: int = 1) -> Replayed:
        self.start(case, limit, repeats)
        return self.finish()


def replay_in_child(folder: Path, limit: float, repeats: int) -> int:
    output = os.open(folder / "output", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(output, 1)
    os.dup2(output, 2)
    signal.setitimer(signal.ITIMER_REAL, limit)
    try:
        text, inputs = (folder / "module.mlir").read_text("utf-8"), folder / "inputs.npz"
        results, seconds = run(text, load_arrays(inputs), repeats)
    except Exception as error:
        os.ftruncate(output, 0)
        os.pwrite(output, str(error).encode(errors="replace"), 0)
        return 1
    save_arrays(folder / "results.npz", results)
    (folder / "seconds").write_text(json.dumps(seconds))
    return 0


def serve(folder: Path) -> None:
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            status = 2
            with contextlib.suppress(BaseException):
                status = replay_in_child(folder, *json.loads(line))
            os._exit(status)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print(code if code >= 0 else 128 - code, flush=True)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
