"""Timing and reporting for the benchmarks."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

Word = str | Path


def run(*argv: Word, cwd: Path | None = None, status: int = 0) -> str:
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode != status:
        raise SystemExit(f"{argv} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def seconds(*argv: Word, cwd: Path | None = None, status: int = 0) -> float:
    """Wall time of the whole process."""
    start = time.perf_counter()
    run(*argv, cwd=cwd, status=status)
    return time.perf_counter() - start


def peak_megabytes(*argv: Word, cwd: Path | None = None) -> float:
    """The largest resident size of the process or of any child that it waited for."""
    with tempfile.NamedTemporaryFile("r") as report:
        run("/usr/bin/time", "--format=%M", f"--output={report.name}", *argv, cwd=cwd)
        return int(report.read()) * 1024 / 1e6


def median(sample: Callable[[], float], runs: int) -> float:
    return statistics.median(sample() for _ in range(runs))


def medians_in_turns(samples: Sequence[Callable[[], float]], rounds: int, runs: int) -> list[float]:
    """Takes turns, so that a warming JVM favours nobody. Each turn's first run is left out."""
    times: list[list[float]] = [[] for _ in samples]
    for _ in range(rounds):
        for sample, kept in zip(samples, times, strict=True):
            kept += [sample() for _ in range(runs + 1)][1:]
    return [statistics.median(kept) for kept in times]


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |", flush=True)
