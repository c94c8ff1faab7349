"""`./dev hot-proof`: thousands of generated edits, on every toolchain, with no difference."""

import os
from pathlib import Path

import pytest

from hot_comparison import compare
from hot_project import TOOLCHAINS, HotProject, other_clang

SEED = int(os.environ.get("JAXSTACK_DEV_SEED", "0"))
SCALE = float(os.environ.get("JAXSTACK_DEV_SCALE", "1"))
UNOPTIMIZED = ("--set", "hot.optimize=false")
OTHER_CLANGS = {
    "clang-18": Path(os.environ.get("JAXSTACK_DEV_XLA", ""), "toolchain/bin/clang-18"),
    "newest-clang": os.environ.get("JAXSTACK_DEV_NEWEST_CLANG"),
}

RUNS = [
    ("clang-18", (), 700),
    ("newest-clang", (), 700),
    ("gcc-lld", (), 650),
    ("gcc-bfd-visible", (), 300),
    ("clang-gold", (), 200),
    ("clang-bfd-relr", (), 200),
    ("gcc-debug", (), 150),
    ("clang-icf", (), 100),
    ("clang-lld", UNOPTIMIZED, 100),
]


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    made = [HotProject.create(tmp_path_factory.mktemp("hot") / name) for name in ("hot", "plain")]
    yield made
    for project in made:
        project.expunge()


@pytest.mark.parametrize(("toolchain", "settings", "edits"), RUNS)
def test_each_edit_runs_as_bazels_build_does(projects, tmp_path, toolchain, settings, edits):
    options = TOOLCHAINS.get(toolchain) or other_clang(tmp_path, OTHER_CLANGS[toolchain])
    seed = f"{SEED} {toolchain} {settings}"
    total = round(edits * SCALE)
    ways = compare(*projects, options, seed, total, settings)
    print(toolchain, *settings[1:], dict(sorted(ways.items())))
    assert ways["header"] > total / 20
    if toolchain == "clang-icf":
        assert (ways["graft"], ways["link"] > total / 2) == (0, True)
    else:
        # Where every symbol is exported, each new one that is not inline needs a link.
        assert ways["graft"] > total / (3 if "visible" in toolchain else 2)
        assert ways["link"] > total / 20
