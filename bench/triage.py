"""Measures `triage` on real regressions, beside trying each release and each pass in turn."""

import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from measure import run, table

REGRESSIONS = Path(__file__).resolve().parents[1] / "tests/e2e/regressions"
# Each with what a reporter would know.
CASES = {
    "lost_nan.py": ["--bad=0.6.2"],
    "crashing_sum.py": ["--good=0.9.2", "--bad=0.11.0"],
    "copying_loop.py": ["--good=0.6.2", "--bad=0.7.1", "--metric=seconds"],
    "overlapping_update.py": ["--bad=0.11.1"],
}


def attempt(version: str, script: Path, **variables: str) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(
        ["jaxstack", "run", "--jax", version, "--", "python", script],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        check=False,
    )
    return time.perf_counter() - start, done.stderr


def in_turn(script: Path, versions: list[str], bad: str) -> tuple[int, float]:
    """The runs and the seconds for the releases that triage has tried, and for each pass."""
    log = attempt(bad, script, TF_CPP_MIN_LOG_LEVEL="0", TF_CPP_VMODULE="hlo_pass_pipeline=1")[1]
    passes = set(re.findall(r"\]   HLO pass (\S+)$", log, re.M))
    times = [attempt(version, script)[0] for version in versions]
    times += [attempt(bad, script, XLA_FLAGS=f"--xla_disable_hlo_passes={p}")[0] for p in passes]
    return len(times), sum(times)


def measure(_runs: int) -> None:
    rows = []
    for name, ends in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            argv = ["jaxstack", "triage", *ends, "--json"]
            command = ["--", "python", str(REGRESSIONS / name)]
            # The first fetches the wheels.
            run(*argv, "--shrink=0", *command, cwd=Path(folder))
            start = time.perf_counter()
            found = json.loads(run(*argv, *command, cwd=Path(folder)))
            whole = time.perf_counter() - start
        bad = found["first_bad"] or next(end[6:] for end in ends if end.startswith("--bad="))
        versions = [release["version"] for release in found["releases"]]
        runs, seconds = in_turn(REGRESSIONS / name, versions, bad)
        cures = found["seconds_to_cures"]
        counts = [
            str(found["runs_to_cures"]),
            f"{cures:.0f}",
            f"{whole:.0f}",
            str(runs),
            f"{seconds:.0f}",
        ]
        rows.append([f"`{name}`", *counts, f"{cures / seconds:.2f}"])
    header = ["Case", "Runs", "To the cures (s)", "In all (s)", "Runs in turn", "In turn (s)"]
    table("Triage, with the wheels cached", [*header, "Ratio"], rows)
