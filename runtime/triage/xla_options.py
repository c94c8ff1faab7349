"""Prints the XLA flags that the installed jaxlib has, each with its default, as JSON.

`XLA_FLAGS=--help` is cut short in recent releases, and gives no default for lists. So the names and
types come from the description of xla.proto that the library holds, and the defaults from
serialised compile options.
"""

from __future__ import annotations

import importlib
import json
import mmap
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BOOL, ENUM, REPEATED = 8, 14, 3
INTEGERS = (3, 5)


def varint(data: Any, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def fields(data: Any, at: int = 0) -> Iterator[tuple[int, Any]]:
    while at < len(data) and data[at]:
        tag, at = varint(data, at)
        size, at = varint(data, at) if tag & 7 in (0, 2) else (8 if tag & 7 == 1 else 4, at)
        yield tag >> 3, size if tag & 7 == 0 else data[at : at + size]
        at += 0 if tag & 7 == 0 else size


def each(data: Any, number: int) -> list[Any]:
    return [value for key, value in fields(data) if key == number]


def unpacked(values: list[Any]) -> Iterator[int]:
    for value in values:
        if isinstance(value, int):
            yield value
            continue
        at = 0
        while at < len(value):
            number, at = varint(value, at)
            yield number


def read_flags(library: Any, defaults: bytes) -> dict[str, dict[str, str]]:
    messages = (m for key, m in fields(library, library.find(b"\n\rxla/xla.proto")) if key == 4)
    options = next(message for message in messages if each(message, 1) == [b"DebugOptions"])
    enums = {
        each(enum, 1)[0]: {each(v, 2)[0]: each(v, 1)[0].decode() for v in each(enum, 2)}
        for enum in each(options, 4)
    }
    values: dict[int, list[Any]] = {}
    for number, value in fields(defaults):
        values.setdefault(number, []).append(value)
    flags = {}
    for field in map(dict, map(fields, each(options, 2))):
        given, names = values.get(field[3], []), enums.get(field.get(6, b"").rpartition(b".")[2])
        if field[5] == BOOL:
            kind, text = "switch", "true" if given == [1] else "false"
        elif field[5] in INTEGERS and field[4] != REPEATED:
            kind, text = "number", str((sum(given) + 2**63) % 2**64 - 2**63)
        elif field[5] == ENUM and names:
            kind = "list" if field[4] == REPEATED else "choice"
            numbers = unpacked(given or ([] if kind == "list" else [0]))
            text = ",".join(names[number] for number in numbers)
        else:
            continue
        flags[field[1].decode()] = {"kind": kind, "default": text}
    return flags


def main() -> None:
    os.environ.pop("XLA_FLAGS", None)
    client: Any = importlib.import_module("jaxlib.xla_client")
    compile_options = client.CompileOptions().SerializeAsString()
    largest = max(Path(client.__file__).parent.glob("*.so"), key=lambda file: file.stat().st_size)
    with largest.open("rb") as file:
        library = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    flags = read_flags(library, each(each(compile_options, 3)[0], 3)[0])
    # A field is a flag only if its name is also a string of the code's.
    strings = set(re.findall(rb"(xla_\w{1,120})\0", library))
    answer = {
        "flags": {name: flag for name, flag in flags.items() if name.encode() in strings},
        "dumps_emitters": b"xla_dump_emitter_re" in strings,
        "numbers_passes": library.find(b"occurrence index") >= 0,
    }
    print(json.dumps(answer))


if __name__ == "__main__":
    main()
