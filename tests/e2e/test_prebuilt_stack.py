"""`develop --prebuilt` on the look-alike of jax 0.11.0, whose wheels are built in another folder."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from guide import play
from prebuilt_project import write_wheel
from stacks import Remotes, Stack, commit_all
from support import append, replace, sh

COMPILER = "xla/xla/service/compiler.cc"
RELEASE_BRANCH = "rocm-jaxlib-v0.11.0"


@pytest.fixture(scope="module")
def release(tmp_path_factory, isolated):
    """jaxlib and the kernels record their commit. The PJRT wheel is of AMD's branch, and does not."""
    root = tmp_path_factory.mktemp("release")
    remotes = Remotes(root / "remotes")
    xla, jax = remotes.root / "ROCm/xla", remotes.root / "jax-ml/jax"
    sh("git", "switch", "--quiet", "--create", RELEASE_BRANCH, "the-pin", cwd=xla)
    replace(xla / "xla/pjrt/client.cc", "client_value = 1;", "client_value = 2;")
    remotes.tip = commit_all(xla)
    remotes.commit = sh("git", "rev-parse", "HEAD", cwd=jax).stdout.strip()
    for _ in range(30):
        commit_all(jax, "After the release")
    remotes.later = commit_all(jax)
    config = root / "gitconfig"
    config.write_text(
        (isolated / "gitconfig").read_text().partition("[url")[0]
        + f'[url "{remotes.root.as_uri()}/"]\ninsteadOf = https://github.com/\n'
    )
    index = root / "index"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GIT_CONFIG_GLOBAL", str(config))
        links = os.environ["UV_FIND_LINKS"]
        patch.setenv("UV_FIND_LINKS", f"{links},{remotes.wheels}")
        maker = Stack.clone("jax-ml/jax", root / "maker", "--branch", "rocm-rc")
        try:
            maker(
                "develop",
                "--backend=rocm",
                "--amdgpu-targets=gfx942",
                "--rocm-path",
                remotes.rocm,
                "--xla-dir=xla",
            )
            maker("config", "--set", "compiler.cpu_features=release", "--set", "python.editable=no")
            recorded = f"--//jaxlib/tools:jaxlib_git_hash={remotes.commit}"
            as_release = "--set=bazel.options=--repo_env=ML_WHEEL_TYPE=release"
            maker("build", "jaxlib", "plugin", f"{as_release} {recorded}")
            maker.git("-C", "xla", "pull", "--quiet", xla, RELEASE_BRANCH)
            maker("build", "pjrt", as_release)
            shutil.copytree(maker.path / "dist", index)
        finally:
            maker.discard()
        nightly = {"jaxlib/version.py": f"_git_hash: str = '{remotes.later}'\r\n"}
        write_wheel(index, "jaxlib", "0.11.0.dev20260801", nightly)
        patch.setenv("UV_FIND_LINKS", f"{links},{index}")
        yield remotes


@pytest.fixture
def jax(release, tmp_path):
    stack = Stack(tmp_path / "a folder")
    stack.path.mkdir()
    yield stack
    stack.discard()


def place(stack, folder):
    return stack.git("-C", folder, "rev-parse", "HEAD", "--abbrev-ref", "HEAD").split()


def jaxlib_value(stack):
    return int(stack.call("jaxlib/libjax_common.so", "XlaClient"))


