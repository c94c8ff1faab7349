import json
import os
import shutil
import sys
import sysconfig
import zipfile

import pytest

from binaries import library, versioned
from support import PLUGINS, sh


class Site:
    """An environment with look-alikes of JAX's packages: only what their versions and names say."""

    def __init__(self, path):
        sh(sys.executable, "-m", "venv", "--without-pip", path)
        self.path = path
        self.site = next(path.glob("lib/*/site-packages"))

    def package(self, folder, version, distribution=None, **files):
        (self.site / folder).mkdir(parents=True, exist_ok=True)
        info = self.site / f"{distribution or folder}-{version}.dist-info"
        info.mkdir(exist_ok=True)
        files = {"__init__": "", "version": f'_version = "{version}"\r\n'} | files
        for name, text in files.items():
            (self.site / folder / f"{name}.py").write_text(text)
        return self.site / folder

    def jax(self, jax="0.8.0", jaxlib=None, minimum=None, knows=("7", "60"), scan=""):
        lines = f"_version = \"{jax}\"\n_minimum_jaxlib_version = '{minimum or jax}'\n"
        self.package("jax", jax)
        (self.site / "jax/version.py").write_text(lines)
        names = [f"jax_rocm{number}_plugin" for number in knows]
        self.package("jaxlib", jaxlib or jax, plugin_support=f"NAMES = {names}\n{scan}")

    def kernels(self, space="7", version="0.8.0"):
        return library(self.package(f"jax_rocm{space}_plugin", version) / "_solver.so")

    def pjrt(self, space="7", version="0.8.0", *flags, source="", needs=()):
        folder = self.package(f"jax_plugins/xla_rocm{space}", version, f"jax_rocm{space}_pjrt")
        return library(folder / "xla_rocm_plugin.so", source, *flags, needs=needs)

    def findings(self, *arguments, **env):
        """By id, without that of this machine's lack of a GPU."""
        done = sh(
            "jaxstack", "doctor", "--json", "--python", self.path, *arguments, env=env, status=None
        )
        report = json.loads(done.stdout)
        assert done.returncode == (not report["ok"])
        assert all(f["cause"] and f["evidence"] and f["cure"] for f in report["findings"])
        return {f["id"]: f for f in report["findings"] if f["id"] != "no-gpu"}

    def loads(self, path, **env):
        program = f"import ctypes; ctypes.CDLL({str(path)!r})"
        return sh(self.path / "bin/python", "-c", program, env=env, status=None).returncode == 0


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "an env")


@pytest.fixture
def rocm_site(site):
    site.jax()
    site.kernels()
    return site


@pytest.mark.parametrize(
    ("jax", "kernels", "pjrts", "expected"),
    [
        ({}, [("7", "0.8.0")], [("7", "0.8.0")], []),
        ({"jaxlib": "0.8.0.dev1+x"}, [], [], []),
        ({"jaxlib": "0.7.2"}, [], [], ["jaxlib-version"]),
        ({"jaxlib": "0.10.0"}, [], [], ["jaxlib-version"]),
        ({"jax": "0.10.2", "jaxlib": "0.10.1", "minimum": "0.10.1"}, [], [], []),
        ({}, [("7", "0.7.1")], [("7", "0.7.1")], ["plugin-version"]),
        ({"jax": "0.9.1"}, [("7", "0.9.0")], [("7", "0.9.0")], []),
        ({"knows": ["60"]}, [("7", "0.8.0")], [("7", "0.8.0")], ["plugin-namespace"]),
        ({"jax": "0.11.1", "scan": "iter_modules()"}, [("11", "0.11.1")], [("11", "0.11.1")], []),
        ({"jax": "0.12.0"}, [("11", "0.12.0")], [("11", "0.12.0")], ["plugin-namespace"]),
        ({}, [("7", "0.8.0")], [("60", "0.8.0")], ["plugin-namespace"]),
        ({}, [("7", "0.8.0")], [("7", "0.7.1")], ["pjrt-version"]),
        ({}, [("7", "0.8.0")], [], ["half-plugin"]),
        ({}, [("7", "0.8.0")], [("7", "0.8.0"), ("60", "0.8.0")], ["two-plugins"]),
    ],
)
def test_versions_follow_the_rules_of_that_jax(site, jax, kernels, pjrts, expected):
    site.jax(**jax)
    for package in kernels:
        site.kernels(*package)
    for package in pjrts:
        site.pjrt(*package)
    assert list(site.findings()) == expected


