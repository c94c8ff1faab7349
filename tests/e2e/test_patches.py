"""Carried patches."""

import itertools
import json

import pytest

from stacks import commit_all
from support import Workspace, append, replace, sh, slow

LISTED = "0001-Raise-the-kernel.patch"


def patches(meta):
    report = json.loads(meta("patches", "status", "--json").stdout)
    return {patch["name"]: patch["state"] for patch in report["patches"]}


def add_patch(meta, name, text):
    folder = meta.bazel_workspace / "third_party/jax"
    (folder / name).write_bytes(text.encode())
    replace(
        folder / "workspace.bzl",
        "        ],",
        f'            "//third_party/jax:{name}",\n        ],',
    )


def test_each_state_and_what_a_build_says_of_it(meta):
    kernels = meta.path / "jax/jaxlib/kernels.cc"
    assert patches(meta) == {LISTED: "applied"}
    meta("patches", "revert")
    assert meta.git("-C", "jax", "status", "--porcelain") == ""
    assert patches(meta) == {LISTED: "missing"}
    meta("patches", "status", "--check", status=1)
    assert "jaxstack patches apply jax" in meta("refresh").stderr
    assert meta.kernel_value() == 100
    assert meta.status()["plugin"]["sources"][2]["patches"] == {LISTED: "missing"}

    meta("patches", "apply", "--dry-run")
    assert "= 100;" in kernels.read_text()
    meta("patches", "apply", "jax")
    commit_all(meta.path / "jax")
    assert patches(meta) == {LISTED: "in-history"}
    meta("patches", "revert")
    assert "= 101;" in kernels.read_text()

    replace(kernels, "= 101;", "= 555;")
    assert (
        "conflicting 0001-Raise-the-kernel.patch (jaxlib/kernels.cc:4)"
        in meta("patches", "status").stdout
    )
    meta("config", "--set", f"sources.jax.skip_patches={LISTED}")
    assert "lacks" not in meta("refresh").stderr


def test_patches_that_build_on_each_other_give_what_bazel_gives(meta):
    old, new = "  const int kernel_value = 101;", "  const int kernel_value = 102;"
    add_patch(
        meta,
        "second.patch",
        "Some words first.\r\n--- a/jaxlib/kernels.cc\t2025-01-01\r\n+++ b/jaxlib/kernels.cc\r\n"
        f"@@ -2,2 +2,2 @@\r\n-{old}\r\n+{new}\r\n   return kernel_value;\r\nWords between.\r\n"
        "--- /dev/null\r\n+++ b/new dir/added.txt\r\n@@ -0,0 +1 @@\r\n+text\r\n",
    )
    assert patches(meta) == {LISTED: "applied", "second.patch": "missing"}
    meta("patches", "apply")
    assert patches(meta) == {LISTED: "applied", "second.patch": "applied"}
    ours = {
        name: (meta.path / "jax" / name).read_bytes()
        for name in ("jaxlib/kernels.cc", "new dir/added.txt")
    }
    append(meta.path / "jax/setup.py", "# Mine.\n")
    meta("patches", "revert")
    assert meta.git("-C", "jax", "status", "--porcelain") == "M setup.py"

    meta("config", "--set", "sources.jax.path=")
    meta("refresh")
    pinned = (meta.bazel_workspace / "bazel-out").resolve().parents[2] / "external/jax"
    assert ours == {name: (pinned / name).read_bytes() for name in ours}


def test_git_apply_would_refuse_the_listed_patch(meta):
    meta("patches", "revert")
    patch = meta.bazel_workspace / "third_party/jax" / LISTED
    assert (
        "corrupt" in sh("git", "apply", "--check", patch, cwd=meta.path / "jax", status=128).stderr
    )


def test_an_exported_patch_is_listed_and_bazel_builds_it(meta):
    assert "no local commits" in meta("patches", "export", "xla", status=1).stderr
    replace(meta.path / "xla/xla/pjrt/client.cc", "= 1;", "= 9;")
    commit_all(meta.path / "xla", 'Fix "the" client; $(now)')
    assert meta("patches", "export", "xla").stdout.endswith("xla/0001-Fix-the-client-now.patch\n")
    # This commit takes the applied patch along, which the export must leave out.
    replace(meta.path / "jax/jaxlib/kernels.cc", "return kernel_value;", "return -kernel_value;")
    commit_all(meta.path / "jax")
    meta("patches", "export", "jax", "--name", "negate")
    assert patches(meta) == dict.fromkeys(
        ["0001-Fix-the-client-now.patch", LISTED, "0003-negate.patch"], "in-history"
    )
    assert "change nothing" in meta("patches", "export", "jax", status=1).stderr

    meta("develop", "--xla-dir=", "--kernel-jax-dir=")
    meta("refresh")
    assert (meta.xla_value(), meta.kernel_value()) == (19, -101)


def test_an_export_that_would_not_apply_to_the_pin_is_refused(meta):
    replace(meta.path / "xla/README.md", "ahead", "far ahead")
    commit_all(meta.path / "xla")
    assert (
        "would not apply to the pinned commit" in meta("patches", "export", "xla", status=1).stderr
    )
    assert meta.git("status", "--porcelain") == ""


