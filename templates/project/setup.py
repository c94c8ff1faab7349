"""Gives setuptools what depends on the build, and has CMake compile the libraries."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
BACKEND = os.environ.get("JAXKIT_BACKEND", "cpu")
TARGETS = os.environ.get("JAXKIT_GPU_TARGETS", "")
# As `jaxkit_add_module` decides it. One wheel then serves every later Python too.
STABLE_ABI = sys.version_info >= (3, 12) and "t" not in sys.abiflags
STABLE_ABI &= os.environ.get("JAXKIT_STABLE_ABI") != "0"


def toolkit_major(program: str, variable: str, usual_root: str, marker: str) -> int:
    root = os.environ.get(variable)
    path = f"{root}/bin" if root else f"{os.environ['PATH']}:{usual_root}/bin"
    if not (compiler := shutil.which(program, path=path)):
        sys.exit(
            f"Cannot find {program}. Install it, or set {variable} to the folder above its bin/."
        )
    if program == "nvcc":
        os.environ.setdefault("CUDACXX", compiler)
    said = subprocess.run(
        [compiler, "--version"], capture_output=True, text=True, check=True
    ).stdout
    return int(said.partition(marker)[2].partition(".")[0])


def describe_backend() -> tuple[str, list[str]]:
    """What follows the version in the wheel's name, and what JAX needs to reach the GPU."""
    if BACKEND == "cpu":
        return "", []
    if BACKEND not in ("cuda", "rocm") or not TARGETS:
        sys.exit(
            "Set JAXKIT_BACKEND to cpu, cuda or rocm, and JAXKIT_GPU_TARGETS to sm_90 or the like."
        )
    if BACKEND == "cuda":
        major = toolkit_major("nvcc", "CUDA_HOME", "/usr/local/cuda", "release ")
        return f"+cuda{major}", [f"jax[cuda{major}]"]
    major = toolkit_major("hipcc", "ROCM_PATH", "/opt/rocm", "HIP version:")
    return f"+rocm{major}", [f"jax-rocm{60 if major == 6 else major}-plugin"] * (major >= 6)


class BuildWithCMake(build_ext):
    def run(self) -> None:
        build = Path(self.build_temp, BACKEND).resolve()
        # pip's build environment, whose headers CMake remembers, is another each time.
        (build / "CMakeCache.txt").unlink(missing_ok=True)
        prefix = ROOT / "python" if self.inplace else Path(self.build_lib).resolve()
        settings = {
            "CMAKE_BUILD_TYPE": "Release",
            "Python_EXECUTABLE": sys.executable,
            "JAXKIT_BACKEND": BACKEND,
            "JAXKIT_GPU_TARGETS": TARGETS,
        }
        options = [f"-D{name}={value}" for name, value in settings.items()]
        jobs = str(len(os.sched_getaffinity(0)))
        subprocess.run(["cmake", "-S", ROOT, "-B", build, *options], check=True)
        subprocess.run(["cmake", "--build", build, "--parallel", jobs], check=True)
        subprocess.run(["cmake", "--install", build, "--prefix", prefix], check=True)


(release,) = re.findall(r'^VERSION = "(.*)"', (ROOT / "BUILD.bazel").read_text(), re.MULTILINE)
local_version, plugin = describe_backend()
setup(
    version=release + local_version,
    # XLA refuses handlers from newer headers than its own.
    install_requires=[
        "jax>=0.6",
        f"jaxlib>={version('jaxlib').partition('+')[0]}",
        "scipy",  # It has the LAPACK for `lu`.
        *plugin,
    ],
    ext_modules=[Extension("myproject._native", sources=[])],
    cmdclass={"build_ext": BuildWithCMake},
    options={"bdist_wheel": {"py_limited_api": "cp312"}} if STABLE_ABI else {},
)
