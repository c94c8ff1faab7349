"""Installed by jaxstack: keeps a checkout's folder from hiding its editable install.

Beside a folder named `jax`, `import jax` would find an empty namespace package before it asked the
finder that setuptools adds last.
"""

import sys
from importlib.machinery import ModuleSpec, PathFinder


class EditableBeforeNamespace:
    @staticmethod
    def find_spec(name: str, path: object = None, _target: object = None) -> ModuleSpec | None:
        for finder in sys.meta_path if path is None else ():
            if getattr(finder, "__module__", "").startswith("__editable__"):
                editable = finder.find_spec(name, None)
                on_path = editable and PathFinder.find_spec(name)
                if on_path and on_path.origin is None:
                    return editable
        return None


sys.meta_path.insert(0, EditableBeforeNamespace)
