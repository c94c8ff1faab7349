"""Measures `refresh --hot` beside plain `refresh`, from saving a file to its library in place."""

import contextlib
import fcntl
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import action_graph
import hot_workload
from measure import peak_megabytes, run, seconds, table

EDITS = itertools.count(1)

Sample = dict[str, float]


class Heavy:
    def __init__(self, scratch: Path) -> None:
        self.path, self.log = scratch / "heavy", scratch / "compiled"

    def settle(self) -> None:
        """Stands for the time in which the user runs a test and reads its result."""
        if (self.path / ".jaxstack/hot").exists():
            folder = os.open(self.path / ".jaxstack/hot", os.O_RDONLY)
            fcntl.flock(folder, fcntl.LOCK_EX)
            os.close(folder)
        os.sync()

    def edit(self, name: str, way: str | None) -> Sample:
        """The seconds of each phase. Checks the way, and that the library runs the edit."""
        number = next(EDITS)
        text = hot_workload.source(name, number, needs_link=way == "link")
        self.settle()
        start = time.perf_counter()
        (self.path / f"heavy/{name}.cc").write_text(text)
        flag = "--hot" if way else "--no-hot"
        report = json.loads(run("jaxstack", "refresh", flag, "--json", cwd=self.path))
        total = time.perf_counter() - start
        assert report.get("hot", {}).get("way") == way, report
        printed = run(self.path / ".venv/bin/python", "-c", hot_workload.PROGRAM, name)
        assert int(printed) == 1 + number, printed
        began, ended = map(float, self.log.read_text().split())
        return {**report["seconds"], "total": total, "compiler": ended - began}

    def edit_as_upstream(self, name: str) -> float:
        """Bazel builds the whole wheel, and pip installs it."""
        number, python = next(EDITS), self.path / ".venv/bin/python"
        self.settle()
        start = time.perf_counter()
        (self.path / f"heavy/{name}.cc").write_text(
            hot_workload.source(name, number, needs_link=False)
        )
        run("jaxstack", "bazel", "build", "//heavy:wheel", cwd=self.path)
        wheels = self.path.glob("bazel-bin/heavy/*.whl")
        run(
            sys.executable,
            "-m",
            "pip",
            "--python",
            python,
            "install",
            "--force-reinstall",
            "--no-deps",
            *wheels,
        )
        total = time.perf_counter() - start
        assert int(run(python, "-c", hot_workload.PROGRAM, name)) == 1 + number
        return total

    def edits(self, name: str, way: str | None, runs: int) -> Sample:
        samples = [self.edit(name, way) for _ in range(runs)]
        for sample in samples:
            sample["rest"] = sample["total"] - sample["compiler"]
        return {key: statistics.median(each[key] for each in samples) for key in samples[0]}

    def watch(self, name: str, runs: int) -> None:
        argv = ["jaxstack", "run", "--hot", "--watch", "--", "true"]
        with subprocess.Popen(argv, cwd=self.path, stderr=subprocess.PIPE, text=True) as watch:

            def wait() -> None:
                assert any("Watching for saves" in line for line in watch.stderr or [])
                self.settle()

            wait()
            delays, peers = [], []
            for _ in range(runs):
                peers.append(seconds("git", "status", cwd=self.path))
                text = hot_workload.source(name, next(EDITS))
                saved = time.time()
                (self.path / f"heavy/{name}.cc").write_text(text)
                wait()
                delays.append(float(self.log.read_text().split()[0]) - saved)
            stat = Path(f"/proc/{watch.pid}/schedstat")
            before = int(stat.read_text().split()[0])
            time.sleep(2)
            idle = int(stat.read_text().split()[0]) - before
            watch.terminate()
        figures = [statistics.median(delays) * 1e3, statistics.median(peers) * 1e3, idle / 1e6]
        table(
            "A watch of 12,000 files, in milliseconds",
            ["From a save to the compiler", "`git status`", "Processor time in 2 idle seconds"],
            [[f"{figure:.0f}" for figure in figures]],
        )

    def memory(self, from_nothing: bool) -> float:
        """Of a graft whose object is there already, so that no compiler or linker runs."""
        run("jaxstack", "switch", "previous", cwd=self.path)
        self.settle()
        if from_nothing:
            for index in self.path.glob(".venv/.jaxstack-hot/**/index-*"):
                index.unlink()
        return peak_megabytes("jaxstack", "refresh", "--hot", cwd=self.path)

    def share(self, graft: Sample) -> list[str]:
        library = self.path / "bazel-bin/heavy/libheavy.so"
        sections = run("readelf", "--sections", "--wide", library)
        size = next(line for line in sections.splitlines() if ".symtab" in line).split()[-5]
        return [
            f"{hot_workload.count_objects(self.path):,}",
            f"{int(size, 16) // 24:,}",
            f"{library.stat().st_size / 1e6:.0f}",
            f"{graft['setup']:.2f}",
            f"{graft['compile'] - graft['compiler']:.2f}",
            f"{graft['link']:.2f}",
            f"{graft['install']:.2f}",
            f"**{graft['rest']:.2f}**",
            f"{self.memory(False):.0f}",
            f"{self.memory(True):.0f}",
        ]


