"""Runs generated edits through the hot path, each beside a plain Bazel build of the same text."""

import difflib
import re
import subprocess
from bisect import bisect_left
from collections import Counter, defaultdict

from edit_generator import Program
from hot_project import run_libraries
from stacks import commit_all
from support import sh

TARGETS = ["libfirst.so", "libsecond.so"]
# What depends on where a function stands, or on what the linker relaxes.
PLACES = [
    (r" *#.*", ""),
    (r"(?m)^(?:data16 |addr32 |rex\.W )*(call|j\w+) +(?:[0-9a-f]+ <.*|\*.*\(%rip\))$", r"\1"),
    (r"-?0x[0-9a-f]+\(%rip\)", "(%rip)"),
    (r"(?:lea|mov) +\(%rip\)", "load (%rip)"),
]


def functions_of(library):
    """By name, the instructions of each copy, and whether a graft has added that."""
    listing = sh("objdump", "--syms", "--disassemble", "--no-show-raw-insn", library).stdout
    lines = re.findall(r"(?m)^ +([0-9a-f]+):\t(.*)", listing)
    addresses = [int(address, 16) for address, _ in lines]
    # The offset of a thread-local variable is the linker's too, and so takes four bytes.
    texts = [
        re.sub(r"0x\w+(?=\(%r(?!sp|ip))", "", text) if end - start >= 6 else text
        for (_, text), start, end in zip(lines, addresses, [*addresses[1:], 0], strict=True)
    ]
    functions = defaultdict(set)
    for start, section, size, name in re.findall(
        r"(?m)^(\w+) .* F (\S+)\t(\w+) .*?(\S+)$", listing
    ):
        first, last = (bisect_left(addresses, int(start, 16) + n) for n in (0, int(size, 16)))
        body = "\n".join(texts[first:last])
        for pattern, replacement in PLACES:
            body = re.sub(pattern, replacement, body)
        functions[name].add((body, section.startswith(".jaxstack")))
    return functions


def different_functions(hot, plain):
    """Those of Bazel's whose machine code the hot library lacks. A graft's copy is the live one."""
    ours = functions_of(hot)
    different = []
    for name, copies in functions_of(plain).items():
        if not name.startswith(("_Z", "run", "extra")) or name not in ours:
            continue
        bodies = {body for body, _ in copies}
        grafted = {body for body, is_grafted in ours[name] if is_grafted}
        if not (grafted or {body for body, _ in ours[name]}) & bodies:
            pair = min(bodies), min(grafted or {body for body, _ in ours[name]})
            lines = difflib.unified_diff(*(body.splitlines() for body in pair), name, n=1)
            different.append("\n".join(lines))
    return different


def compare(project, plain, options, seed, edits, settings=()):
    """Returns how many edits each way served, and how many of them a precompiled header.

    `plain` is a second project, which only Bazel sees.
    """
    program = Program(seed)
    for each in (project, plain):
        each.use(options)
        each.write(program.files())
    commit_all(project.path)
    project("refresh")
    ways, reasons = Counter(), Counter()
    expected = run_libraries(project.libraries())
    assert expected[0] == 0
    for number in range(edits):
        edit = program.edit()
        # Some edits meet work in the background, and some the headers that it has made.
        if number % 2:
            project.settle()
        for each in (project, plain):
            each.write(program.files())
        bazel = subprocess.Popen(
            ["bazel", "build", *TARGETS], cwd=plain.path, stderr=subprocess.PIPE, text=True
        )
        hot = project("-v", "refresh", "--hot", *settings, status=None)
        said = bazel.communicate()[1]
        story = f"seed {seed}, edit {number}: {edit}\n{hot.stderr}"
        assert (bazel.returncode == 0) == (edit != "mistake"), f"{story}\n{said}"
        assert hot.returncode == (1 if edit == "mistake" else 0), story
        if edit != "mistake":
            expected = run_libraries(plain.path / "bazel-bin" / name for name in TARGETS)
            assert expected[0] == 0, story
            for library in [] if settings else project.libraries():
                different = different_functions(library, plain.path / "bazel-bin" / library.name)
                assert not different, "\n".join([story, *different])
        assert run_libraries(project.libraries()) == expected, story
        line = next((line for line in hot.stderr.splitlines() if line.startswith("Hot: ")), "")
        ways[
            "error" if hot.returncode else line.lower().split()[1].replace("replayed", "link")
        ] += 1
        if hot.returncode == 0 and "/copy/" in hot.stderr and " -c src/" not in hot.stderr:
            ways["header"] += 1
        if "replayed" in line:
            reasons[re.sub(r"`.*?`|\S+\.(so|cc|o)\b", "_", line.partition("because ")[2])] += 1
        # As people do now and then. Until then, every edit since is a part of each refresh.
        if hot.returncode == 0 and program.random.random() < (0.4 if "link" in line else 0.05):
            assert project.states() == {"hot": "current"}, story
            project("refresh")
            for library in project.libraries():
                built = project.path / "bazel-bin" / library.name
                assert library.read_bytes() == built.read_bytes(), story
    print("Links:", dict(reasons.most_common()))
    return ways