def test_a_missing_library_is_traced(rocm_site, tmp_path):
    blas = library(tmp_path / "built/librocblas.so.5")
    plugin = rocm_site.pjrt("7", "0.8.0", "-Wl,-rpath,$ORIGIN/../../rocm/lib", needs=[blas])
    missing = rocm_site.findings()["library-missing"]
    assert "librocblas.so.5 is needed by xla_rocm_plugin.so" in missing["evidence"]
    assert (
        f"looked in RUNPATH of xla_rocm_plugin.so: {rocm_site.site}/rocm/lib" in missing["evidence"]
    )

    older = library(rocm_site.site / "rocm/lib/librocblas.so.4")
    assert str(older) in rocm_site.findings()["library-soname"]["evidence"][0]

    root = tmp_path / "my rocm"
    (root / "lib").mkdir(parents=True)
    shutil.copy(blas, root / "lib")
    cure = rocm_site.findings(ROCM_PATH=str(root))["library-elsewhere"]["cure"]
    assert not rocm_site.loads(plugin)
    path = sh("sh", "-c", f'{cure}; echo "$LD_LIBRARY_PATH"').stdout.strip()
    assert rocm_site.loads(plugin, LD_LIBRARY_PATH=path)
    assert not rocm_site.findings(LD_LIBRARY_PATH=path)


def test_an_old_or_hiding_copy_is_named(rocm_site, tmp_path):
    new = versioned(tmp_path / "new/libsolver.so.1", "A", "B")
    old = versioned(tmp_path / "old/libsolver.so.1", "A")
    other = versioned(tmp_path / "other/libsolver.so.1", "A", "B")
    plugin = rocm_site.pjrt(
        "7", "0.8.0", f"-Wl,-rpath,{new.parent}", source="g() { f_B(); }", needs=[new]
    )
    assert not rocm_site.findings()

    assert not rocm_site.loads(plugin, LD_LIBRARY_PATH=str(old.parent))
    hidden = rocm_site.findings(LD_LIBRARY_PATH=str(old.parent))["library-hidden"]
    assert (hidden["severity"], hidden["cure"]) == (
        "fault",
        f"take {old.parent} out of LD_LIBRARY_PATH",
    )
    assert (
        rocm_site.findings(LD_LIBRARY_PATH=str(other.parent))["library-hidden"]["severity"]
        == "warning"
    )

    shutil.copy(old, new)
    assert "lacks B" in rocm_site.findings()["library-too-old"]["cause"]
    new.write_bytes(old.read_bytes()[:5000])
    assert "shorter than" in rocm_site.findings()["library-damaged"]["evidence"][0]


def test_the_installed_rocm_must_fit_and_be_whole(rocm_site, tmp_path):
    rocm_site.pjrt()
    root = tmp_path / "rocm"
    (root / ".info").mkdir(parents=True)
    (root / ".info/version").write_text("6.4.3-128\n")
    assert (
        "ROCm 6.4.3 is installed"
        in rocm_site.findings(ROCM_PATH=str(root))["rocm-version"]["cause"]
    )
    (root / ".info/version").write_text("7.2.0\n")
    library(root / "lib/llvm/bin/ld.lld")
    findings = rocm_site.findings(ROCM_PATH=str(root))
    assert set(findings) == {"rocm-linker", "rocm-bitcode"}
    assert findings["rocm-linker"]["cure"] == f"export LLVM_PATH={root}/lib/llvm"
    library(root / "amdgcn/bitcode/ocml.bc")
    assert not rocm_site.findings(ROCM_PATH=str(root), LLVM_PATH=f"{root}/lib/llvm")


def test_a_crash_on_import_is_a_finding(rocm_site):
    plugin = rocm_site.pjrt(
        source="__attribute__((constructor)) void g() { *(volatile int*)0 = 1; }"
    )
    (rocm_site.site / "jax/__init__.py").write_text(f"import ctypes; ctypes.CDLL({str(plugin)!r})")
    assert not rocm_site.findings()
    assert "SIGSEGV" in rocm_site.findings("--deep")["backend"]["evidence"][0]


