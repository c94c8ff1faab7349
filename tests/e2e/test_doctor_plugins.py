"""`doctor` goes by what the installed plugin's files say, and then starts JAX."""

import json
import os
import shutil
import zipfile

import pytest

from binaries import library
from support import PLUGINS, sh
from test_doctor import Site

OUTER_LINKER = ["unable to find ld.lld in PATH", "LLVM_PATH", "ROCM_PATH"]
OUTER_BITCODE = ["ocml.bc", "HIP_DEVICE_LIB_PATH"]
BUILT_IN = ["ld.lld (in-process) failed", "Error loading embeded device lib."]
DEVICE = """
import types
numpy = types.SimpleNamespace(arange=range)
def jit(function): {compile}; return lambda x: 12
def devices():
    {start}
    client = types.SimpleNamespace(platform_version="{platform}")
    return [types.SimpleNamespace(client=client, platform="cpu", device_kind="Radeon")]
"""


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "env")


def rocm(folder, version):
    (folder / ".info").mkdir(parents=True, exist_ok=True)
    (folder / ".info/version").write_text(version)
    return str(folder)


def plugin(site, version, texts=(), **options):
    site.jax(version)
    site.kernels("7", version)
    source = "".join(f'const char* t{i} = "{text}";' for i, text in enumerate(texts))
    return site.pjrt("7", version, source=source, **options)


def on_wsl(tmp_path, site):
    """The findings on a machine whose only device, beside the usual ones, is WSL's."""
    script = """set -e; mkdir -p dev; : >dev/dxg
    for n in null zero urandom; do : >dev/$n; mount --bind /dev/$n dev/$n; done
    mount --rbind dev /dev; exec jaxstack doctor --json --python "$0" """
    if sh("unshare", "-rm", "true", status=None).returncode or os.path.exists("/sys/class/kfd"):
        pytest.skip("needs user namespaces, and no AMD GPU")
    done = sh("unshare", "-rm", "sh", "-c", script, site.path, cwd=tmp_path, status=None)
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("version", "texts", "flags", "expected"),
    [
        ("0.7.1", OUTER_LINKER + OUTER_BITCODE, "", ["rocm-linker", "rocm-bitcode"]),
        ("0.7.1", OUTER_LINKER + OUTER_BITCODE + BUILT_IN, "", ["rocm-linker"]),
        ("0.9.1", OUTER_LINKER + OUTER_BITCODE + BUILT_IN, "", []),
        ("0.9.1", OUTER_LINKER + BUILT_IN, "--xla_gpu_use_inprocess_lld=false", ["rocm-linker"]),
        ("0.11.0", BUILT_IN, "--xla_gpu_use_inprocess_lld=false", []),
    ],
)
def test_what_is_built_in_is_not_asked_for(site, tmp_path, version, texts, flags, expected):
    plugin(site, version, texts)
    root = rocm(tmp_path / "rocm", "7.2.0")
    assert list(site.findings(ROCM_PATH=root, XLA_FLAGS=flags)) == expected


@pytest.mark.parametrize("knows", [True, False])
def test_a_cure_sets_only_a_variable_that_the_plugin_reads(site, tmp_path, knows):
    plugin(site, "0.7.1", ["ld.lld", "ocml.bc", *["HIP_DEVICE_LIB_PATH"] * knows])
    folder = library(tmp_path / "rocm/lib/llvm/amdgcn/bitcode/ocml.bc").parent
    cure = site.findings(ROCM_PATH=rocm(tmp_path / "rocm", "7.2.0"))["rocm-bitcode"]["cure"]
    assert (cure == f"export HIP_DEVICE_LIB_PATH={folder}", "a link" in cure) == (knows, not knows)


