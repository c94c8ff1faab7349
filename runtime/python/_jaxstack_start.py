"""Installed by jaxstack, and run at every start of Python: keeps builds apart.

Under `jaxstack run --saved`, imports come from the saved build, whatever the command has done to
PYTHONPATH or to its environment. JAX's and XLA's caches get entries of their own for each build.
All that can wait is imported later, so that a program which never uses JAX pays nothing.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

# jaxstack leaves the saved build's folder open under this number, which outlasts `env -i`.
SAVED_DESCRIPTOR = 191


def saved_build() -> str:
    """The folder that this process or an ancestor was given; "" if there is none."""
    if folder := os.environ.get("JAXSTACK_SAVED_BUILD"):
        return folder
    process = b"self"
    while process != b"0":
        try:
            folder = os.fsdecode(os.readlink(b"/proc/%s/fd/%d" % (process, SAVED_DESCRIPTOR)))
        except OSError:
            folder = ""
        if "/saved/views/" in folder:
            return folder
        try:
            with open(b"/proc/%s/stat" % process, "rb") as status:
                process = status.read().rpartition(b")")[2].split()[1]
        except OSError:
            break
    return ""


SAVED = saved_build()
SAVED_NAMES = {name.partition(".")[0] for name in os.listdir(SAVED)} if SAVED else set()


class BuildFinder:
    @staticmethod
    def find_spec(
        name: str, path: "list[str] | None" = None, _target: object = None
    ) -> "ModuleSpec | None":
        if name in SAVED_NAMES:
            from importlib.machinery import PathFinder

            return PathFinder.find_spec(name, [SAVED, *sys.path])
        if name in ("jax._src.cache_key", "jax._src.compiler", "jax._src.xla_bridge"):
            from _jaxstack_caches import find_with_build

            return find_with_build(name, path)
        return None


if SAVED and SAVED not in sys.path[:1]:
    sys.path.insert(0, SAVED)
sys.meta_path.insert(0, BuildFinder)  # type: ignore[arg-type,unused-ignore]
# A bisection's witness comes by PYTHONPATH, which `-I` and `-E` pass over.
if sys.flags.ignore_environment and (WITNESS := os.environ.get("JAXSTACK_WITNESS")):
    from importlib.machinery import SourceFileLoader

    witness = type(sys)("_jaxstack_witness")
    witness.__file__ = WITNESS
    sys.modules[witness.__name__] = witness
    SourceFileLoader(witness.__name__, WITNESS).exec_module(witness)
