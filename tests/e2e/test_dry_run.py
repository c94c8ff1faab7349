"""No command's dry run writes a file, downloads anything or claims to have done something."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from binaries import library, wheel
from forks import text
from stacks import Stack
from support import append, replace, sh
from test_ci_build import DOCKERFILES
from test_help import every_name
from test_pin import Pinned
from test_plugin import KERNEL, stand_in

CONTAINER = "--rocm-version=7.2.0"
IN_AN_EMPTY_FOLDER = [
    "develop --stack jax --backend rocm --ref 0.11.1",
    "develop --stack jax --prebuilt 0.11.0",
    "develop --stack rocm-jax",
    "new demo",
    "run --jax 0.10.2 -- python -V",
    "debug --jax 0.10.2 -- python -V",
    "test --jax 0.10.2",
    "compare 0.10.1 0.10.2 -- python -V",
    "triage --good 0.10.1 --bad 0.10.2 -- python -V",
]
IN_ANY_STACK = [
    "develop",
    "config --set profile=debug",
    "compile-commands",
    "refresh",
    "refresh --hot",
    "refresh --full",
    "run -- python -V",
    "debug -- python -V",
    "test --backend cpu",
    "bazel build //pjrt/...",
    "bazel test //pjrt/...",
    "bazel run //pjrt/tools:x",
    "bazel query //pjrt/...",
    "bazel cquery //pjrt/...",
    "bazel aquery //pjrt/...",
    "build",
    "install",
    "clean",
    f"docker {CONTAINER}",
    f"dist wheels {CONTAINER}",
    f"dist image {CONTAINER}",
    "dist test an-image",
    f"ci-build {CONTAINER}",
    f"ci-build dist_wheels {CONTAINER}",
    f"ci-build dist_docker {CONTAINER}",
    f"ci-build build_dockers {CONTAINER}",
    f"ci-build build_base_dockers {CONTAINER}",
    f"ci-build build_manylinux_dockers {CONTAINER}",
    "ci-build build_base_therock_dockers",
    "ci-build build_manylinux_therock_dockers",
    "ci-build test an-image",
]
IN_A_BUILT_STACK = [
    "save another",
    "switch one",
    "run --saved one -- python -V",
    "update",
    "patches status",
    "patches apply",
    "patches revert",
    "patches export xla --name edit",
    "bisect --good xla:HEAD~ --bad xla:HEAD -- true",
]
IN_A_FORK = [
    "fork status",
    "fork sync",
    "fork upstream fix",
    "fork carry rocm-main v2",
    "fork workflows",
    "pin xla main",
    "pin xla main --pr --trunk rocm-main",
]
IN_A_PROJECT = [
    "kit update",
    "wheel audit demo-1.0-py3-none-linux_x86_64.whl",
    "wheel repair demo-1.0-py3-none-linux_x86_64.whl",
    "plugin info ./plugin.so",
    "plugin triton ./plugin.so kernel.ttir --arch gfx942 -o kernel.hsaco",
]

DOWNLOADS = r'"(fetch|clone|pull|install|download|--seed)"|execve\("[^"]*/(curl|wget)"'
CLAIMS = (
    r"^(\w+: )?(Done|Created|Wrote|Written|Stored|Set|Saved|Switched|Installed|Removed|Applied|Reverted|"
    r"Exported|Updated|Moved|Pushed|Opened|Pinned|Built|Cloned|Made|replaced|installed|built)\b"
)


def snapshot(*folders):
    files = {}
    for folder in folders:
        for parent, names, others in os.walk(folder):
            for name in names + others:
                path = Path(parent, name)
                status = path.lstat()
                # git renews the time of an object that it is asked to store elsewhere again.
                time = None if "/.git/objects/" in str(path) else status.st_mtime_ns
                files[path] = name in names or (status.st_size, time)
    return files


@pytest.fixture
def rehearse(tmp_path_factory, monkeypatch):
    """Runs each line in a folder, and fails with all that they should not have done."""
    cache, trace = os.environ["XDG_CACHE_HOME"], tmp_path_factory.mktemp("trace") / "calls"
    monkeypatch.setenv("JAXSTACK_CONTAINER_ENGINE", "docker")
    monkeypatch.setenv("JAXSTACK_ROCM_TARGETS", "gfx90a")

    def run(lines, folder, *watched, downloads=DOWNLOADS):
        faults = []
        for line in lines:
            own, dashes, child = line.partition(" -- ")
            before = snapshot(folder, cache, *watched)
            done = sh(
                *(
                    "strace",
                    "-f",
                    "--seccomp-bpf",
                    "-qq",
                    "-s99",
                    "-e",
                    "trace=execve",
                    "-o",
                    trace,
                ),
                *("jaxstack", *own.split(), "--dry-run", *(dashes + child).split()),
                cwd=folder,
                status=None,
            )
            after, said = snapshot(folder, cache, *watched), done.stdout + done.stderr
            found = [f"wrote {p}" for p in {*before, *after} if before.get(p) != after.get(p)][:3]
            found += [c for c in trace.read_text().splitlines()[1:] if re.search(downloads, c)][:1]
            found += [f"claimed: {s}" for s in said.splitlines() if re.match(CLAIMS, s)]
            found += [f"failed: {done.stderr}"] if done.returncode else []
            faults += [f"{line}: {fault}" for fault in found]
        assert not faults, "\n".join(faults)

    return run


def test_every_command_that_has_a_dry_run_is_tried():
    lines = IN_AN_EMPTY_FOLDER + IN_ANY_STACK + IN_A_BUILT_STACK + IN_A_FORK + IN_A_PROJECT
    for name in every_name():
        if "\n  --dry-run" in sh("jaxstack", *name, "--help").stdout:
            assert any(line.split()[: len(name)] == name for line in lines), name


def test_in_an_empty_folder(rehearse, remotes, tmp_path):
    rehearse(IN_AN_EMPTY_FOLDER, tmp_path)


def with_dockerfiles(stack):
    for name, content in {
        **DOCKERFILES,
        "jax_rocm_plugin/build/rocm/Dockerfile.ms": "FROM scratch\n",
    }.items():
        (stack.path / name).parent.mkdir(parents=True, exist_ok=True)
        (stack.path / name).write_text(content)
    (stack.path / "wheelhouse").mkdir()
    tag = f"cp{sys.version_info[0]}{sys.version_info[1]}-none-linux_x86_64"
    for name in ("jax_rocm7_plugin", "jax_rocm7_pjrt"):
        wheel(stack.path / "wheelhouse", {}, name, "0.9.1+rocm7.2.0", tag)
    return stack.path


def test_in_a_new_clone(rehearse, remotes, tmp_path):
    stack = Stack.clone("ROCm/rocm-jax", tmp_path / "stack")
    rehearse(IN_ANY_STACK, with_dockerfiles(stack))


def test_in_a_built_stack_with_an_edit(rehearse, meta):
    meta("save", "--force", "one")
    meta.git("-C", "xla", "commit", "--quiet", "--allow-empty", "--message", "One more")
    replace(meta.path / "xla/xla/service/compiler.cc", "= 10;", "= 20;")
    try:
        rehearse(IN_ANY_STACK + IN_A_BUILT_STACK, with_dockerfiles(meta))
    finally:
        shutil.rmtree(meta.path / "wheelhouse")
        meta.git("clean", "--quiet", "--force", "-d")


def test_in_a_fork(rehearse, world):
    pinned = Pinned(world)
    world.push(
        world.at("rocm-main").commit("Pin", **pinned.files("archive", pinned.old)), "rocm-main"
    )
    world.clone.git("pull", "--quiet", "origin", "rocm-main")
    world.push(world.other.commit("Fix", c="c\n"), "fix")
    world.upstream.commit("Go on", b=text(l1="new"))
    world.upstream.git("tag", "v2")
    world.clone.git("remote", "add", "upstream", "https://github.com/jax-ml/origin")
    # Their plans are about the remotes' commits, which they read into a scratch folder.
    rehearse(
        IN_A_FORK, world.clone.path, world.fork.path, downloads=DOWNLOADS.replace("fetch|", "")
    )
    assert world.github.pulls == []


def test_in_a_project(rehearse, tmp_path):
    sh("jaxstack", "new", tmp_path / "demo")
    project = tmp_path / "demo"
    append(project / "third_party/jaxkit/include/jaxkit/error.h", "// An edit.\n")
    (project / "third_party/jaxkit/include/jaxkit/lapack.h").unlink()
    wheel(project, {"m.so": library(project / "m.so")})
    stand_in(project)
    (project / "kernel.ttir").write_text(KERNEL)
    rehearse(IN_A_PROJECT, project)
