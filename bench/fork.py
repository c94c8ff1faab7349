"""`fork status` beside `git cherry`, on a made-up history of 30,000 commits."""

import random
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import median, run, seconds, table

SHARED, BEHIND, AHEAD = 18_000, 10_000, 2_000
FILES, LINES = 2_000, 200


def history() -> Iterator[str]:
    """For `git fast-import`. Commits edit up to three files; upstream takes a tenth of ours."""
    chance = random.Random(1)
    tree = {
        f"dir{i % 20}/sub{i % 7}/file{i}.py": [f"line {n} of file {i}\n" for n in range(LINES)]
        for i in range(FILES)
    }
    names = list(tree)

    def edits(count: int, label: str) -> list[list[tuple[str, int, str]]]:
        return [
            [
                (name, chance.randrange(LINES), f"{label} change number {i}\n")
                for name in chance.sample(names, chance.randint(1, 3))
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
    ours = edits(AHEAD, "downstream")
    theirs = edits(BEHIND - AHEAD // 10, "upstream") + ours[::10]
    chance.shuffle(theirs)
    yield from commits("rocm-main", {name: list(lines) for name, lines in tree.items()}, ours)
    yield from commits("main", tree, theirs)


def measure(runs: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        fork, clone = Path(name, "fork"), Path(name, "clone")
        run("git", "init", "--bare", "--initial-branch=main", fork)
        subprocess.run(
            ["git", "fast-import", "--quiet"],
            input="".join(history()),
            text=True,
            cwd=fork,
            check=True,
        )
        run("git", "repack", "-adf", cwd=fork)
        run("git", "clone", fork, clone)

        def status(first: bool) -> float:
            if first:
                shutil.rmtree(clone / ".git/jaxstack", ignore_errors=True)
            return seconds("jaxstack", "fork", "status", "--json", cwd=clone)

        peer = median(
            lambda: seconds("git", "cherry", "origin/main", "origin/rocm-main", cwd=clone), runs
        )
        times = {
            "`git cherry`": peer,
            "`fork status`": median(lambda: status(True), runs),
            "`fork status` again": median(lambda: status(False), runs),
        }
    rows = [[command, f"{time:.2f}", f"{peer / time:.1f}"] for command, time in times.items()]
    table(
        f"{BEHIND} commits behind and {AHEAD} ahead", ["Command", "Seconds", "Times faster"], rows
    )
