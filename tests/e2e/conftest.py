import fcntl
import os

import pytest

from forks import World
from mini import Mini
from pytest_suite import CONFTEST, Suite
from stacks import Remotes, Stack
from support import BAZELRC, Demo, append, folder_of_all_workers

pytest.register_assert_rewrite("loop_checks")


def pytest_collection_modifyitems(items):
    """The long files go first, so that the two workers end together."""
    long = [
        "test_any_target.py",
        "test_containers.py",
        "test_bisect.py",
        "test_fast_path.py",
        "test_faults.py",
        "test_hot.py",
        "test_jax.py",
        "test_rocm_jax.py",
        "test_story.py",
        "test_guides.py",
        "test_triage_real.py",
    ]
    items.sort(key=lambda item: (item.path.name not in long, item.path.name))


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """Keeps the user's settings out, and installs only from the wheels that ./dev fetched."""
    home = tmp_path_factory.mktemp("settings")
    wheels = os.environ["JAXSTACK_DEV_WHEELS"]
    (home / "no-index").mkdir()
    (home / "no-bazel").mkdir()
    (home / "gitconfig").write_text(
        "[user]\nname = Test\nemail = test@invalid\n[init]\ndefaultBranch = main\n"
        '[protocol]\nallow = never\n[protocol "file"]\nallow = always\n'
    )
    (home / ".bazelrc").write_text(BAZELRC)
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            theirs = (
                "JAXSTACK_",
                "PIP_",
                "UV_",
                "PYTHONPATH",
                "PYTHONDONTWRITEBYTECODE",
                "ROCM_",
                "JAX_",
                "LD_",
                "DOCKER_",
                "GH_",
                "GITHUB_",
                "BAZELISK_",
                "USE_BAZEL_",
            )
            if name.startswith(theirs) and not name.startswith("JAXSTACK_DEV_"):
                patch.delenv(name)
        for name, value in {
            "HOME": home,
            "XDG_CONFIG_HOME": home,
            "XDG_CACHE_HOME": home / "cache",
            "GIT_CONFIG_GLOBAL": home / "gitconfig",
            "DOCKER_HOST": f"unix://{home}/no-daemon",
            "BAZELISK_BASE_URL": (home / "no-bazel").as_uri(),
            "PIP_NO_INDEX": 1,
            "PIP_COMPILE": 0,
            "PIP_FIND_LINKS": wheels,
            "UV_OFFLINE": 1,
            "UV_FIND_LINKS": wheels,
            "UV_DEFAULT_INDEX": (home / "no-index").as_uri(),
        }.items():
            patch.setenv(name, str(value))
        yield home


@pytest.fixture(scope="session")
def built_demo(tmp_path_factory):
    demo = Demo.create(tmp_path_factory.mktemp("with space"))
    demo.set_marker(0)
    demo.share_bazel_cache(tmp_path_factory)
    demo.git("commit", "--quiet", "--all", "--message", "Add a marker")
    # One worker compiles it, and the other then finds the objects in the cache.
    with (folder_of_all_workers(tmp_path_factory) / "first-build.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "warning: " not in demo("refresh").stderr
    yield demo, demo.git("rev-parse", "HEAD")
    demo.expunge()


@pytest.fixture
def demo(built_demo):
    """A current workspace. Tests share it, so that Bazel stays warm."""
    demo, commit = built_demo
    demo.reset(commit)
    return demo


@pytest.fixture
def fresh(tmp_path, tmp_path_factory):
    """A project that has not been built."""
    demo = Demo.create(tmp_path)
    demo.share_bazel_cache(tmp_path_factory)
    yield demo
    demo.expunge()


@pytest.fixture(scope="session")
def built_mini(tmp_path_factory):
    mini = Mini.create(tmp_path_factory.mktemp("mini") / "mini")
    yield mini, mini.git("rev-parse", "HEAD")
    mini.expunge()


@pytest.fixture
def mini(built_mini):
    """A current workspace without JAX, shared like `demo`."""
    mini, commit = built_mini
    for gate in mini.gates.glob("hold-*"):
        gate.unlink()
    mini.git("checkout", "--quiet", "--force", "--detach", commit)
    mini.git("clean", "--quiet", "--force", "-d")
    mini("refresh")
    return mini


@pytest.fixture(scope="session")
def session_remotes(tmp_path_factory, isolated):
    remotes = Remotes(tmp_path_factory.mktemp("remotes"))
    append(
        isolated / "gitconfig",
        f'[url "{remotes.root.as_uri()}/"]\ninsteadOf = https://github.com/\n',
    )
    return remotes


def use_remotes(patch, remotes):
    patch.setenv("UV_FIND_LINKS", f"{os.environ['UV_FIND_LINKS']},{remotes.wheels}")
    patch.setenv("PIP_FIND_LINKS", f"{os.environ['PIP_FIND_LINKS']} {remotes.wheels}")
    patch.setenv("ROCM_PATH", str(remotes.rocm))


@pytest.fixture
def remotes(session_remotes, monkeypatch):
    use_remotes(monkeypatch, session_remotes)
    return session_remotes


@pytest.fixture
def clone(remotes, tmp_path):
    """Makes checkouts that jaxstack has not seen."""
    made = []

    def make(name, *options, folder="checkout"):
        made.append(Stack.clone(name, tmp_path / folder, *options))
        return made[-1]

    yield make
    for stack in made:
        stack.discard()


@pytest.fixture(scope="session")
def built_meta(tmp_path_factory, session_remotes):
    meta = Stack.clone("ROCm/rocm-jax", tmp_path_factory.mktemp("meta") / "rocm jax")
    with pytest.MonkeyPatch.context() as patch:
        use_remotes(patch, session_remotes)
        meta("develop", "--amdgpu-targets", "gfx90a")
    yield meta, (meta.path / "jaxstack.toml").read_text()
    meta.discard()


@pytest.fixture
def meta(built_meta, remotes):
    """A current rocm-jax workspace, shared like `demo`."""
    meta, settings = built_meta
    (meta.path / "jaxstack.toml").write_text(settings)
    for folder in (".", "xla", "jax"):
        meta.git("-C", folder, "reset", "--quiet", "--hard", "@{upstream}")
        meta.git("-C", folder, "clean", "--quiet", "--force", "-d")
    meta("patches", "apply")
    meta("refresh")
    return meta


@pytest.fixture
def world(tmp_path, monkeypatch):
    world = World(tmp_path, monkeypatch)
    yield world
    world.close()


@pytest.fixture
def suite(tmp_path):
    suite = Suite(tmp_path / "a suite")
    suite.path.mkdir()
    (suite.path / "pytest.ini").write_text("[pytest]\naddopts = -n 3\n")
    suite.write(conftest=CONFTEST)
    return suite
