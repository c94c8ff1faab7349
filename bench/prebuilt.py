"""Measures edits of real XLA sources on the published jaxlib, each beside one compile."""

import fcntl
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import run, seconds, table

sys.path.append(str(Path(__file__).resolve().parents[1] / "scripts"))
import real_xla

# In each file, a text that the edit puts a statement in front of.
PLACES = {
    real_xla.RNG: "  state_ += delta_;",
    real_xla.ASYNC_VALUE: "  absl::Notification notification;",
    real_xla.SORT: "  // Iterate over all the 1-dimensional slices",
}

# Notes when each compile starts and ends, so that all other time counts as jaxstack's own.
LAUNCHER = """\
#!/bin/bash
start=$EPOCHREALTIME
"$@" || exit
echo "$start $EPOCHREALTIME" >>"$0.log"
"""

Sample = dict[str, float]


def settle(project: Path) -> None:
    """Stands for the time in which the user runs a test and reads its result."""
    folder = os.open(project / ".jaxstack/hot", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    os.close(folder)
    os.sync()


def own_megabytes(process: subprocess.Popen[str]) -> float:
    """The peak of jaxstack alone, read until it ends, since `time` would give the compiler's."""
    peak = 0
    while process.poll() is None:
        found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak = int(found[1]) if found else peak
        time.sleep(0.005)
    return peak * 1024 / 1e6


def edit(project: Path, source: str, number: int) -> Sample:
    run("git", "checkout", "--quiet", ".", cwd=project)
    file, place = project / source, PLACES[source]
    file.write_text(
        file.read_text().replace(
            place, f'  asm volatile("mov ${number}, %%eax" ::: "eax");\n{place}', 1
        )
    )
    commands = json.loads((project / "build/compile_commands.json").read_text())
    command = next(each for each in commands if each["file"].endswith(source))
    settle(project)
    alone = seconds(*command["arguments"], "-o", "/dev/null", cwd=command["directory"])
    log = project.with_name("launcher.log")
    log.unlink()
    start = time.perf_counter()
    argv = ["jaxstack", "-q", "refresh", "--json"]
    process = subprocess.Popen(argv, cwd=project, stdout=subprocess.PIPE, text=True)
    megabytes = own_megabytes(process)
    total = time.perf_counter() - start
    report = json.loads(process.communicate()[0])
    assert (report["hot"]["way"], report["hot"]["files"]) == ("graft", [source]), report
    times = [float(word) for word in log.read_text().split()]
    own = total - (max(times) - min(times))
    return {"alone": alone, "total": total, "own": own, "MB": megabytes, "compiles": len(times) / 2}


def row(title: str, samples: list[Sample]) -> list[str]:
    median = {key: statistics.median(each[key] for each in samples) for key in samples[0]}
    ratio = statistics.median(each["total"] / each["alone"] for each in samples)
    times = [f"{median[key]:.2f} s" for key in ("alone", "total")]
    own = [f"{median['own']:.2f} s", f"{median['MB']:.0f} MB"]
    return [title, f"{median['compiles']:.0f}", *times, f"{ratio:.2f}", *own]


def measure(runs: int) -> None:
    os.environ["UV_FIND_LINKS"] = str(real_xla.packages() / "wheels")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        project, launcher = Path(scratch, "xla"), Path(scratch, "launcher")
        launcher.write_text(LAUNCHER)
        launcher.chmod(0o755)
        for source in PLACES:
            first, later = [], []
            for _ in range(1 if source == real_xla.SORT else runs):
                real_xla.create(project)
                real_xla.write_commands(project, real_xla.release_headers(), launcher)
                run("jaxstack", "develop", cwd=project)
                first.append(edit(project, source, 1))
                later.append(edit(project, source, 2))
                settle(project)
                shutil.rmtree(project)
            name = f"`{Path(source).name}`"
            rows += [row(f"{name}, first edit", first), row(f"{name}, later edits", later)]
    header = ["Edit", "Compiles", "One compile", "`refresh`", "Ratio", "Own time", "Own memory"]
    table("Edits on the published jaxlib 0.9.1", header, rows)
