"""A Bazel module of plain C++ libraries in one wheel, with a choice of toolchains."""

import fcntl
import json
import os
import shutil
import sys
from pathlib import Path

from stacks import commit_all
from support import ROOT, Workspace, replace, sh

TEMPLATE = ROOT / "templates/project"

RECIPE = """\
version = 1
name = "hot"
[wheels.hot]
distribution = "hot"
target = "//:wheel"
payload = ["hot/*.so"]
"""

CLANG = ["--repo_env=CC=clang"]
GCC = ["--repo_env=CC=gcc"]
HIDDEN = ["--copt=-fvisibility=hidden"]
FUSING = ["--copt=-mfma"] if " fma " in Path("/proc/cpuinfo").read_text() else []
# XLA's shape: objects in place of archives, and a version script.
LIKE_XLA = [*CLANG, *HIDDEN, "--features=supports_start_end_lib", "--define=exports=listed"]
TOOLCHAINS = {
    "clang-lld": LIKE_XLA,
    "gcc-lld": [*GCC, *HIDDEN, *FUSING],
    "gcc-bfd-visible": [*GCC, "--linkopt=-fuse-ld=bfd"],
    "clang-gold": [*CLANG, *HIDDEN, "--linkopt=-fuse-ld=gold", "--features=supports_start_end_lib"],
    "clang-bfd-relr": [
        *CLANG,
        "--define=exports=listed",
        "--linkopt=-fuse-ld=bfd",
        "--linkopt=-Wl,-z,pack-relative-relocs",
    ],
    "gcc-debug": [*GCC, *HIDDEN, "--compilation_mode=dbg"],
    "clang-icf": [*LIKE_XLA, "--linkopt=-Wl,--icf=safe"],
}

# Like the wrapper of ROCm's hermetic toolchain, with GCC in the place of both compilers.
ROCM_WRAPPER = """\
#!/bin/bash
for word; do
  [[ $word == --offload-arch=* ]] || kept+=("${word/#rocm/c++}")
done
exec gcc "${kept[@]}"
"""

RUN = """\
import ctypes, sys, threading
libraries = [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in sys.argv[1:]]
for library in libraries:
    library.run()
    thread = threading.Thread(target=library.run)
    thread.start()
    thread.join()
    library.run()
"""


def like_rocm(folder):
    """The options of a toolchain that names a GPU in every compile. `-x rocm` marks device code."""
    wrapper = folder / "gcc"
    wrapper.write_text(ROCM_WRAPPER)
    wrapper.chmod(0o755)
    return [f"--repo_env=CC={wrapper}", *HIDDEN, "--copt=--offload-arch=gfx942"]


def other_clang(folder, program):
    """Like XLA's toolchain, with another Clang. Bazel knows the kind of a compiler by its name."""
    wrapper = folder / "clang"
    wrapper.write_text(f'#!/bin/sh\nexec {program} --no-default-config -B/usr/bin "$@"\n')
    wrapper.chmod(0o755)
    return [*LIKE_XLA, f"--repo_env=CC={wrapper}", "--copt=-fmerge-all-constants", *FUSING]


def run_libraries(paths):
    """How calling `run` of each ends, and what that prints."""
    done = sh(sys.executable, "-I", "-S", "-c", RUN, *paths, status=None)
    return done.returncode, done.stdout


class HotProject(Workspace):
    @classmethod
    def create(cls, path):
        shutil.copytree(TEMPLATE / "third_party/offline", path / "third_party/offline")
        shutil.copytree(TEMPLATE / "tools", path / "tools")
        for name in ("bazelrc", "gitignore", "bazelignore"):
            shutil.copy(TEMPLATE / f"dot_{name}", path / f".{name}")
        replace(
            path / ".bazelrc", "build --copt=-fvisibility=hidden", "build --spawn_strategy=local"
        )
        replace(
            path / "tools/wheel.bzl",
            'load("@python_env//:defs.bzl", "ABI", "PLATFORM", "PYTHON")',
            f'ABI, PLATFORM, PYTHON = "", "any", "{sys.executable}"',
        )
        replace(
            path / "third_party/offline/rules_cc/toolchain/config.bzl",
            '_feature("supports_pic"),',
            '_feature("supports_pic"), struct(type_name = "feature", enabled = False, '
            'name = "supports_start_end_lib", flag_sets = [], env_sets = [], requires = [], '
            "implies = [], provides = []),",
        )
        project = cls(path)
        project.write(
            {
                ".bazelversion": "8.7.0\n",
                "MODULE.bazel": 'module(name = "hot")\nbazel_dep(name = "rules_cc")\n',
                "stack.toml": RECIPE,
                "jaxstack.toml": "version = 1\n",
            }
        )
        sh("git", "init", "--quiet", path)
        commit_all(path)
        return project

    def write(self, files):
        """Touches only what differs, and removes a file whose text is None."""
        for name, text in files.items():
            file = self.path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                file.unlink(missing_ok=True)
            elif not file.exists() or file.read_text() != text:
                file.write_text(text)

    def use(self, options):
        self.write({".bazelrc.user": "".join(f"build {option}\n" for option in options)})

    def hot(self, *argv, **options):
        """The way that a hot refresh takes, and its reason."""
        report = json.loads(self("refresh", "--hot", "--json", *argv, **options).stdout)["hot"]
        return report["way"], report["reason"]

    def settle(self):
        """Waits for the work that a hot refresh has left running."""
        if (self.path / ".jaxstack/hot").exists():
            folder = os.open(self.path / ".jaxstack/hot", os.O_RDONLY)
            fcntl.flock(folder, fcntl.LOCK_EX)
            os.close(folder)

    def libraries(self):
        return sorted(self.site.glob("hot/*.so"))

    def expunge(self, folder="."):
        self.settle()
        super().expunge(folder)