def test_an_empty_folder_runs_an_edit_of_xla_and_then_becomes_ordinary(jax, release):
    develop = ["develop", "--stack", "jax", "--prebuilt"]
    no_bazel = {"JAXSTACK_BAZEL_PATH": "/no/bazel"}
    assert "jaxlib==0.11.0" in jax(*develop, "0.11.0", "--dry-run").stdout
    assert "give a version" in jax(*develop, "latest", status=2).stderr
    assert list(jax.path.iterdir()) == []
    assert "cannot get the published wheel" in jax(*develop, "0.11.7", status=1).stderr
    for version in "v0.11.0", "0.11.0":
        jax(*develop, version, env=no_bazel)
        assert place(jax, ".") == [release.commit, "prebuilt-0.11.0"]
        assert place(jax, "xla") == [release.marks["@XLA_COMMIT@"], "prebuilt-0.11.0"]
    assert jax.git("status", "--porcelain") == ""
    jax("status", "--check", env=no_bazel)
    assert (
        jax("run", "--", "python", "-c", "import jax; print(jax.ORIGIN)", env=no_bazel).stdout
        == "checkout\n"
    )

    jax(*develop, "0.11.0.dev20260801")
    assert place(jax, ".") == [release.later, "prebuilt-0.11.0.dev20260801"]
    assert jax.status()["jaxlib"]["version"] == "0.11.0.dev20260801"
    jax(*develop, "0.11.0")
    assert (place(jax, "."), jaxlib_value(jax)) == ([release.commit, "prebuilt-0.11.0"], 11)

    replace(jax.path / COMPILER, "= 10;", "= 20;")
    edit = commit_all(jax.path / "xla")
    assert jax.states() == {"jaxlib": "stale"}
    assert (jax.actions(), jaxlib_value(jax)) == ({"jaxlib": "patched"}, 21)
    assert (jax.states(), jax.packed()) == ({"jaxlib": "current"}, [])
    jax(*develop, "0.11.0")
    assert (place(jax, "xla")[0], jax.states(), jaxlib_value(jax)) == (
        edit,
        {"jaxlib": "current"},
        21,
    )

    assert "`jaxstack refresh jaxlib` builds" in jax("develop", "--no-prebuilt").stderr
    assert (place(jax, "xla"), jax.states()) == ([edit, "prebuilt-0.11.0"], {"jaxlib": "stale"})
    assert jax.actions("jaxlib") == {"jaxlib": "installed"}
    status = jax.status()["jaxlib"]
    assert (status["state"], status["prebuilt"], status["hot"], jaxlib_value(jax)) == (
        "current",
        None,
        [],
        21,
    )


def test_the_proof_chooses_the_commit_of_the_pjrt_wheel(jax, release):
    develop = ["develop", "--stack", "jax", "--backend", "rocm", "--prebuilt", "0.11.0"]
    assert "cannot prove yet" in jax(*develop, env={"JAXSTACK_BAZEL_PATH": "/no/bazel"}).stderr
    assert place(jax, "xla")[0] == release.marks["@XLA_COMMIT@"]
    assert jax.states() == dict.fromkeys(["plugin", "pjrt", "jaxlib"], "current")

    assert "Proving which of 2 commits of xla" in jax(*develop).stderr
    assert place(jax, "xla") == [release.tip, "prebuilt-0.11.0"]
    assert "Proving" not in jax(*develop).stderr
    replace(jax.path / COMPILER, "= 10;", "= 20;")
    assert set(jax.actions().values()) == {"patched"}
    assert (jax.xla_value(), jaxlib_value(jax)) == (22, 21)
    assert jax.status()["pjrt"]["prebuilt"] == {"jax": release.commit, "xla": release.tip}
    assert jax.packed() == []

    only = "--set=prebuilt.wheels=jaxlib==0.11.0"
    assert "needs a build from source" in jax("refresh", "pjrt", only, status=2).stderr


