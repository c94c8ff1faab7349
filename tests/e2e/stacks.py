"""Assembles the look-alike checkouts into git repositories that stand in for GitHub's."""

import importlib.util
import shutil
from pathlib import Path

from support import ROOT, Workspace, append, sh

LOOKALIKE = Path(__file__).with_name("lookalike")
VERSIONS = {"rocm-jax": "0.8.0", "twice": "0.6.0", "rc-only": "0.8.2", "rocm-rc": "0.11.0"}
BRANCH = "rocm-jaxlib-v0.8.0"
ROCM_CONFIG = "build:rocm --action_env=TF_ROCM_AMDGPU_TARGETS=gfx906 --copt=-DUSING_ROCM\n"
ROCM_RC = """\
common:rocm --repo_env=TF_ROCM_AMDGPU_TARGETS=gfx906 --copt=-DUSING_ROCM
common:rocm_clang_local --config=rocm --action_env=CLANG_COMPILER_PATH=/usr/lib/llvm-18/bin/clang
common:rocm_clang_hermetic --config=rocm
build:rocm_release_wheel --config=rocm_clang_hermetic
"""


def commit_all(folder, message="Change"):
    sh("git", "add", "--all", cwd=folder)
    sh("git", "commit", "--quiet", "--allow-empty", "--message", message, cwd=folder)
    return sh("git", "rev-parse", "HEAD", cwd=folder).stdout.strip()


def make_rocm(folder, version):
    (folder / ".info").mkdir(parents=True)
    (folder / ".info/version").write_text(f"{version}-43\n")
    return folder


class Remotes:
    """ROCm/xla, ROCm/jax, ROCm/rocm-jax, openxla/xla, jax-ml/jax, and released wheels."""

    def __init__(self, root):
        self.root = root
        self.wheels = root / "wheels"
        self.rocm = make_rocm(root / "rocm 7", "7.1.0")
        self.marks = {"@ARCHIVES@": str(root)}

        xla = self.start("ROCm/xla")
        (xla / "README.md").write_text("The default branch holds no source.\n")
        commit_all(xla)
        sh("git", "switch", "--quiet", "--create", BRANCH, cwd=xla)
        self.copy("xla", xla)
        self.pin("xla", xla)
        sh("git", "tag", "the-pin", cwd=xla)
        append(xla / "README.md", "The branch is ahead of the pin.\n")
        commit_all(xla)
        sh("git", "switch", "--quiet", "main", cwd=xla)
        shutil.copytree(xla, root / "openxla/xla")

        jax = self.start("ROCm/jax")
        self.write_jax(jax, "rc-only", "0.8.0")
        self.pin("jax", jax)
        sh("git", "branch", BRANCH, cwd=jax)

        meta = self.start("ROCm/rocm-jax")
        self.copy("rocm-jax", meta, "0.8.0")
        self.write_common(meta / "jax_rocm_plugin", "rocm-jax")
        commit_all(meta)

        upstream = self.start("jax-ml/jax")
        for generation in ("twice", "rc-only", "rocm-rc"):
            self.write_jax(upstream, generation, VERSIONS[generation])
            commit_all(upstream)
            sh("git", "tag", generation, cwd=upstream)
        self.release()

    def start(self, name):
        folder = self.root / name
        sh("git", "init", "--quiet", folder)
        for option in ("uploadpack.allowFilter", "uploadpack.allowAnySHA1InWant"):
            sh("git", "config", option, "true", cwd=folder)
        return folder

    def pin(self, name, folder):
        self.marks[f"@{name.upper()}_COMMIT@"] = commit_all(folder)
        sh("git", "archive", "--output", self.root / f"{name}.tar", "HEAD", cwd=folder)

    def copy(self, part, folder, version=""):
        for source in (LOOKALIKE / part).rglob("*"):
            if source.is_dir() or "__pycache__" in source.parts:
                continue
            text = source.read_text()
            for mark, value in {**self.marks, "@VERSION@": version}.items():
                text = text.replace(mark, value)
            target = folder / str(source.relative_to(LOOKALIKE / part)).replace("dot_", ".")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(text)

    def write_common(self, folder, generation):
        self.copy("common", folder)
        shutil.copy(ROOT / "templates/project/tools/pack_wheel.py", folder / "build/tools")
        shutil.copy(ROOT / "templates/project/tools/native_rules.bzl", folder / "third_party")
        (folder / "build/generation.txt").write_text(generation)
        (folder / ".bazelversion").write_text(sh("bazel", "--version").stdout[6:11] + "\n")
        if generation in ("rc-only", "rocm-rc"):
            append(folder / ".bazelrc", "build:clang_local --define=local_clang=true\n")
        if generation == "rocm-rc":
            (folder / "build/rocm").mkdir()
            (folder / "build/rocm/rocm.bazelrc").write_text(ROCM_RC)
        else:
            append(folder / ".bazelrc", ROCM_CONFIG)

    def write_jax(self, folder, generation, version):
        self.copy("jax", folder, version)
        self.write_common(folder, generation)

    def release(self):
        path = ROOT / "templates/project/tools/pack_wheel.py"
        spec = importlib.util.spec_from_file_location("pack_wheel", path)
        packer = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(packer)
        self.wheels.mkdir()
        module = self.root / "released.py"
        module.write_text('ORIGIN = "index"\n')
        for name in ("jax", "jaxlib"):
            for version in ("0.6.0", "0.8.0", "0.11.0"):
                wheel = self.wheels / f"{name}-{version}-py3-none-any.whl"
                packer.pack(wheel, [[f"{name}/__init__.py", module]], [])


class Stack(Workspace):
    @classmethod
    def clone(cls, name, folder, *options):
        sh("git", "clone", "--quiet", *options, f"https://github.com/{name}", folder)
        return cls(folder)

    @property
    def bazel_workspace(self):
        inner = self.path / "jax_rocm_plugin"
        return inner if inner.exists() else self.path

    def program(self, pattern, function, returns="c_int"):
        (library,) = self.site.glob(pattern)
        load = f"import ctypes; f = ctypes.CDLL({str(library)!r}).{function}"
        return f"{load}; f.restype = ctypes.{returns}; print(f())"

    def call(self, *what):
        return self.python(self.program(*what))

    def xla_value(self):
        return int(self.call("jax_plugins/*/*.so", "XlaClient"))

    def kernel_value(self):
        return int(self.call("jax_*_plugin/_linalg.so", "Kernel"))

    def targets(self):
        return self.call("jax_*_plugin/_linalg.so", "Targets", "c_char_p")[2:-1]

    def objects(self):
        """Every object file that Bazel has, with the time of its making."""
        files = (self.bazel_workspace / "bazel-out").resolve().rglob("*.o")
        return {path: path.stat().st_mtime_ns for path in files}

    def build_py_calls(self):
        return (self.bazel_workspace / ".build_py_calls").read_text().splitlines()

    def discard(self):
        for folder in (".", "jax_rocm_plugin", "jax"):
            self.expunge(folder)
