"""Each state of a wheel, and how `refresh` mends it."""

import os
import shutil

import pytest

from support import append, replace, sh


def test_the_receipt_names_commit_changes_and_profile(demo):
    demo.set_marker(1)
    demo("refresh")
    kernels = demo.status()["kernels"]
    assert (kernels["state"], kernels["profile"], kernels["version"]) == (
        "current",
        "release",
        "0.1.0",
    )
    source = kernels["sources"][0]
    assert source["commit"] == demo.git("rev-parse", "HEAD")
    assert source["uncommitted"] == ["third_party/mathlib/mathlib/multiply.cc"]


def test_only_content_makes_a_wheel_stale(demo):
    demo.set_marker(1)
    demo("refresh")
    demo.set_marker(2)
    assert demo.states()["kernels"] == "stale"
    demo.set_marker(1)
    demo.git("commit", "--quiet", "--all", "--message", "Keep it")
    append(demo.path / "tests/test_scale.py", "# Not part of a wheel.\n")
    demo("status", "--check")
    demo.git("checkout", "--quiet", "HEAD~")
    assert demo.states()["kernels"] == "stale"


def test_a_changed_setting_or_private_bazelrc_is_named(demo):
    env = {"JAXSTACK_BAZEL_OPTIONS": "--copt=-DX"}
    assert demo.status(env=env)["kernels"]["reasons"] == ["bazel.options changed"]
    append(demo.path / ".bazelrc.user", "# more\n")
    assert demo.status()["kernels"]["reasons"] == [".bazelrc.user changed"]


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_same_version_from_an_index_is_replaced(demo, tmp_path, installer):
    shutil.copy(demo.wheels("build")["kernels"]["file"], tmp_path)
    demo.set_marker(5)
    demo("refresh")
    tool = ["pip"] if installer == "pip" else ["uv", "pip"]
    install = [
        "install",
        "--force-reinstall",
        "--no-index",
        "--find-links",
        tmp_path,
        "demo-kernels",
    ]
    demo("run", "--no-refresh", "--", *tool, *install)
    kernels = demo.status()["kernels"]
    assert kernels["state"] == "replaced"
    assert f"from a package index, by {installer}" in kernels["reasons"][0]
    demo("status", "--check", status=1)
    demo("refresh")
    assert demo.marker() == 5
    demo("status", "--check")


def test_a_library_changed_behind_its_size_and_time_is_modified(demo):
    before = demo.library.stat()
    with demo.library.open("r+b") as library:
        library.seek(9)
        library.write(b"\x01")
    os.utime(demo.library, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert demo.states() == {"kernels": "modified", "module": "current"}
    assert demo.actions()["kernels"] == "patched"
    demo("status", "--check")


def test_an_edit_in_the_environment_is_kept_aside(demo):
    append(demo.site / "demo/__init__.py", "print('my debugging')\n")
    assert "demo/__init__.py" in demo.status()["module"]["reasons"][0]
    copy = demo("refresh").stderr.split("a copy is at ")[1].splitlines()[0]
    assert "my debugging" in (demo.path / copy).read_text()
    demo("status", "--check")


def test_a_touched_file_is_still_current(demo):
    demo.library.touch()
    demo("status", "--check")


@pytest.mark.parametrize(
    ("pattern", "state"),
    [
        ("demo_kernels/*.so", "modified"),
        ("demo_kernels-*/RECORD", "modified"),
        ("demo_kernels-*/*", "modified"),
    ],
)
def test_deleted_files_come_back(demo, pattern, state):
    before = demo.installed("demo*")
    for path in demo.site.glob(pattern):
        path.unlink()
    assert demo.states()["kernels"] == state
    demo("refresh")
    assert demo.installed("demo*") == before


def test_an_uninstalled_wheel_is_missing(demo):
    demo("run", "--", "uv", "pip", "uninstall", "demo")
    assert demo.states() == {"kernels": "current", "module": "missing"}
    assert demo.actions() == {"kernels": "unchanged", "module": "installed"}


def test_another_copy_shadows(demo, tmp_path):
    (tmp_path / "demo.py").write_text("raise SystemExit('imported')")
    env = {"PYTHONPATH": str(tmp_path)}
    module = demo.status(env=env)["module"]
    assert (module["state"], module["reasons"]) == (
        "shadowed",
        [f"`import demo` finds {tmp_path}/demo.py"],
    )
    assert "module is shadowed" in demo("refresh", env=env).stderr
    assert demo.states(cwd=demo.path / "python")["module"] == "shadowed"
    demo("status", "--check", cwd=demo.path / "python", status=1)


def test_a_path_file_or_a_stray_extension_shadows(demo):
    suffix = demo.python("import sysconfig; print(sysconfig.get_config_var('EXT_SUFFIX'))")
    hook = f"import sys; sys.path.insert(0, {str(demo.path / 'python')!r})"
    for stray in (demo.site / "first.pth", demo.site / f"demo/_native{suffix}"):
        stray.write_text(hook)
        try:
            assert demo.states()["module"] == "shadowed"
        finally:
            stray.unlink()


def test_a_damaged_receipt_is_made_again_and_a_later_one_is_refused(demo):
    receipt = demo.receipt("kernels")
    replace(receipt, '\n  "version": 3', '\n  "version": 99')
    assert "upgrade jaxstack" in demo("refresh", status=2).stderr
    receipt.write_text('{"version": 1, "files": 3}')
    assert demo.states()["kernels"] == "replaced"
    demo("refresh")
    demo("status", "--check")


def test_status_writes_nothing_and_needs_no_bazel(demo):
    log = demo.path / ".jaxstack/trace"
    env = {"JAXSTACK_BAZEL_PATH": "/no/bazel"}
    sh(
        "strace",
        "-fo",
        log,
        "-e",
        "trace=%file",
        "jaxstack",
        "status",
        "--check",
        cwd=demo.path,
        env=env,
    )
    writes = [
        line for line in log.read_text().splitlines() if "O_CREAT" in line or "rename" in line
    ]
    assert [line for line in writes if str(demo.path) in line or ".git" in line] == []
