"""A folder of wheels shaped like JAX's and NVIDIA's, whose `import jax` fails as the real one does."""

import sysconfig

from binaries import library, wheel

JAX = """
import importlib, pathlib
import jaxlib.version, ml_dtypes, jax_plugins, numpy
from jax import version
assert jaxlib.version._version == version._version
assert ml_dtypes.VERSION >= "0.5" and numpy.VERSION >= "2"
site = pathlib.Path(__file__).parents[1]
(backend,) = [path.parent for path in site.glob("jax_plugins/*/__init__.py")]
importlib.import_module(f"jax_plugins.{backend.name}").start(site)

from types import SimpleNamespace as N
devices = lambda: [N(client=N(platform_version="cuda"), device_kind="Stand-in")]
jit = lambda f: lambda x: 12
numpy.arange = range
"""

BACKEND = """
import ctypes, importlib, os, subprocess, jaxlib.version
def start(site):
    def _load(package, names):
        ctypes.CDLL(str(site / "nvidia" / package / "lib" / names[0]))
{loads}
    kernels = importlib.import_module("jax_cuda{cuda}_plugin.version")
    assert kernels._version == jaxlib.version._version
    ctypes.CDLL(str(site / "jax_cuda{cuda}_plugin/_solver.so"))
    assert ctypes.CDLL("libcudnn.so.9").version() == {cuda}98
    gpu = float(subprocess.check_output(["nvidia-smi"], text=True).split(",")[0])
    ptxas = subprocess.check_output([site / "nvidia/{nvcc}/bin/ptxas"], text=True)
    assert gpu >= {oldest} and (gpu < 10 or ptxas.split("V")[1] >= "12.8")
"""

SONAMES = {
    12: "cudart.so.12 cublas.so.12 cufft.so.11 cusolver.so.11 cusparse.so.12 cupti.so.12",
    13: "cudart.so.13 cublas.so.13 cufft.so.12 cusolver.so.12 cusparse.so.12 cupti.so.13",
}


class Index:
    def __init__(self, path):
        self.path, self.built = path / "wheels", path / "built"
        for version in ("0.8.0", "0.10.2"):
            self.jax(version)
            for cuda in (12, 13):
                self.plugin(cuda, version)
        for name, version in [("ml_dtypes", "0.4.1"), ("ml_dtypes", "0.5.1"), ("numpy", "1.26")]:
            self.add(name, version, {f"{name}/__init__.py": f"VERSION = '{version}'"})
        self.add("numpy", "2.3", {"numpy/__init__.py": "VERSION = '2.3'"})
        self.add("ml_dtypes", "0.5.0", {"ml_dtypes/__init__.py": "raise ImportError('bad ABI')"})
        self.add("scipy", "1.11", {"scipy/__init__.py": ""}, "numpy<2")
        self.add("scipy", "1.15", {"scipy/__init__.py": ""}, "numpy<3")
        self.toolkit()

    def add(self, name, version, files, *requirements):
        files = {k: v.encode() if isinstance(v, str) else v for k, v in files.items()}
        fields = [f"Requires-Dist: {line}" for line in requirements]
        fields += ["Provides-Extra: with-cuda"]
        return wheel(self.path, files, name, version, "py3-none-any", fields)

    def jax(self, version):
        text = f"_version = '{version}'\n_minimum_jaxlib_version = '{version}'\n"
        files = {"jax/__init__.py": JAX, "jax/version.py": text}
        self.add(
            "jax", version, files, f"jaxlib=={version}", "ml_dtypes>=0.5.0", "numpy>=2", "scipy"
        )
        self.add("jaxlib", version, {"jaxlib/__init__.py": "", "jaxlib/version.py": text})

    def plugin(self, cuda, version):
        loads = [f'    _load("cu{cuda}", ["lib{name}"])' for name in SONAMES[cuda].split()]
        source = BACKEND.format(
            loads="\n".join([*loads, '    _load("cudnn", ["libcudnn.so.9"])']),
            cuda=cuda,
            nvcc="cuda_nvcc" if cuda == 12 else "cu13",
            oldest=5 if cuda == 12 else 7.5,
        )
        folder = f"jax_plugins/xla_cuda{cuda}"
        files = {
            f"{folder}/__init__.py": source,
            f"{folder}/xla_cuda_plugin.so": self.library("xla_cuda_plugin.so"),
        }
        self.add(f"jax_cuda{cuda}_pjrt", version, files)
        folder = f"jax_cuda{cuda}_plugin"
        files = {
            f"{folder}/version.py": f"_version = '{version}'",
            f"{folder}/_solver.so": self.module("_solver"),
        }
        nvcc = "nvidia-cuda-nvcc-cu12>=12.6" if cuda == 12 else "nvidia-cuda-nvcc>=13"
        wheels = [f"nvidia-cudnn-cu{cuda}>=9.8", f"nvidia-cuda-runtime-cu{cuda}", nvcc]
        extra = [f'{name}; sys_platform == "linux" and extra == "with-cuda"' for name in wheels]
        self.add(folder, version, files, f"jax-cuda{cuda}-pjrt=={version}", *extra)

    def library(self, name):
        path = self.built / name
        return path if path.exists() else library(path)

    def module(self, name):
        """One that Python can import, as `doctor` does when it starts JAX."""
        path = self.built / f"{name}.so"
        source = f'#include <Python.h>\nstatic PyModuleDef d = {{PyModuleDef_HEAD_INIT, "{name}"}};'
        source += f"PyObject* PyInit_{name}() {{ return PyModule_Create(&d); }}"
        flags = ("-std=gnu11", "-I", sysconfig.get_path("include"))
        return path if path.exists() else library(path, source, *flags)

    def jit_link(self, folder, *functions):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "map").write_text("libnvJitLink.so.12 { *; };")
        source = "".join(f"void {name}() {{}}" for name in functions)
        return library(folder / "libnvJitLink.so.12", source, f"-Wl,--version-script={folder}/map")

    def toolkit(self):
        for version, functions in [("12.1", ["link_1"]), ("12.9", ["link_1", "link_9"])]:
            jit_link = self.jit_link(self.built / version, *functions)
            files = {"nvidia/nvjitlink/lib/libnvJitLink.so.12": jit_link}
            self.add("nvidia_nvjitlink_cu12", version, files)
        rpath = "-Wl,-rpath,$ORIGIN/../../nvjitlink/lib"
        library(self.built / "libcusparse.so.12", "f() { link_9(); }", rpath, needs=[jit_link])
        for cuda, names in SONAMES.items():
            files = {f"nvidia/cu{cuda}/lib/lib{n}": self.library(f"lib{n}") for n in names.split()}
            self.add(f"nvidia_cuda_runtime_cu{cuda}", f"{cuda}.0", files, "nvidia-nvjitlink-cu12")
        for cuda, minor in [(12, 1), (12, 8), (13, 8)]:
            cudnn = library(self.built / "libcudnn.so.9", f"version() {{ return {cuda}9{minor}; }}")
            files = {"nvidia/cudnn/lib/libcudnn.so.9": cudnn}
            self.add(f"nvidia_cudnn_cu{cuda}", f"9.{minor}", files)
        for version in ("12.6", "12.9", "13.0"):
            name, folder = ("_cu12", "cuda_nvcc") if version < "13" else ("", "cu13")
            files = {
                f"nvidia/{folder}/bin/ptxas": f"#!/bin/sh\necho 'release {version}, V{version}.1'\n",
                f"nvidia/{folder}/nvvm/libdevice/libdevice.10.bc": "",
            }
            self.add(f"nvidia_cuda_nvcc{name}", version, files)