@contextlib.contextmanager
def busy_cores() -> Iterator[None]:
    spinners = [
        subprocess.Popen([sys.executable, "-c", "while True: pass"])
        for _ in os.sched_getaffinity(0)
    ]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def row(title: str, plain: Sample, hot: Sample) -> list[str]:
    times = [plain["total"], hot["total"], hot["compiler"]]
    return [title, *(f"{each:.1f}" for each in times), f"{plain['total'] / hot['total']:.1f}"]


def compare(heavy: Heavy, runs: int) -> None:
    run("jaxstack", "refresh", cwd=heavy.path)
    upstream = statistics.median(heavy.edit_as_upstream("typical") for _ in range(runs))
    run("jaxstack", "refresh", cwd=heavy.path)
    typical = heavy.edits("typical", None, runs)
    first = heavy.edits("typical", "graft", 1)
    graft = heavy.edits("typical", "graft", 2 * runs + 1)
    shares = [heavy.share(graft)]
    ways = {
        "Upstream's: Bazel, a wheel, and pip": upstream,
        "`jaxstack refresh`": typical["total"],
        "`jaxstack refresh --hot`": graft["total"],
    }
    table(
        "A typical file, for bench/chart.py",
        ["Way of an edit", "Seconds", "Times faster"],
        [[way, f"{taken:.1f}", f"{upstream / taken:.1f}"] for way, taken in ways.items()],
    )
    rows = [row("A typical file, by graft", typical, graft)]
    rows.append(row("The same, by replayed link", typical, heavy.edits("typical", "link", runs)))
    rows.append(row("The first edit of any file", typical, first))
    heavy.edit("typical", "graft")
    heavy.settle()
    with busy_cores():
        hot = heavy.edits("typical", "graft", runs)
        rows.append(row("A typical file, all cores busy", heavy.edits("typical", None, 1), hot))
    other = heavy.edits("other", None, 1)
    rows.append(row("The first edit of a neighbour", other, heavy.edits("other", "graft", 1)))
    heavy.watch("typical", 2 * runs + 3)
    run("jaxstack", "refresh", cwd=heavy.path)
    huge = heavy.edits("huge", None, 1)
    first = heavy.edits("huge", "graft", 1)
    rows.append(row("A huge file, by graft", huge, heavy.edits("huge", "graft", runs)))
    rows.append(row("Its first edit", huge, first))
    run("jaxstack", "config", "--set", "hot.optimize=false", cwd=heavy.path)
    heavy.edit("huge", "graft")
    rows.append(row("A huge file, not optimised", huge, heavy.edits("huge", "graft", runs)))
    run("jaxstack", "config", "--set", "hot.optimize=true", cwd=heavy.path)
    table(
        "From saving a file to its library in place, in seconds",
        ["Edit", "`refresh`", "`refresh --hot`", "Of that, the compiler", "Times faster"],
        rows,
    )

    objects = hot_workload.count_objects(heavy.path)
    for times in (5, 10) if runs > 1 else ():
        hot_workload.grow_to(heavy.path, times * objects)
        run("jaxstack", "refresh", cwd=heavy.path)
        heavy.edit("typical", "graft")
        shares.append(heavy.share(heavy.edits("typical", "graft", 2 * runs + 1)))
    table(
        "jaxstack's own share of a graft, in seconds and MB",
        [
            *["Objects", "Symbols", "Library", "Finding the edit", "Checking headers", "Graft"],
            *["Install", "In all", "Peak memory", "The same, making the index"],
        ],
        shares,
    )


def measure(runs: int) -> None:
    action_graph.measure(runs)
    with tempfile.TemporaryDirectory() as name:
        heavy = Heavy(Path(name).resolve())
        hot_workload.create(heavy.path, heavy.log)
        try:
            compare(heavy, runs)
        finally:
            heavy.settle()
            run("bazel", "clean", "--expunge", cwd=heavy.path)
