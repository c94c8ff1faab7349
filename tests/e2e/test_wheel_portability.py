"""Whether a wheel can work wherever its metadata lets it be installed."""

import json
import re
import sys
import zipfile
from pathlib import Path

import jaxlib
import pytest

from binaries import hip_bundle, library, wheel, with_section
from support import PLUGINS, needs, sh
from test_doctor import Site
from test_wheel_audit import audit, problems

HEADERS = Path(jaxlib.__file__).parent / "include"
HANDLER = """
#include "xla/ffi/api/c_api.h"
#undef XLA_FFI_API_MINOR
#define XLA_FFI_API_MINOR 5
#include "xla/ffi/api/ffi.h"
static xla::ffi::Error Idle() { return xla::ffi::Error::Success(); }
XLA_FFI_DEFINE_HANDLER_SYMBOL(IdleHandler, Idle, xla::ffi::Ffi::Bind());
"""


def handler(folder, compiler, *flags):
    path = folder / "libidle.so"
    common = ("-w", "-std=c++17", "-shared", "-fPIC", "-s", f"-I{HEADERS}", "-xc++", "-")
    sh(compiler, *common, *flags, "-o", path, input=HANDLER)
    return path


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    return handler(tmp_path_factory.mktemp("idle"), "g++", "-O2")


def warnings(path):
    return "\n".join(audit(path)[0]["warnings"])


def test_ffi_handlers_need_a_jaxlib_as_new_as_their_headers(idle, tmp_path):
    def made(*lines):
        return wheel(
            tmp_path, {"a/libidle.so": idle}, fields=[f"Requires-Dist: {x}" for x in lines]
        )

    assert "require jaxlib>=0.12.0" in problems(made("jax>=0.8.1"))
    assert "FFI 0.5" in problems(made("jax", "jaxlib==0.11.*"))
    assert "neither jax nor jaxlib" in warnings(made())
    (report,) = audit(made("jax>=0.6", "jaxlib>=0.12"))
    assert (report["binaries"][0]["ffi_version"], report["warnings"]) == ("0.5", [])


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["g++", pytest.param("clang++-14", marks=needs("clang++-14"))])
@pytest.mark.parametrize("flags", ["-O0", "-O1", "-Os", "-O3 -march=haswell", "-O2 -flto"])
def test_the_ffi_version_is_read_whatever_compiled_it(tmp_path, compiler, flags):
    if compiler != "g++":
        flags = flags.removesuffix(" -flto")
    (report,) = audit(wheel(tmp_path, {"a.so": handler(tmp_path, compiler, *flags.split())}))
    assert report["binaries"][0]["ffi_version"] == "0.5"


def test_an_installed_distribution_is_audited_and_doctor_names_it(idle, tmp_path):
    site = Site(tmp_path / "env")
    (site.site / "real.pth").write_text("\n".join(sys.path[1:]))
    file = wheel(tmp_path, {"a/libidle.so": idle}, "my_idle", fields=["Requires-Dist: jax"])
    sh("uv", "pip", "install", "--python", site.path, "--no-deps", "--no-cache", file)
    (report,) = audit("--python", site.path, "My.Idle", status=1)
    assert report["problems"] == audit(file, status=1)[0]["problems"]
    assert "my-idle 1.0" in site.findings()["ffi-version"]["cause"]
    (site.site / "a/libidle.so").unlink()
    assert "not there: a/libidle.so" in problems(site.site / "my_idle-1.0.dist-info")
    asked = sh("jaxstack", "wheel", "audit", "--python", site.path, "my-idel", status=2).stderr
    assert "did you mean `my-idle`" in asked