def test_a_checkout_of_the_users_is_never_moved(release, tmp_path):
    jax = Stack.clone("jax-ml/jax", tmp_path / "jax")
    xla = Stack.clone("openxla/xla", tmp_path / "my xla")
    xla.git("checkout", "--quiet", "--orphan", "mine")
    (xla.path / "WORKSPACE").touch()
    commit_all(xla.path, "Another history")
    append(jax.path / "setup.py", "# Mine.\n")
    before = place(jax, "."), place(xla, ".")
    said = jax("develop", "--prebuilt", "0.11.0", "--xla-dir", xla.path).stderr
    assert (place(jax, "."), place(xla, ".")) == before
    assert ("jax is well past" in said, "xla does not descend" in said, "Ready" in said) == (
        True,
        True,
        False,
    )
    assert jax.states() == {"jaxlib": "stale"}
    refused = jax("run", "--", "true", status=1).stderr
    commands = re.findall(r"run `(git .*)`", said)
    assert commands == re.findall(r"run `(git .*)`", refused)
    for command in commands:
        sh("sh", "-c", command, cwd=jax.path)
    assert jax.git("status", "--porcelain") == "M setup.py"
    jax.git("checkout", "setup.py")
    assert "Ready" in jax("develop").stderr
    jax("status", "--check")

    # Without a graft, jaxlib is the release that any workspace has.
    jax("develop", "--no-prebuilt")
    assert json.loads(jax("status", "--json").stdout)["wheels"] == []


def test_the_guide(release, tmp_path):
    try:
        assert play("docs/guides/prebuilt.md", tmp_path) >= 7
    finally:
        Stack(tmp_path / "jax").discard()


def test_triage_confirms_a_commit_by_grafting_its_revert(release, tmp_path, monkeypatch):
    # Other tests keep the real releases of these versions in the usual cache.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for version in ("0.10.2", "0.11.0"):
        write_wheel(tmp_path / "index", "jax", version, {"jax/__init__.py": ""})
    write_wheel(tmp_path / "index", "jaxlib", "0.10.2", {"jaxlib/__init__.py": ""})
    monkeypatch.setenv(
        "UV_FIND_LINKS", f"{os.environ['UV_FIND_LINKS'].split(',')[-1]},{tmp_path}/index"
    )
    for name in ("pip", "setuptools", "wheel", "packaging"):
        for file in Path(os.environ["JAXSTACK_DEV_WHEELS"]).glob(f"{name}-*"):
            shutil.copy(file, tmp_path / "index")
    jax, xla = (
        Stack.clone("jax-ml/jax", tmp_path / "jax"),
        Stack.clone("openxla/xla", tmp_path / "xla"),
    )
    pin = release.marks["@XLA_COMMIT@"]
    xla.git("checkout", "--quiet", pin)
    replace(xla.path / "xla/pjrt/client.cc", "client_value = 1;", "client_value = 5;")
    xla.git("add", "--all")
    before = xla.git("commit-tree", xla.git("write-tree"), "-m", "Before")
    xla.git("replace", "--graft", pin, before)
    jax.git("tag", "jax-v0.11.0", release.commit)
    replace(jax.path / "third_party/xla/workspace.bzl", pin, before)
    jax.git("tag", "jax-v0.10.2", commit_all(jax.path))
    (tmp_path / "a.py").write_text(
        "import ctypes, glob, jax, jaxlib\n"
        "for file in glob.glob(jaxlib.__path__[0] + '/libjax_common.so'):\n"
        "    assert ctypes.CDLL(file).XlaClient() != 11\n"
    )

    def triage(*options):
        ends = ("--good=0.10.2", "--bad=0.11.0", "--jax-dir=jax", "--xla-dir=xla", *options)
        done = Stack(tmp_path)("triage", "--json", *ends, "--", "python", "a.py")
        print(done.stderr)
        return json.loads(done.stdout)["commits"]

    state = xla.git("status", "--porcelain=2", "--branch")
    try:
        ranked = triage("--reverts=0")
        assert [(each["commit"], each["confirmed"]) for each in ranked["suspects"]] == [
            (pin, False)
        ]
        assert "jaxstack bisect --good" in ranked["bisect"][-1]
        tried = triage()
        assert ([each["confirmed"] for each in tried["suspects"]], tried["bisect"]) == ([True], [])
        assert xla.git("status", "--porcelain=2", "--branch") == state
    finally:
        for workspace in Path(os.environ["XDG_CACHE_HOME"]).glob("jaxstack/triage/graft-*"):
            Stack(workspace).discard()
