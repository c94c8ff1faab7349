"""Drives the jaxstack binary, and looks at what it leaves behind."""

import base64
import csv
import hashlib
import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PLUGINS = Path(os.environ["JAXSTACK_DEV_PLUGINS"])
# A test's Bazel server ends before Java's optimising compiler has earned back its time.
BAZELRC = "startup --host_jvm_args=-XX:TieredStopAtLevel=1\n"
# Several servers are alive at a time, and each would take up to a quarter of the memory.
BAZELRC += "startup --host_jvm_args=-Xmx768m\n"
# Bazel's own toolchain finds conda-forge's lld on PATH, and then runs the compiler without that PATH.
if CONDA := os.environ.get("JAXSTACK_DEV_CONDA"):
    BAZELRC += f"build --linkopt=-B{CONDA}/bin --host_linkopt=-B{CONDA}/bin\n"


def sh(*argv, cwd=None, env=None, status=0, **options):
    done = subprocess.run(
        [str(word) for word in argv],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=900,
        **options,
    )
    if status is not None:
        assert done.returncode == status, f"{argv}\n{done.stdout}\n{done.stderr}"
    return done


def slow(*values):
    """One set of a test's parameters that only `./dev slow` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)


def needs(program):
    """For a test of a program that `./dev` can install only with apt."""
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def folder_of_all_workers(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def replace(path, old, new):
    text = path.read_text()
    assert old in text, f"{old!r} is not in {path}"
    path.write_text(text.replace(old, new))


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def dynamic_entries(library):
    """All of them, but for the addresses of tables that an edit of the RUNPATH may move."""
    movable = {"STRTAB", "STRSZ", "SYMTAB", "GNU_HASH", "HASH", "VERSYM", "VERNEED", "VERDEF"}
    entries = re.findall(r"\((\w+)\) +(.*)", sh("readelf", "-dW", library).stdout)
    return [(tag, "" if tag in movable else value) for tag, value in entries]


def code_of(library):
    sections = [f"--hex-dump={name}" for name in (".text", ".rodata", ".data", ".eh_frame")]
    return hashlib.sha256(sh("readelf", *sections, library).stdout.encode()).hexdigest()


class Workspace:
    def __init__(self, path):
        self.path = path

    def __call__(self, *argv, **options):
        return sh("jaxstack", *argv, **{"cwd": self.path, **options})

    def start(self, *argv, **options):
        return subprocess.Popen(
            ["jaxstack", *argv],
            cwd=self.path,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    def git(self, *argv):
        return sh("git", *argv, cwd=self.path).stdout.strip()

    def wheels(self, *argv, **options):
        report = json.loads(self(*argv, "--json", **options).stdout)
        return {wheel["name"]: wheel for wheel in report["wheels"]}

    def refresh(self, *argv, **options):
        return self.wheels("refresh", *argv, **options)

    def status(self, **options):
        return self.wheels("status", **options)

    def states(self, **options):
        return {name: wheel["state"] for name, wheel in self.status(**options).items()}

    def actions(self, *argv, **options):
        return {name: wheel["action"] for name, wheel in self.refresh(*argv, **options).items()}

    def python(self, program, **options):
        return self("run", "--no-refresh", "--", "python", "-c", program, **options).stdout.strip()

    @property
    def site(self):
        return next(self.path.glob(".venv/lib/python*/site-packages"))

    def receipt(self, wheel):
        return next(self.path.glob(f".venv/.jaxstack-receipts/*/{wheel}.json"))

    def installed(self, pattern):
        """The files, code and dynamic entries below the matching names; checks each RECORD."""
        found = {}
        for top in self.site.glob(pattern):
            for path in [top, *top.rglob("*")]:
                name = str(path.relative_to(self.site))
                if path.is_dir() or "__pycache__" in name or path.name == "uv_cache.json":
                    continue
                if path.suffix == ".so":
                    content = (code_of(path), dynamic_entries(path))
                elif path.name == "RECORD":
                    content = self.checked_record(path)
                else:
                    content = path.read_bytes()
                found[name] = (path.stat().st_mode, content)
        return found

    def checked_record(self, record):
        rows = list(csv.reader(record.read_text().splitlines()))
        for name, digest, size in rows:
            if digest:
                content = (self.site / name).read_bytes()
                actual = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
                assert (digest, int(size)) == (f"sha256={actual.decode()}", len(content)), name
        return sorted(row[0] for row in rows)

    def expunge(self, folder="."):
        """Stops this workspace's Bazel server and removes its outputs."""
        workspace = self.path / folder
        if not any(workspace.glob("bazel-*")):
            return
        # jaxlib has a server of its own, beside that of the plugins.
        beside = Path(f"{(workspace / 'bazel-out').resolve().parents[2]}-jaxlib")
        # build.py's rc file may name a config that only another rc file defines.
        clean = ["--noworkspace_rc", "clean", "--expunge"]
        if beside.exists():
            sh("bazel", f"--output_base={beside}", *clean, cwd=workspace, status=None)
        sh("bazel", *clean, cwd=workspace, status=None)


class Demo(Workspace):
    """A project from `jaxstack new demo`."""

    PROGRAM = "import demo, jax; print(jax.jit(demo.scale)(jax.numpy.ones(3)))"

    @classmethod
    def create(cls, parent):
        sh("jaxstack", "new", parent / "demo")
        return cls(parent / "demo")

    @property
    def library(self):
        return self.site / "demo_kernels/libdemo_kernels.so"

    def share_bazel_cache(self, tmp_path_factory):
        """Tests return to a few states again and again, and the cache makes the way back free."""
        (self.path / ".bazelrc.user").write_text(
            f"build --disk_cache={folder_of_all_workers(tmp_path_factory)}/disk-cache\n"
            "common --repository_disable_download\n"
        )

    def keep_one_kernel(self):
        """For a build that no cache can serve."""
        for source in self.path.glob("kernels/*.cc"):
            if not source.name.startswith("scale"):
                source.unlink()

    def set_factor(self, factor):
        header = self.path / "kernels/scale.h"
        header.write_text(re.sub(r"kFactor = \d+", f"kFactor = {factor}", header.read_text()))

    def set_marker(self, number, mathlib=None):
        """A change to the kernel library that compiles in no time."""
        source = (mathlib or self.path / "third_party/mathlib") / "mathlib/multiply.cc"
        text = source.read_text().split('extern "C"')[0]
        visible = '[[gnu::visibility("default")]]'
        source.write_text(f'{text}extern "C" {visible} int Marker() {{ return {number}; }}\n')

    def marker(self):
        program = f"import ctypes; print(ctypes.CDLL({str(self.library)!r}).Marker())"
        return int(self.python(program))

    def reset(self, commit):
        self.git("checkout", "--quiet", "--force", "--detach", commit)
        self.git("clean", "--quiet", "--force", "-d")
        self("refresh")
