"""The `sitecustomize` of a bisection's steps: notes code that is loaded from outside the step.

`witness.json` beside it names the step's folder, the user's folders, and the built modules.
"""

from __future__ import annotations

import atexit
import json
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

FOLDER = os.path.dirname(__file__)
with open(os.path.join(FOLDER, "witness.json"), encoding="utf-8") as settings:
    RULES = json.load(settings)
STEP, PYTHON = (os.path.realpath(path) + os.sep for path in (RULES["step"], sys.base_prefix))
USERS = tuple(os.path.realpath(path) + os.sep for path in RULES["users"])


def check(path: str, is_built: bool = False) -> None:
    real = os.path.realpath(path)
    is_users = any(
        real.startswith(folder) and not (PYTHON.startswith(folder) and real.startswith(PYTHON))
        for folder in USERS
    )
    if (is_built or is_users) and not real.startswith(STEP):
        with open(os.path.join(FOLDER, "foreign"), "ab") as notes:
            notes.write(os.fsencode(real) + b"\n")


class Witness:
    """Notes a module before it runs, since it may crash."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        finders: list[object] = list(sys.meta_path)
        for finder in finders[finders.index(Witness) + 1 :]:
            spec: ModuleSpec | None = getattr(finder, "find_spec", lambda *_: None)(
                name, path, target
            )
            if spec is not None:
                if spec.has_location and spec.origin:
                    check(spec.origin, name in RULES["modules"])
                return spec
        return None


@atexit.register
def check_what_is_loaded() -> None:
    """Scripts and libraries come by other ways than an import."""
    for module in list(sys.modules.values()):
        path = vars(module).get("__file__") if type(module) is ModuleType else None
        if isinstance(path, str) and os.path.isabs(path):
            check(path)
    with open("/proc/self/maps", encoding="utf-8", errors="surrogateescape") as maps:
        for fields in (line.rstrip("\n").split(None, 5) for line in maps):
            if "x" in fields[1] and fields[-1].startswith("/") and ".so" in fields[-1]:
                check(fields[-1])


sys.meta_path.insert(0, Witness)
hidden = PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != FOLDER])
if hidden and hidden.loader and __name__ == "sitecustomize":
    hidden.loader.exec_module(ModuleType("sitecustomize"))