def test_the_published_rocm_plugin_without_rocm(site):
    for packed in PLUGINS.glob("jax_rocm7*"):
        zipfile.ZipFile(packed).extractall(site.site)
    (site.site / "real.pth").write_text("\n".join(sys.path[1:]))
    findings = site.findings("--deep")
    assert "librccl.so.1 is needed by xla_rocm_plugin.so" in findings["library-missing"]["evidence"]
    assert any("/opt/rocm/lib" in line for line in findings["library-missing"]["evidence"])
    assert "runs on the CPU" in findings["backend"]["cause"]
    shutil.rmtree(site.path)


def test_a_healthy_environment_has_no_findings(tmp_path):
    report = json.loads(sh("jaxstack", "doctor", "--deep", "--json", cwd=tmp_path).stdout)
    assert (report["findings"], report["backend"]["name"]) == ([], "cpu")
    asked = sh("jaxstack", "doctor", cwd=tmp_path, env={"JAX_PLATFORMS": "rocm"}, status=1).stdout
    assert "no plugin provides it" in asked
    assert "--deep tries that" in sh("jaxstack", "doctor", cwd=tmp_path).stdout


def test_a_flag_that_xla_refuses_is_the_first_finding(tmp_path):
    env = {"XLA_FLAGS": "--xla_gone=1"}
    done = sh("jaxstack", "doctor", "--deep", "--json", cwd=tmp_path, env=env, status=1)
    first = json.loads(done.stdout)["findings"][0]
    assert first["cure"] == "take that flag out of XLA_FLAGS"
    assert "--xla_gone" in " ".join(first["evidence"])


def test_libraries_bind_in_the_order_of_the_imports(site, tmp_path):
    site.jax()
    old = versioned(tmp_path / "old/libshared.so.1", "A")
    new = versioned(tmp_path / "new/libshared.so.1", "A", "B")
    modules = {"_a": (new, "f_B"), "_z": (old, "f_A")}
    for name, (needed, function) in modules.items():
        source = f'#include <Python.h>\nstatic PyModuleDef d = {{PyModuleDef_HEAD_INIT, "{name}"}};'
        source += f"PyObject* PyInit_{name}() {{ {function}(); return PyModule_Create(&d); }}"
        flags = ["-I", sysconfig.get_path("include"), f"-Wl,-rpath,{needed.parent}"]
        library(site.site / f"jaxlib/{name}.so", source, *flags, needs=[needed])
    for order, works in [("_a, _z", True), ("_z, _a", False)]:
        (site.site / "jax/__init__.py").write_text(f"from jaxlib import ({order})\n")
        done = sh(site.path / "bin/python", "-B", "-c", "import jax", status=None)
        faults = [f for f in site.findings().values() if f["severity"] == "fault"]
        assert (done.returncode == 0, not faults) == (works, works)


def test_what_is_no_python_is_told_apart(site):
    assert "not-installed" in site.findings()
    assert "no Python at" in sh("jaxstack", "doctor", "--python", "/nowhere", status=2).stderr
    assert "does not run" in sh("jaxstack", "doctor", "--python", "/bin/false", status=1).stdout


def test_a_workspace_is_rehearsed_and_not_changed(fresh, remotes, clone, tmp_path):
    def ids(workspace, status, **env):
        report = json.loads(workspace("doctor", "--json", status=status, env=env).stdout)
        return {finding["id"]: finding["cause"] for finding in report["findings"]}

    before = sorted(fresh.path.rglob("*"))
    assert list(ids(fresh, 0)) == ["no-environment"]
    found = ids(fresh, 1, JAXSTACK_BAZEL_PATH="no-bazel", CC="no-cc")
    assert "no-bazel" in found["bazel"]
    assert "no-cc" in found["build-tool"]
    assert sorted(fresh.path.rglob("*")) == before
    (fresh.path / "jaxstack.toml").write_text("version = \n")
    assert "jaxstack.toml" in ids(fresh, 1)["build-settings"]
    assert (
        "holds no ROCm"
        in ids(clone("ROCm/rocm-jax"), 1, ROCM_PATH=os.fspath(tmp_path))["build-settings"]
    )


def test_a_built_workspace_has_its_own_libraries_checked(demo):
    assert "Nothing is wrong" in demo("doctor").stdout
    sh("patchelf", "--add-needed", "libgone.so.3", demo.library)
    text = demo("doctor", status=1).stdout
    assert "libgone.so.3 is needed by libdemo_kernels.so" in text
    assert "would not run the kernels wheel" in text
