"""`wheel audit` and `wheel repair` beside auditwheel, and `doctor`, on published wheels."""

import json
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from measure import Word, median, peak_megabytes, run, seconds, table

PLATFORM = "manylinux_2_28_x86_64"


def published(pattern: str) -> list[Path]:
    return sorted(Path(os.environ["JAXSTACK_DEV_PUBLISHED"]).glob(pattern))


def short_name(wheel: Path) -> str:
    return " ".join(wheel.name.split("-")[:2])


def compare_verdicts() -> None:
    rows = []
    for wheel in published("*.whl"):
        (ours,) = json.loads(run("jaxstack", "wheel", "audit", "--json", wheel))
        theirs = json.loads(run("auditwheel", "show", "--json", wheel))
        external = {library["name"] for library in ours["external_libraries"]}
        # auditwheel also follows the external libraries that this machine happens to have.
        same = ours["platform"] == theirs["overall_tag"] and external <= set(
            theirs["external_libs"]
        )
        if external:
            same = same and ours["best_platform"] == theirs["sym_tag"]
        rows.append(
            [short_name(wheel), ours["platform"], theirs["overall_tag"], "yes" if same else "NO"]
        )
    agreed = sum(row[-1] == "yes" for row in rows)
    table(
        f"The same verdict on {agreed} of {len(rows)}",
        ["Wheel", "jaxstack", "auditwheel", "Same"],
        rows,
    )


def compare_speed(runs: int, scratch: Path) -> None:
    def timed(argv: list[Word]) -> float:
        shutil.rmtree(scratch / "out", ignore_errors=True)
        return seconds(*argv)

    rows = []
    for wheel in published("jax*.whl"):
        (audit,) = json.loads(run("jaxstack", "wheel", "audit", "--json", wheel))
        repair: list[Word] = ["repair", wheel, "--plat", PLATFORM, "-w", scratch / "out"]
        repair += [f"--exclude={library['name']}" for library in audit["external_libraries"]]
        pairs: list[tuple[list[Word], list[Word]]] = [
            (["audit", wheel], ["show", wheel]),
            (repair, [*repair, "--only-plat"]),
        ]
        row = [short_name(wheel), f"{wheel.stat().st_size / 1e6:.0f}"]
        for arguments, peer_arguments in pairs:
            ours = median(partial(timed, ["jaxstack", "wheel", *arguments]), 2 * runs + 1)
            theirs = median(partial(timed, ["auditwheel", *peer_arguments]), runs)
            row += [f"{ours:.2f} / {theirs:.2f}", f"{theirs / ours:.1f}"]
        peak = max(peak_megabytes("jaxstack", "wheel", *arguments) for arguments, _ in pairs)
        rows.append([*row, f"{peak:.0f}"])
    header = ["Wheel", "MB", "`audit` / `show` (s)", "Ratio", "`repair` / `repair` (s)", "Ratio"]
    table("Wheels, beside auditwheel", [*header, "Peak MB"], rows)


def measure(runs: int) -> None:
    path = os.environ["PATH"]
    os.environ["PATH"] = f"{os.environ['JAXSTACK_DEV_PEERS']}:{path}"
    compare_verdicts()
    with tempfile.TemporaryDirectory() as scratch:
        compare_speed(runs, Path(scratch))
    os.environ["PATH"] = path


def measure_doctor(runs: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        run("uv", "venv", "--python", sys.executable, name)
        run(
            "uv",
            "pip",
            "install",
            "--compile-bytecode",
            "--python",
            name,
            "jax==0.10.2",
            *published("jax_rocm*"),
        )
        ours = median(
            lambda: seconds("jaxstack", "doctor", "--python", name, status=1), 2 * runs + 1
        )
        theirs = median(
            lambda: seconds(f"{name}/bin/python", "-c", "import jax; jax.devices()"), runs
        )
    row = [f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"]
    table("The ROCm plugin without ROCm", ["`doctor` (s)", "`jax.devices()` (s)", "Ratio"], [row])
