"""`./dev hot-proof`: generated edits on a published base, on every toolchain, with no difference."""

import pytest

from hot_proof import SCALE, SEED
from prebuilt_comparison import compare_prebuilt

RUNS = [
    ("clang-lld", 400),
    ("gcc-lld", 200),
    ("gcc-bfd-visible", 100),
    ("clang-bfd-relr", 100),
    ("clang-icf", 100),
]


@pytest.mark.parametrize(("toolchain", "edits"), RUNS)
def test_each_graft_runs_as_a_link_does(tmp_path, toolchain, edits):
    ways = compare_prebuilt(tmp_path, toolchain, f"{SEED} {toolchain}", round(edits * SCALE))
    print(toolchain, dict(ways.most_common()))
    # The generated program has equal functions on purpose, and a graft cannot part them.
    expected = "in _, _ was folded with _" if toolchain == "clang-icf" else "graft"
    assert ways[expected] > ways.total() / 2
