"""Keeps JAX on the CPU. Tests can see JAX_PLATFORMS, so it is set only where it has an effect."""

import os
import pkgutil
from importlib.metadata import entry_points
from importlib.util import find_spec

NVIDIA_DEVICES = ("/dev/nvidia0", "/dev/nvidiactl", "/dev/dxg")
PLUGIN_VARIABLES = ("PJRT_NAMES_AND_LIBRARY_PATHS", "TPU_LIBRARY_PATH", "JAX_FORCE_TPU_INIT")


def has_other_backend() -> bool:
    """Looks for plugins where JAX does, and imports none."""
    package = find_spec("jax_plugins")
    folders = package.submodule_search_locations if package else None
    plugins = [module.name for module in pkgutil.iter_modules(folders or [])]
    plugins += [entry.name for entry in entry_points(group="jax_plugins")]
    # JAX passes over CUDA where there is no such GPU.
    if not any(map(os.path.exists, NVIDIA_DEVICES)):
        plugins = [name for name in plugins if "cuda" not in name]
    return bool(plugins or find_spec("libtpu") or any(map(os.environ.get, PLUGIN_VARIABLES)))


def keep_jax_on_cpu() -> None:
    if os.environ.get("JAX_PLATFORM_NAME", "cpu").lower() != "cpu":
        del os.environ["JAX_PLATFORM_NAME"]
    if os.environ.get("JAX_PLATFORMS") or (find_spec("jax") and has_other_backend()):
        os.environ["JAX_PLATFORMS"] = "cpu"