@pytest.fixture
def bare(tmp_path):
    """A workspace with one patch of one source, which needs no Bazel."""
    files = {
        "stack.toml": 'version = 1\nname = "p"\n[sources.dep]\nrepository = "dep"\n'
        'pin_files = ["pin/workspace.bzl"]\n[wheels.w]\ndistribution = "w"\ntarget = "//:w"\n',
        "jaxstack.toml": 'version = 1\n[sources.dep]\npath = "dep"\n',
        "pin/workspace.bzl": 'DEP_COMMIT = "abc"\ndef repo():\n'
        '    tf_http_archive(name = "dep", patch_file = ["//pin:1.patch"])\n',
        "pin/1.patch": "--- a/edited\n+++ b/edited\n@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n"
        "--- /dev/null\n+++ b/folder/added\n@@ -0,0 +1 @@\n+a\n"
        "diff --git a/before b/renamed\nrename from before\nrename to renamed\n",
        "dep/edited": "a\nb\nc\n",
        "dep/before": "a\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    sh("git", "init", tmp_path / "dep")
    return Workspace(tmp_path)


def files_in(folder):
    return {
        path.relative_to(folder): (path.read_text(), path.stat().st_mode)
        for path in folder.rglob("*")
        if path.is_file() and ".git" not in path.parts
    }


def rename(old: str, new: str) -> str:
    return f"diff --git a/{old} b/{new}\nrename from {old}\nrename to {new}\n"


RENAMES = {
    "renamed": rename("before", "renamed"),
    "before/inside": rename("before", "before/inside"),
    # The old name is written before the new one, in the order of the alphabet.
    "reused": rename("before", "reused")
    + "diff --git a/before b/before\nnew file mode 100644\n--- /dev/null\n+++ b/before\n@@ -0,0 +1 @@\n+new\n",
}


@pytest.mark.parametrize(
    ("killed", "then", "new_name"),
    [
        (killed, then, name) if name == "renamed" or killed != then else slow(killed, then, name)
        for killed, then, name in itertools.product(*[["apply", "revert"]] * 2, RENAMES)
    ],
)
def test_either_command_mends_a_kill_at_any_write(bare, killed, then, new_name):
    dep = bare.path / "dep"
    replace(bare.path / "pin/1.patch", RENAMES["renamed"], RENAMES[new_name])
    commit_all(dep)
    append(dep / "edited", "mine\n")
    append(dep / "before", "mine\n")
    (dep / "edited").chmod(0o600)
    expected = {"revert": files_in(dep)}
    bare("patches", "apply")
    expected["apply"] = files_in(dep)
    assert (dep / new_name).read_text() == "a\nmine\n"

    for calls in ("pwrite64", "/^rename", "/^unlink", "/^(mkdir|rmdir)"):
        for count in itertools.count(1):
            bare("patches", "revert" if killed == "apply" else "apply")
            strace = ["strace", "-o/dev/null", f"--inject={calls}:signal=KILL:when={count}"]
            done = sh(*strace, "jaxstack", "patches", killed, cwd=bare.path, status=None)
            if done.returncode == 0:
                assert count > 1
                break
            assert done.returncode == -9
            bare("patches", then)
            assert files_in(dep) == expected[then]


def test_an_edit_after_a_killed_rename_into_a_folder_is_not_overwritten(bare):
    dep = bare.path / "dep"
    replace(bare.path / "pin/1.patch", RENAMES["renamed"], RENAMES["before/inside"])
    commit_all(dep)
    kill = ["strace", "-o/dev/null", "-P", dep / "before", "--inject=/^mkdir:signal=KILL"]
    sh(*kill, "jaxstack", "patches", "apply", cwd=bare.path, status=-9)
    assert patches(bare) == {"1.patch": "missing"}
    append(dep / "edited", "meanwhile\n")
    assert "edited since" in bare("patches", "apply", status=1).stderr
    (dep / "edited").rename(bare.path / "kept")
    bare("patches", "apply")
    assert patches(bare) == {"1.patch": "applied"}

    (dep / "before/notes").write_text("mine\n")
    before = files_in(dep)
    assert "in the way of a patch's: before/notes" in bare("patches", "revert", status=1).stderr
    assert files_in(dep) == before


def test_revert_names_a_patch_that_it_cannot_find(bare):
    assert patches(bare) == {"1.patch": "missing"}
    commit_all(bare.path / "dep")
    bare("patches", "apply")
    (bare.path / "dep/edited").write_text("mine\nB\nmine\n")
    before = files_in(bare.path / "dep")
    assert "nothing of them was taken out: 1.patch" in bare("patches", "revert").stderr
    assert files_in(bare.path / "dep") == before


def test_it_is_said_that_a_checkout_lacks_the_pin_s_commands(bare):
    replace(bare.path / "pin/workspace.bzl", "patch_file", 'patch_cmds = ["rm before"], patch_file')
    assert "dep lacks what the pin's patch_cmds do" in bare("patches", "status").stderr
    bare("config", "--set", "sources.dep.skip_patches=patch_cmds")
    assert bare("patches", "status").stderr == ""


def add_second_patch(bare, text):
    commit_all(bare.path / "dep")
    (bare.path / "pin/2.patch").write_text(text)
    replace(bare.path / "pin/workspace.bzl", '1.patch"', '1.patch", "//pin:2.patch"')


def test_apply_is_all_or_nothing(bare):
    add_second_patch(bare, "--- a/edited\n+++ b/edited\n@@ -1 +1 @@\n-absent\n+x\n")
    assert "2.patch (edited:1)" in bare("patches", "apply", status=1).stderr
    assert bare.git("-C", "dep", "status", "--porcelain") == ""


def test_a_failed_write_puts_back_what_was_written(bare):
    (bare.path / "dep/taken").write_text("a file\n")
    add_second_patch(bare, "--- /dev/null\n+++ b/taken/below\n@@ -0,0 +1 @@\n+x\n")
    assert "taken" in bare("patches", "apply", status=1).stderr
    assert bare.git("-C", "dep", "status", "--porcelain") == ""
