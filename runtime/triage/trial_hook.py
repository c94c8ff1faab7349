"""The `sitecustomize` of each Python of a trial: says what JAX it is, and records what it compiles.

Events go to `events.jsonl` in the folder JAXSTACK_TRIAL, each before the step that might crash.
JAXSTACK_RECORD lists what else to keep, in a folder for each module: `passes` for XLA's log of
them, `dumps` for the module at every stage, and `calls` for inputs and results.
"""

from __future__ import annotations

import atexit
import contextlib
import importlib
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

TRIAL = os.environ.get("JAXSTACK_TRIAL", "")
RECORD = os.environ.get("JAXSTACK_RECORD", "").split(",")
MOST_RECORDED_BYTES = 2 << 30

compiling = threading.RLock()
# By the executable's id. Keeping the executable keeps that id its own.
modules: dict[int, tuple[str, Any]] = {}
calls: dict[str, int] = {}
recorded_bytes = 0


def tell(event: str, **facts: object) -> None:
    with open(f"{TRIAL}/events.jsonl", "ab", buffering=0) as file:
        file.write(json.dumps({"event": event, **facts}).encode() + b"\n")


def keep_trial_flags() -> None:
    """Many programs assign XLA_FLAGS, which would drop the flags that are on trial."""
    flags, putenv = os.fsencode(os.environ.get("JAXSTACK_XLA_FLAGS", "")), os.putenv

    def with_flags(key: Any, value: Any) -> None:
        if os.fsencode(key) == b"XLA_FLAGS" and flags not in os.fsencode(value):
            value = os.fsencode(value) + b" " + flags
        putenv(key, value)

    os.putenv = with_flags
    with_flags("XLA_FLAGS", os.environ.get("XLA_FLAGS", ""))


@contextlib.contextmanager
def errors_into(path: str) -> Iterator[None]:
    """XLA logs to descriptor 2, which a test runner may have taken."""
    with compiling, open(path, "ab") as log:
        usual = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(usual, 2)
            os.close(usual)


def recording_compile(compile_module: Callable[..., Any]) -> Callable[..., Any]:
    def wrapped(backend: Any, computation: Any, *arguments: Any, **keywords: Any) -> Any:
        module = f"{time.time_ns()}-{os.getpid()}"
        folder = f"{TRIAL}/modules/{module}"
        if any(RECORD):
            os.makedirs(folder)
        if "dumps" in RECORD:
            with open(f"{folder}/module.mlir", "w", encoding="utf-8") as file:
                file.write(computation.operation.get_asm(enable_debug_info=False))
            for given in (*arguments, *keywords.values()):
                if hasattr(given, "executable_build_options"):
                    options = given.executable_build_options.debug_options
                    options.xla_dump_to, options.xla_dump_hlo_pass_re = f"{folder}/dump", ".*"
        name = str(computation.operation.attributes["sym_name"]).strip('"')
        tell("compile", module=module, name=name, platform=backend.platform)
        start = time.perf_counter()
        with errors_into(f"{folder}/passes.log") if any(RECORD) else contextlib.nullcontext():
            executable = compile_module(backend, computation, *arguments, **keywords)
        tell("compiled", module=module, seconds=time.perf_counter() - start)
        if "calls" in RECORD:
            modules[id(executable)] = (module, executable)
        return executable

    return wrapped


def keep_arrays(path: str, arrays: list[Any]) -> None:
    global recorded_bytes
    # Tokens and arrays of other hosts have no value here, and such a call is not replayed.
    with contextlib.suppress(Exception):
        recorded_bytes += sum(array.nbytes for array in arrays)
        if recorded_bytes < MOST_RECORDED_BYTES:
            physical = [getattr(array, "_base_array", array) for array in arrays]
            importlib.import_module("_jaxstack_reproduce").save_arrays(path, physical)


def recording_call(call: Callable[..., Any]) -> Callable[..., Any]:
    def wrapped(self: Any, *arguments: Any) -> Any:
        module = modules.get(id(self.xla_executable), ("", None))[0]
        number = calls[module] = calls.get(module, 0) + 1
        # The first calls, and then ever fewer.
        if not module or (number > 4 and number & (number - 1)):
            return call(self, *arguments)
        stem = f"{TRIAL}/modules/{module}/call-{number}"
        kept = [value for at, value in enumerate(arguments) if at in self.kept_var_idx]
        mutable = self.mut.in_mut if getattr(self, "mut", None) else []
        keep_arrays(f"{stem}-inputs.npz", self.in_handler([*kept, *mutable]))
        tell("call", module=module, call=number)
        start = time.perf_counter()
        results = sys.modules["jax"].block_until_ready(call(self, *arguments))
        tell("returned", module=module, call=number, seconds=time.perf_counter() - start)
        keep_arrays(f"{stem}-results.npz", results)
        return results

    return wrapped


def watch(jax: ModuleType) -> None:
    def part(name: str) -> Any:
        return sys.modules.get(name, ModuleType(name))

    tell(
        "jax",
        version=getattr(jax, "__version__", ""),
        file=jax.__file__,
        prefix=sys.prefix,
        commit=getattr(part("jax.version"), "_git_hash", None) or "",
    )
    start = time.perf_counter()
    atexit.register(lambda: tell("exit", seconds=time.perf_counter() - start, calls=calls))
    compiler, pxla = part("jax._src.compiler"), part("jax._src.interpreters.pxla")
    if hasattr(compiler, "compile_or_get_cached"):
        compiler.compile_or_get_cached = recording_compile(compiler.compile_or_get_cached)
    if hasattr(cache := part("jax._src.compilation_cache"), "is_cache_used"):
        cache.is_cache_used = lambda _backend: False
    if "calls" in RECORD and hasattr(pxla, "ExecuteReplicated"):
        pxla.ExecuteReplicated.__call__ = recording_call(pxla.ExecuteReplicated.__call__)
        # Otherwise only a function's first call would pass through Python.
        part("jax._src.pjit")._get_fastpath_data = lambda *_, **__: None


class WatchingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        watch(module)


class JaxFinder:
    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "jax":
            return None
        specs = (other.find_spec(name, path, target) for other in sys.meta_path if other is not cls)  # type: ignore[comparison-overlap,unused-ignore]
        spec = next(filter(None, specs), None)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = WatchingLoader(name, spec.loader.path)
        return spec


def run_hidden_sitecustomize() -> None:
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    if (spec := PathFinder.find_spec("sitecustomize", others)) and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if TRIAL:
    keep_trial_flags()
    sys.meta_path.insert(0, JaxFinder)  # type: ignore[arg-type,unused-ignore]
run_hidden_sitecustomize()