@pytest.mark.parametrize(
    "source",
    [
        "static struct api a = {sizeof a, 0, 24, 0, 0, MINOR}; void* GetPjrtApi() { return &a; }",
        "void fill(struct api* a) { a->inner = 24; a->none = 0; a->major = 0; a->minor = MINOR; }"
        "void* GetPjrtApi() { static struct api a; fill(&a); return &a; }",
    ],
)
def test_a_plugins_pjrt_version_is_held_against_its_requirements(tmp_path, source):
    def made(minor, wanted):
        text = "struct api { long size, next, inner, none; int major, minor; void* f[99]; };"
        plugin = library(tmp_path / "p.so", text + source, "-O2", f"-DMINOR={minor}")
        return wheel(tmp_path, {"p.so": plugin}, fields=[f"Requires-Dist: {wanted}"])

    assert "require jaxlib>=0.10.2" in warnings(made(112, "jax>=0.9"))
    assert warnings(made(112, "jax>=0.10.2")) == ""
    assert "refuses any before 0.29" in problems(made(25, "jax"))


def test_each_external_library_needs_a_way_to_be_found(tmp_path):
    blas = library(tmp_path / "libcublas.so.12")

    def made(runpath, needed=blas, fields=('Requires-Dist: nvidia-cublas-cu12; extra == "x"',)):
        user = library(tmp_path / "user.so", "", f"-Wl,-rpath,{runpath}", needs=[needed])
        return wheel(tmp_path, {"a/user.so": user, "a/lib/libown.so": own}, fields=fields)

    own = library(tmp_path / "libown.so")
    assert "folder of nvidia-cublas-cu12" in warnings(made("/usr/local/cuda/lib64"))
    (report,) = audit(made("$ORIGIN/../nvidia/cublas/lib"))
    assert report["external_libraries"][0]["folders"] == ["site-packages/nvidia/cublas/lib"]
    assert report["warnings"] == []
    assert "leads only to /home/me/cuda" in warnings(made("/home/me/cuda", fields=()))
    assert "it is in a/lib" in warnings(made("$ORIGIN", own))


def test_hip_code_must_come_from_the_rocm_that_is_named(tmp_path):
    def made(compiler, version):
        path = library(tmp_path / "k.so", f'__asm__(".ident \\"AMD clang version {compiler}\\"");')
        with_section(path, ".hip_fatbin", hip_bundle("gfx942"))
        return wheel(tmp_path, {"k.so": path}, version=version)

    assert "Clang of ROCm 6.4.1" in problems(made("19.0.0git (x roc-6.4.1 1)", "1+rocm7.2.0"))
    assert "Clang of ROCm 7.1.0" in warnings(made("20.0.0git (x roc-7.1.0 1)", "1+rocm7.2.0"))
    assert "AMD's Clang 20" in problems(made("20.0.0git (x)", "1+rocm7.14.0"))
    assert warnings(made("22.0.0git (x roc-7.2.0 1)", "1+rocm7.2.1")) == ""


@needs("nvcc")
def test_ptx_must_come_from_the_cuda_that_is_named(tmp_path):
    cuda = int(re.search(r"release (\d+)", sh("nvcc", "--version").stdout)[1])
    (tmp_path / "k.cu").write_text("__global__ void k(float* x) { *x = 1; }\n")
    sh("nvcc", "-shared", "-Xcompiler=-fPIC", "-arch=sm_80", "k.cu", "-o", "k.so", cwd=tmp_path)
    files = {"k.so": tmp_path / "k.so"}
    assert audit(wheel(tmp_path, files, f"a_cu{cuda}"))[0]["problems"] == []
    assert f"compiler of CUDA {cuda}" in problems(wheel(tmp_path, files, f"a_cuda{cuda - 1}"))


def test_the_published_kernels_have_the_same_audit_when_installed(tmp_path):
    (file,) = PLUGINS.glob("jax_rocm7_plugin*")
    zipfile.ZipFile(file).extractall(tmp_path)
    (packed,), (installed,) = audit(file), audit(*tmp_path.glob("*.dist-info"))
    assert "gfx942" in installed["gpu_targets"]
    for key in ("gpu_targets", "best_platform", "tags", "warnings"):
        assert json.dumps(installed[key]) == json.dumps(packed[key])
