import fcntl
import json
import shutil

import pytest

from support import append, sh

MARKER = "import ctypes, demo_kernels as k; print(ctypes.CDLL(k.__path__[0] + '/libdemo_kernels.so').Marker())"


@pytest.fixture
def built(demo):
    shutil.rmtree(demo.path / ".jaxstack/saved", ignore_errors=True)
    demo.set_marker(1)
    demo("refresh")
    demo("save", "one")
    demo.set_marker(2)
    demo("refresh")
    return demo


def names(demo):
    return [
        build["name"] for build in json.loads(demo("save", "--list", "--json").stdout)["builds"]
    ]


def test_builds_come_back_without_bazel_and_run_side_by_side(built):
    demo, no_bazel = built, {"JAXSTACK_BAZEL_PATH": "false"}
    changes = demo.git("diff")
    with (demo.path / ".jaxstack/lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # As during a long build.
        assert (
            demo("run", "--saved=one", "--", "python", "-c", MARKER, env=no_bazel).stdout == "1\n"
        )
    assert (demo.marker(), set(demo.states().values())) == (2, {"current"})
    assert "--force" in demo("save", "one", status=2).stderr

    demo("switch", "one", env=no_bazel)
    assert (demo.marker(), demo.states()["kernels"], demo.git("diff")) == (1, "stale", changes)
    assert demo.installed("demo*")
    demo("switch", "previous", env=no_bazel)
    assert (demo.marker(), demo.states()["kernels"]) == (2, "current")
    demo("switch", "previous")
    assert (demo.actions()["kernels"], demo.marker()) == ("patched", 2)


def test_a_saved_build_runs_however_python_is_started(built):
    python = built.path / ".venv/bin/python"
    clearing = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]], env={})"
    for argv in (
        ["python", "-I", "-c", MARKER],
        ["env", f"PYTHONPATH={built.site}", "python", "-c", MARKER],
        ["env", "-i", python, "-E", "-c", MARKER],
        ["python", "-c", clearing, MARKER],
        ["python", "-c", f"import sys; sys.path.insert(0, {str(built.site)!r}); {MARKER}"],
    ):
        assert built("run", "--saved=one", "--", *argv).stdout == "1\n", argv
    assert sh(python, "-c", MARKER).stdout == "2\n"


def test_a_saved_build_has_its_own_preloads(mini):
    mini("save", "--force", "release")
    mini("refresh", "--profile", "asan")
    mini("save", "--force", "asan")
    assert mini("run", "--saved=release", "--", "printenv", "LD_PRELOAD", status=1).stdout == ""
    mini("refresh")
    assert "asan" in mini("run", "--saved=asan", "--", "printenv", "LD_PRELOAD").stdout


def test_xlas_caches_are_apart_even_where_the_program_names_them(built, tmp_path):
    program = f"""
import os, jax
from jax._src import compiler
os.environ["TF_XLA_HSACO_CACHE_DIR"] = {str(tmp_path / "hsaco")!r}
jax.config.update("jax_compilation_cache_dir", {str(tmp_path)!r})
jax.config.update("jax_persistent_cache_enable_xla_caches", "all")
jax.devices()
options = compiler.get_compile_options(1, 1)
build = options.executable_build_options
debug = build.debug_options
print(debug.xla_gpu_kernel_cache_file, debug.xla_gpu_per_fusion_autotune_cache_dir)
print(os.environ["TF_XLA_HSACO_CACHE_DIR"])
"""
    saved = built("run", "--saved=one", "--", "python", "-c", program).stdout.split()
    installed = built.python(program).split()
    assert len({*saved, *installed}) == 6
    assert sh(built.path / ".venv/bin/python", "-c", program).stdout.split() == installed


def test_a_running_build_outlives_its_deletion(built):
    demo = built
    # Gone from the list of unnamed builds too, and only then loaded.
    script = 'jaxstack save --delete previous && jaxstack save --delete one && python -c "$0"'
    assert demo("run", "--saved=one", "--", "sh", "-c", script, MARKER).stdout == "1\n"
    demo("save", "two")
    assert not list((demo.path / ".jaxstack/saved/views").iterdir())


def test_files_are_added_and_removed_and_edits_are_rescued(built):
    demo = built
    extra = demo.path / "python/demo/extra.py"
    extra.write_text("VALUE = 1\n")
    demo("refresh")
    append(demo.site / "demo/__init__.py", "# Mine.\n")
    assert "a copy is at" in demo("switch", "one").stderr
    assert not (demo.site / "demo/extra.py").exists()
    assert demo.python(demo.PROGRAM) == "[2. 2. 2.]"


def test_a_damaged_build_is_refused(built):
    demo = built
    entry = json.loads((demo.path / ".jaxstack/saved/named/one.json").read_text())
    digest = entry["wheels"]["kernels"]["files"]["demo_kernels/libdemo_kernels.so"]["sha256"]
    append(demo.path / ".jaxstack/saved/objects" / digest, "x")
    for argv in (["switch", "one"], ["run", "--saved=one", "--", "true"]):
        assert "is damaged" in demo(*argv, status=1).stderr
    assert (demo.marker(), demo.states()["kernels"]) == (2, "current")


def test_equal_files_are_kept_once_and_unnamed_builds_obey_the_limit(built):
    demo = built
    objects = demo.path / ".jaxstack/saved/objects"
    before = set(objects.iterdir())
    demo("save", "two")
    assert len(set(objects.iterdir()) - before) == 2, "the library and its RECORD"
    assert names(demo) == ["one", "two", "previous", "previous-2"]
    demo.set_marker(3)
    demo("refresh", env={"JAXSTACK_SAVED_MEGABYTES": "0"})
    demo("save", "--delete", "one")
    assert names(demo) == ["two", "previous"]
    assert len(list(objects.iterdir())) == len(before) - 2
    assert "did you mean `two`" in demo("switch", "tow", status=2).stderr
    assert "cannot be saved" in demo("save", "../x", status=2).stderr
