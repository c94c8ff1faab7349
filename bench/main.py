"""Measures jaxstack beside its peers, and prints the tables of docs/performance.md."""

import argparse

import edit_loop
import fork
import hot
import prebuilt
import runner
import triage
import wheels

EDIT_LOOP = ["idle", "edit", "switch", "memory"]
OTHERS = {
    "hot": hot.measure,
    "prebuilt": prebuilt.measure,
    "wheels": wheels.measure,
    "doctor": wheels.measure_doctor,
    "tests": runner.measure,
    "fork": fork.measure,
    "triage": triage.measure,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "parts", nargs="*", help=f"of {', '.join([*EDIT_LOOP, *OTHERS])}; by default, all"
)
parser.add_argument("--only", action="append", default=[], help="the same as naming a part")
parser.add_argument("--runs", type=int, default=3, help="of each slow peer")
args = parser.parse_args()
parts = args.parts + args.only or [*EDIT_LOOP, *OTHERS]
if unknown := set(parts) - {*EDIT_LOOP, *OTHERS}:
    parser.error(f"there is no part {', '.join(sorted(unknown))}")
if set(parts) & set(EDIT_LOOP):
    edit_loop.measure(parts, args.runs)
for name, measure in OTHERS.items():
    if name in parts:
        measure(args.runs)
