"""Workspaces that share an environment, have several, or have been copied."""

import shutil

import pytest

from mini import Mini
from support import append, sh, slow


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    mini = Mini.create(tmp_path_factory.mktemp("second") / "mini")
    yield mini
    mini.expunge()


def test_two_workspaces_take_turns_in_one_environment(mini, second):
    second("config", "--set", f"python.venv={mini.path / '.venv'}")
    second.set(source=2)
    second("refresh")
    assert (mini.state(), second.state()) == ("replaced", "current")
    assert f"the workspace {second.path} has installed" in mini("status").stdout

    mini.set(source=3)
    second.set(source=4)
    processes = [mini.start("refresh"), second.start("refresh")]
    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0, 0]
    assert (mini.state(), second.state(), mini.running()["source"]) in [
        ("current", "replaced", 3),
        ("replaced", "current", 4),
    ]


def test_each_environment_of_a_workspace_has_its_own_receipts(mini, tmp_path):
    # PATH cannot hold this one.
    other = {"env": {"JAXSTACK_PYTHON_VENV": str(tmp_path / "a:b")}}
    mini.set(source=2)
    mini("refresh", **other)
    assert mini.running(**other)["source"] == 2
    mini.set(source=0)
    assert (mini.state(), mini.state(**other)) == ("current", "stale")
    assert mini.actions() == {"mini": "unchanged"}


def test_a_copied_workspace_does_not_run_the_originals_environment(mini, tmp_path):
    script = mini.path / ".venv/bin/where"
    script.write_text(f"#!{mini.path}/.venv/bin/python\nimport sys; print(sys.prefix)\n")
    script.chmod(0o755)
    sh("cp", "-a", mini.path, tmp_path / "copy")
    script.unlink()
    copy = Mini(tmp_path / "copy")
    copy("status", "--check", status=1)
    for link in copy.path.glob("bazel-*"):
        link.unlink()
    try:
        assert copy("run", "--", "where").stdout.strip() == str(copy.path / ".venv")
        assert copy.state() == "current"
    finally:
        copy.expunge()
    assert mini.state() == "current"


def test_a_failed_download_leaves_other_packages_metadata(mini):
    theirs = mini.site / "theirs-1.0.dist-info"
    theirs.mkdir()
    (theirs / "METADATA").write_text("Metadata-Version: 2.1\nName: theirs\nVersion: 1.0\n")
    (theirs / "INSTALLER").write_text("conda\n")
    append(mini.path / "stack.toml", '[python]\nrequirements = ["./no-such.whl"]\n')
    for _ in range(2):
        assert "no-such.whl" in mini("refresh", status=1).stderr
        assert (theirs / "METADATA").exists()
    shutil.rmtree(theirs)


def test_a_wheel_of_the_users_in_dist_is_kept(mini):
    mini("build")
    wheel = next(mini.path.glob("dist/*.whl"))
    wheel.write_text("mine")
    mini("clean")
    assert wheel.read_text() == "mine"
    assert "was not made here" in mini("build").stderr
    assert [path.read_text() for path in mini.path.glob(".jaxstack/rescued/*/*.whl")] == ["mine"]


def test_a_sparse_checkout_that_is_widened_is_stale(mini):
    (mini.path / "python/mini/part").mkdir()
    (mini.path / "python/mini/part/a.py").write_text("")
    mini.git("add", ".")
    mini.git("commit", "--quiet", "--message", "A part")
    mini.git("sparse-checkout", "set", "--no-cone", "/*", "!/python/mini/part")
    mini("refresh")
    mini.git("sparse-checkout", "disable")
    assert mini.state() == "stale"
    mini("refresh")
    assert (mini.site / "mini/part/a.py").exists()


def test_a_submodule_that_is_initialised_is_stale(mini, tmp_path):
    sh("git", "init", "--quiet", tmp_path)
    (tmp_path / "a.py").write_text("")
    sh("git", "add", ".", cwd=tmp_path)
    sh("git", "commit", "--quiet", "--message", "A file", cwd=tmp_path)
    mini.git("submodule", "add", tmp_path, "python/mini/vendored")
    mini.git("commit", "--quiet", "--message", "A submodule")
    mini.git("submodule", "deinit", "--force", "python/mini/vendored")
    mini("refresh")
    mini.git("submodule", "update", "--init")
    assert mini.state() == "stale"
    mini.git("submodule", "deinit", "--force", "python/mini/vendored")


def test_a_script_that_would_import_another_copy_is_noticed(mini, tmp_path):
    (tmp_path / "mini.py").write_text("")
    script = tmp_path / "train.py"
    script.write_text("import mini")
    mini("status", "--check")
    shown = mini("status", "--check", "--script", script, status=1).stdout
    assert f"`import mini` in {script} finds {tmp_path}/mini.py" in shown
    for flags in ([], ["--no-refresh"]):
        assert f"{tmp_path}/mini.py" in mini("run", *flags, "--", "python", "-u", script).stderr
    assert "mini.py" not in mini("run", "--", "python", "-P", script).stderr


@pytest.mark.parametrize("named_by", ["variable", slow("program")])
def test_each_build_has_its_own_entries_in_jaxs_compilation_cache(demo, tmp_path, named_by):
    program = f"""
import os, jax
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    jax.config.update("jax_compilation_cache_dir", {str(tmp_path)!r})
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.jit(lambda x: x + 1)(1.0)
"""
    env = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)} if named_by == "variable" else {}
    counts = []
    for marker in (0, 1, 0):
        demo.set_marker(marker)
        demo("run", "--", "python", "-c", program, env=env)
        counts.append(len(list(tmp_path.rglob("jit__lambda*-cache"))))
    assert counts == [1, 2, 2]
