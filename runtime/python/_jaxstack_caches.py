"""Installed by jaxstack: gives each build entries of its own in JAX's and XLA's caches.

Those are keyed by version at most, which a rebuild does not change. Three of JAX's modules are
wrapped as they are imported, so this also reaches a cache that the program itself names.
"""

import base64
import csv
import functools
import hashlib
import json
import os
import re
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

CACHE_FLAG = r"xla_\w*cache_(?:dir|file)"
HSACO_FOLDER = "TF_XLA_HSACO_CACHE_DIR"


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@functools.cache
def build_id() -> str:
    """A digest of the libraries of each distribution that jaxstack has installed here."""
    receipts = Path(sys.prefix).glob(".jaxstack-receipts/*/*.json")
    names = {normalized(json.loads(path.read_bytes())["distribution"]) for path in receipts}
    libraries: dict[str, str] = {}
    # A saved build comes first.
    for info in (info for folder in sys.path for info in Path(folder).glob("*.dist-info")):
        name = normalized(info.name.partition("-")[0])
        if name not in names or not (info / "RECORD").exists():
            continue
        names.remove(name)
        for row in csv.reader((info / "RECORD").read_text("utf-8").splitlines()):
            if len(row) > 1 and re.search(r"\.so($|\.[^/]*$)", row[0]):
                libraries[row[0]] = base64.urlsafe_b64decode(row[1][7:] + "=").hex()
    lines = "".join(f"{path} {libraries[path]}\n" for path in sorted(libraries))
    return hashlib.sha256(lines.encode()).hexdigest()[:16]


def for_build(name: str, place: str) -> str:
    """The place of a cache for this build. It may already be that of another."""
    if f"jaxstack-{build_id()}" in place:
        return place
    place = re.sub(r"[/.]jaxstack-[0-9a-f]{16}$", "", place).rstrip("/")
    return f"{place}{'.' if name.endswith('file') else '/'}jaxstack-{build_id()}"


def separate_variables() -> None:
    if flags := os.environ.get("XLA_FLAGS"):
        os.environ["XLA_FLAGS"] = re.sub(
            rf"""(--{CACHE_FLAG})=(?:(["'])(.+?)\2|([^\s"']\S*))""",
            lambda m: "{0}={1}{2}{1}".format(m[1], m[2] or "", for_build(m[1], m[3] or m[4])),
            flags,
        )
    if folder := os.environ.get(HSACO_FOLDER):
        # XLA makes only the last part of it.
        os.environ[HSACO_FOLDER] = for_build(HSACO_FOLDER, folder)
        os.makedirs(os.environ[HSACO_FOLDER], exist_ok=True)


def before_backends(backends: Callable[[], Any]) -> Callable[[], Any]:
    is_first = True

    @functools.wraps(backends)
    def wrapped() -> Any:
        nonlocal is_first
        if is_first:
            is_first = False
            separate_variables()
            # Some of AMD's forks keep that cache in /tmp unless it is turned off.
            if HSACO_FOLDER not in os.environ:
                os.putenv(HSACO_FOLDER, "")
        return backends()

    return wrapped


def with_separate_caches(get_options: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(get_options)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        options = get_options(*arguments, **keywords)
        debug = options.executable_build_options.debug_options
        for name in cache_options(debug.__class__):
            if place := getattr(debug, name):
                setattr(debug, name, for_build(name, place))
        return options

    return wrapped


@functools.cache
def cache_options(kind: type) -> list[str]:
    return [name for name in dir(kind) if re.fullmatch(CACHE_FLAG, name)]


def with_build_id(custom_hook: Callable[[], str]) -> Callable[[], str]:
    return lambda: custom_hook() + build_id()


WRAPPERS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "jax._src.cache_key": ("custom_hook", with_build_id),
    "jax._src.compiler": ("get_compile_options", with_separate_caches),
    "jax._src.xla_bridge": ("backends", before_backends),
}


class WrappingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        separate_variables()
        super().exec_module(module)
        function, wrap = WRAPPERS[module.__name__]
        if hasattr(module, function):
            setattr(module, function, wrap(getattr(module, function)))
        else:
            print(
                f"jaxstack: this JAX has no {module.__name__}.{function}, so a cache is kept apart "
                "for each build only if a variable names it before `jaxstack run`",
                file=sys.stderr,
            )


def find_with_build(name: str, path: list[str] | None) -> ModuleSpec | None:
    spec = PathFinder.find_spec(name, path)
    if spec and isinstance(spec.loader, SourceFileLoader):
        spec.loader = WrappingLoader(name, spec.loader.path)
    return spec
