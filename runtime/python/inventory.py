"""Finds JAX's packages and plugins as an import would, and imports none of them."""

import json
import os
import re
import sys
import sysconfig
from importlib.util import find_spec


def entries(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder or "."))
    except OSError:
        return []


def folders_of(name: str) -> list[str]:
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        return []
    found = spec.submodule_search_locations if spec else None
    return [os.path.abspath(folder) for folder in found or []]


def package_folder(name: str) -> str:
    # A checkout or a leftover folder of that name is only a namespace package.
    folders = [f for f in folders_of(name) if any(e.endswith((".py", ".so")) for e in entries(f))]
    return folders[0] if folders else ""


distributions: dict[str, str] = {}
names = {"jax", "jaxlib"}
for site in sys.path:
    for entry in entries(site):
        if match := re.fullmatch(r"((?:jax|rocm)[^-]*)-([^-]+)\.dist-info", entry, re.IGNORECASE):
            distributions.setdefault(re.sub(r"[_.]+", "-", match[1].lower()), match[2])
        # An editable install has only its .dist-info here.
        if match := re.match(r"jax_(?:rocm|cuda)\d+_plugin\b", entry):
            names.add(match[0])

packages = {name: package_folder(name) for name in names}
for folder in folders_of("jax_plugins"):
    for entry in entries(folder):
        if os.path.isfile(os.path.join(folder, entry, "__init__.py")):
            packages.setdefault(f"jax_plugins.{entry}", os.path.join(folder, entry))

result = {
    "program": os.path.realpath("/proc/self/exe"),
    "version": "{}.{}.{}".format(*sys.version_info),
    "prefixes": [sys.prefix, sys.base_prefix],
    "include": sysconfig.get_path("include"),
    "sites": [os.path.abspath(site) for site in sys.path if site],
    "packages": {name: folder for name, folder in packages.items() if folder},
    "distributions": distributions,
    # A wrapper script may have changed these.
    "library_path": os.environ.get("LD_LIBRARY_PATH", ""),
    "preload": os.environ.get("LD_PRELOAD", ""),
}
sys.stdout.flush()
text = "\njaxstack-answer " + json.dumps(result, ensure_ascii=False) + "\n"
sys.stdout.buffer.write(text.encode(errors="replace"))
