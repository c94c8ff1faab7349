"""Prints the file that `import NAME` would load, for each argument, without importing it.

This imports nothing itself, because `jaxstack status` waits for it.
"""

import sys


def locate(name: str) -> str:
    parts = name.split(".")
    path = None
    origin = None
    for count in range(1, len(parts) + 1):
        parent = ".".join(parts[:count])
        specs = (
            finder.find_spec(parent, path)
            for finder in sys.meta_path
            if hasattr(finder, "find_spec")
        )
        spec = next(filter(None, specs), None)
        if spec is None:
            # A package that hides a namespace is the cause, so name it.
            return origin or ""
        origin = spec.origin
        path = list(spec.submodule_search_locations or [])
        if count < len(parts) and parent not in sys.modules:
            # A nested namespace package looks its parent up.
            sys.modules[parent] = type(sys)(parent)
            sys.modules[parent].__path__ = path
    return origin or ""


for argument in sys.argv[1:]:
    sys.stdout.buffer.write(f"\0={locate(argument)}\0".encode(errors="surrogateescape"))
