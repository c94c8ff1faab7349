"""Measures how fast the hot path reads an `aquery` answer of XLA's size, beside Python's json."""

import json
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measure import median, peak_megabytes, run, seconds, table

# As in jaxlib's answer, most of the text is compile commands of a few hundred words.
SOURCES = 14_800
FOLDERS = 75
OUTPUTS = "bazel-out/k8-opt/bin"

# Bazel, but for `aquery`, whose real answer takes an hour's build to get.
STAND_IN = """\
#!/bin/sh
for word; do [ "$word" != aquery ] || exec cat {answer}; done
exec {bazel} "$@"
"""

PEER = "import json, sys; json.load(open(sys.argv[1], encoding='latin-1'))"


def actions() -> Iterator[dict[str, Any]]:
    yield {"mnemonic": "TemplateExpand", "templateContent": "/* © */", "outputIds": [1]}
    options = [f"-DMACRO_NUMBER_{i}=1" for i in range(40)]
    for i in range(FOLDERS):
        folder = f"external/a_long_repository_name_{i}"
        options += ["-iquote", folder, "-iquote", f"{OUTPUTS}/{folder}"]
    variables = [{"key": f"TOOL_{i}", "value": "external/llvm/bin/clang"} for i in range(7)]
    for i in range(1, SOURCES + 1):
        source = f"external/xla/xla/service/source_{i}"
        yield {
            "targetId": i,
            "actionKey": f"{i:064x}",
            "mnemonic": "CppCompile",
            "arguments": ["clang", *options, "-c", f"{source}.cc", "-o", f"{OUTPUTS}/{source}.o"],
            "environmentVariables": variables,
            "inputDepSetIds": [i],
            "outputIds": [4 * i - 1, 4 * i],
            "discoversInputs": True,
            "primaryOutputId": 4 * i,
        }


def write_answer(file: Path) -> None:
    """In the layout and the encoding of Bazel 7."""
    files, sources = range(1, 4 * SOURCES + 1), range(1, SOURCES + 1)
    lists = {
        "artifacts": ({"id": i, "pathFragmentId": i} for i in files),
        "actions": actions(),
        "targets": ({"id": i, "label": f"@@xla//xla/service:source_{i}"} for i in sources),
        "depSetOfFiles": (
            {"id": i, "directArtifactIds": [4 * i - 3], "transitiveDepSetIds": [i // 2 + 1]}
            for i in sources
        ),
        "pathFragments": ({"id": i, "label": f"part_{i}", "parentId": i // 8} for i in files),
    }

    def text_of(item: dict[str, Any]) -> str:
        members = (f'\n    "{k}": {json.dumps(v, ensure_ascii=False)}' for k, v in item.items())
        return "{" + ",".join(members).replace("=", r"\u003d") + "\n  }"

    parts = (f'\n  "{name}": [{", ".join(map(text_of, each))}]' for name, each in lists.items())
    file.write_text("{" + ",".join(parts) + "\n}\n", encoding="latin-1")


def compare(project: Path, answer: Path, runs: int) -> None:
    refresh = ("jaxstack", "refresh", "--hot", "--json", "kernels")

    def read() -> float:
        """The whole of a hot refresh that has no index and nothing to compile."""
        shutil.rmtree(project / ".jaxstack/hot/wheels", ignore_errors=True)
        os.sync()
        report = json.loads(run(*refresh, cwd=project))
        assert report["hot"]["way"] == "none", report
        return float(sum(report["seconds"].values()))

    ours = median(read, runs)
    shutil.rmtree(project / ".jaxstack/hot/wheels")
    memory = peak_megabytes(*refresh, cwd=project)
    peer = (sys.executable, "-c", PEER, answer)
    theirs = median(lambda: seconds(*peer), runs)
    table(
        f"Reading an answer of `aquery` of {answer.stat().st_size / 1e6:.0f} MB",
        ["Reader", "Seconds", "Times Python's", "Peak memory, MB"],
        [
            ["`refresh --hot`", f"{ours:.2f}", f"{ours / theirs:.2f}", f"{memory:.0f}"],
            ["Python's `json.load`", f"{theirs:.2f}", "1.00", f"{peak_megabytes(*peer):.0f}"],
        ],
    )


def measure(runs: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        project, answer, bazel = scratch / "demo", scratch / "answer.json", scratch / "bazel"
        write_answer(answer)
        real = shlex.quote(shutil.which("bazel") or "bazel")
        bazel.write_text(STAND_IN.format(answer=shlex.quote(str(answer)), bazel=real))
        bazel.chmod(0o755)
        run("jaxstack", "new", project)
        try:
            run("jaxstack", "config", "--set", f"bazel.path={bazel}", cwd=project)
            run("jaxstack", "refresh", "kernels", cwd=project)
            compare(project, answer, runs)
        finally:
            run("bazel", "clean", "--expunge", cwd=project)
