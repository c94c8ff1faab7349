"""`fork status` beside `git cherry`, on made-up histories of 30,000 commits."""

import random
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measure import median, run, seconds, table

SHARED, BEHIND, AHEAD = 18_000, 10_000, 2_000
FILES, LINES = 2_000, 200
# How many files the fork works on, and how many of its commits upstream has too. ROCm's fork of
# JAX had 1,731 such duplicates.
SHAPES = [(200, 1_731), (200, 200), (FILES, 1_731), (FILES, 200)]


def history(forked_files: int, duplicates: int) -> Iterator[str]:
    """For `git fast-import`. Commits edit up to three files, chosen evenly."""
    chance = random.Random(1)
    tree = {
        f"dir{i % 20}/sub{i % 7}/file{i}.py": [f"line {n} of file {i}\n" for n in range(LINES)]
        for i in range(FILES)
    }
    names = list(tree)

    def edits(count: int, label: str, files: int = FILES) -> list[list[tuple[str, int, str]]]:
        among = names[:files]
        return [
            [
                (name, chance.randrange(LINES), f"{label} change number {i}\n")
                for name in chance.sample(among, chance.randint(1, 3))
            ]
            for i in range(count)
        ]

    def commits(
        branch: str, files: dict[str, list[str]], changes: list[list[tuple[str, int, str]]]
    ) -> Iterator[str]:
        for number, change in enumerate(changes):
            yield f"commit refs/heads/{branch}\n"
            yield f"committer A <a@invalid> {start + number} +0000\ndata 6\nChange\n"
            for name, line, text in change:
                files[name][line] = text
                content = "".join(files[name])
                yield f"M 100644 inline {name}\ndata {len(content)}\n{content}\n"

    start = 10**9
    yield from commits(
        "main", tree, [[(name, 0, "start\n") for name in names], *edits(SHARED - 1, "shared")]
    )
    yield "reset refs/heads/rocm-main\nfrom refs/heads/main\n"
    start += SHARED
    ours = edits(AHEAD, "downstream", forked_files)
    theirs = edits(BEHIND - duplicates, "upstream") + chance.sample(ours, duplicates)
    chance.shuffle(theirs)
    yield from commits("rocm-main", {name: list(lines) for name, lines in tree.items()}, ours)
    yield from commits("main", tree, theirs)


def compare(forked_files: int, duplicates: int, runs: int) -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        fork, clone = Path(name, "fork"), Path(name, "clone")
        run("git", "init", "--bare", "--initial-branch=main", fork)
        subprocess.run(
            ["git", "fast-import", "--quiet"],
            input="".join(history(forked_files, duplicates)),
            text=True,
            cwd=fork,
            check=True,
        )
        run("git", "repack", "-adf", cwd=fork)
        run("git", "clone", fork, clone)

        def status(first: bool) -> float:
            if first:
                shutil.rmtree(clone / ".git/jaxstack", ignore_errors=True)
                run("git", "prune", cwd=clone)  # The last trial merge would speed up the next.
            return seconds("jaxstack", "fork", "status", "--json", cwd=clone)

        peer = median(
            lambda: seconds("git", "cherry", "origin/main", "origin/rocm-main", cwd=clone), runs
        )
        times = [median(partial(status, first), runs) for first in (True, False)]
    return [
        str(forked_files),
        str(duplicates),
        f"{peer:.2f}",
        *(f"{time:.2f} ({peer / time:.1f}x)" for time in times),
    ]


def measure(runs: int) -> None:
    table(
        f"{BEHIND} commits behind and {AHEAD} ahead, in seconds",
        ["Files of the fork", "Duplicates", "`git cherry`", "`fork status`", "`fork status` again"],
        [compare(*shape, 2 * runs + 1) for shape in SHAPES],
    )