def test_the_cure_is_never_the_rocm_that_is_installed(site, tmp_path):
    plugin(site, "0.12.0", BUILT_IN, needs=[library(tmp_path / "built/librocm_sysdeps_drm.so.2")])
    root = rocm(tmp_path / "rocm", "7.2.0")
    assert "another plugin" in site.findings(ROCM_PATH=root)["library-missing"]["cure"]
    metadata = site.site / "jax_rocm7_pjrt-0.12.0.dist-info/METADATA"
    metadata.write_text("Name: jax-rocm7-pjrt\nSummary: A plugin (ROCm:7.14.0)\n")
    found = site.findings(ROCM_PATH=root)
    assert found["library-missing"]["cure"].startswith("install ROCm 7.14.0, ")
    assert "built for ROCm 7.14.0, but ROCm 7.2.0" in found["rocm-version"]["cause"]
    found = site.findings(ROCM_PATH=rocm(tmp_path / "rocm", "7.14.1"))
    assert list(found) == ["library-missing"]
    assert "install ROCm" not in found["library-missing"]["cure"]
    library(tmp_path / "rocm/lib/librocm_sysdeps_drm.so.3")
    assert site.findings(ROCM_PATH=root)["library-soname"]["cure"].startswith("ROCm 7.14.1 in ")


def test_the_published_plugin_needs_no_linker_and_no_bitcode(site, tmp_path):
    for packed in PLUGINS.glob("jax_rocm7*"):
        zipfile.ZipFile(packed).extractall(site.site)
    site.jax("0.10.2")
    env = {"ROCM_PATH": rocm(tmp_path / "rocm", "7.99.0")}
    assert {name.partition("-")[0] for name in site.findings(**env)} == {"library"}
    assert "rocm-linker" in site.findings(**env, XLA_FLAGS="--xla_gpu_use_inprocess_lld=false")
    shutil.rmtree(site.path)


@pytest.mark.parametrize(
    ("paths", "expected"), [("/sys/class/kfd", ["gpu-discovery"]), ("/sys/class/kfd /dev/dxg", [])]
)
def test_a_plugin_may_not_know_wsl(site, tmp_path, paths, expected):
    plugin(site, "0.8.0").with_name("__init__.py").write_text(f"PATHS = {paths.split()}")
    assert [finding["id"] for finding in on_wsl(tmp_path, site)["findings"]] == expected


@pytest.mark.parametrize(
    ("behaviour", "backend", "said"),
    [
        ({}, "rocm", "collectives"),
        ({"platform": "cpu"}, "cpu", "runs on the CPU"),
        ({"start": "raise RuntimeError('hipErrorOutOfMemory')"}, None, "holds the GPU's memory"),
        ({"compile": "__import__('time').sleep(60)"}, "rocm", "whether JAX computes, since it"),
    ],
)
def test_jax_is_started_where_the_files_show_no_fault(site, tmp_path, behaviour, backend, said):
    plugin(site, "0.8.0")
    usual = {"start": "pass", "compile": "pass", "platform": "rocm"}
    (site.site / "jax/__init__.py").write_text(DEVICE.format(**usual | behaviour))
    report = on_wsl(tmp_path, site)
    assert (report["backend"] or {}).get("name") == backend
    assert said in json.dumps([report["findings"], report["unchecked"]])


def test_kernels_must_find_cudas_runtime_before_the_plugin_preloads_it(site, tmp_path):
    site.jax("0.10.2")
    kernels = site.package("jax_cuda12_plugin", "0.10.2") / "_solver.so"
    library(kernels, 'char* name = "libcudart.so.12";', "-Wl,-rpath,$ORIGIN/../nvidia/cu/lib")
    start = '_load("cu", ["libcudart.so.12"])'
    folder = site.package("jax_plugins/xla_cuda12", "0.10.2", "jax_cuda12_pjrt", __init__=start)
    library(folder / "xla_cuda_plugin.so")
    runtime = library(tmp_path / "layer/nvidia/cu/lib/libcudart.so.12")
    env = {"PYTHONPATH": str(tmp_path / "layer")}
    assert f"LD_LIBRARY_PATH={runtime.parent}$" in site.findings(**env)["library-late"]["cure"]
    assert "library-late" not in site.findings(**env, LD_LIBRARY_PATH=str(runtime.parent))
    shutil.move(tmp_path / "layer/nvidia", site.site)
    assert "library-late" not in site.findings()
