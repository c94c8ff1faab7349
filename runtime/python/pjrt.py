"""Asks a PJRT plugin about itself: `LIBRARY`, or `LIBRARY IR OUTPUT ARCH WARPS CTAS STAGES`.

The offsets are those of XLA's pjrt_c_api.h and pjrt_c_api_triton_extension.h for 64-bit Linux.
"""

import ctypes
import json
import os
import shutil
import struct
import sys
from collections.abc import Iterator
from typing import Any

TRITON = 7


def read(address: int, layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, ctypes.string_at(address, struct.calcsize(layout)))


def call(function: int, arguments: ctypes.Array[ctypes.c_char]) -> int:
    return ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(function)(arguments) or 0


def extensions(api: int) -> Iterator[tuple[int, int]]:
    (node,) = read(api + 8, "P")
    seen = set()
    while node and node not in seen:
        seen.add(node)
        _, kind, following = read(node, "NiP")
        yield kind, node
        node = following


def error_text(api: int, error: int) -> str:
    arguments = ctypes.create_string_buffer(struct.pack("NPPPN", 40, 0, error, 0, 0))
    call(read(api + 48, "P")[0], arguments)
    return ctypes.string_at(*struct.unpack_from("PN", arguments.raw, 24)).decode(errors="replace")


def compile_triton(api: int, minor: int, node: int, words: list[str]) -> dict[str, object]:
    source, output, arch, *numbers = words
    with open(source, "rb") as file:
        text = file.read().removeprefix(b"\xef\xbb\xbf")
    module = ctypes.create_string_buffer(text)
    arch_name = ctypes.create_string_buffer(arch.encode())
    # Three cluster dimensions end the struct at first. Then a path follows them, then takes their
    # place. Between the releases whose layout is known, the largest size suits both candidates.
    size = 92 if minor <= 75 else 112 if minor < 85 else 96
    inputs = (ctypes.addressof(module), len(text), ctypes.addressof(arch_name), len(arch.encode()))
    packed = struct.pack("NPNPNiii", size, *inputs, *map(int, numbers))
    arguments = ctypes.create_string_buffer(packed, 256)
    if error := call(read(node + 24, "P")[0], arguments):
        return {"error": error_text(api, error)}
    asm, asm_size, shared = struct.unpack_from("PNq", arguments.raw, 56)
    late_path = struct.unpack_from("PN", arguments.raw, 96)
    path = (
        late_path if size == 112 and late_path[1] else struct.unpack_from("PN", arguments.raw, 80)
    )
    if asm and asm_size:
        with open(output, "wb") as file:
            file.write(ctypes.string_at(asm, asm_size))
    elif minor > 80 or late_path[1]:
        shutil.copyfile(os.fsdecode(ctypes.string_at(*path)), output)
    else:
        return {"error": "the plugin returned neither code nor an error"}
    return {"shared_memory_bytes": shared}


def answer(library: str, words: list[str]) -> dict[str, object]:
    try:
        plugin = ctypes.CDLL(library)
    except OSError as error:
        return {"load_error": str(error)}
    if not hasattr(plugin, "GetPjrtApi"):
        return {}
    plugin.GetPjrtApi.restype = ctypes.c_void_p
    api = plugin.GetPjrtApi()
    if not api:
        return {"load_error": "GetPjrtApi returned nothing"}
    major, minor = read(api + 32, "ii")
    found = list(extensions(api))
    result: dict[str, object] = {"api": [major, minor], "extensions": [kind for kind, _ in found]}
    if words and TRITON in dict(found):
        result |= compile_triton(api, minor, dict(found)[TRITON], words)
    return result


print("\njaxstack-answer", json.dumps(answer(sys.argv[1], sys.argv[2:])), flush=True)
# A plugin's destructors have nothing to add, and may crash.
os._exit(0)
