import os

import pytest

from support import Demo


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """Keeps the user's settings out, and installs only from the wheels that ./dev fetched."""
    home = tmp_path_factory.mktemp("settings")
    wheels = os.environ["JAXSTACK_DEV_WHEELS"]
    (home / "no-index").mkdir()
    (home / "gitconfig").write_text(
        "[user]\nname = Test\nemail = test@invalid\n[init]\ndefaultBranch = main\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("JAXSTACK_", "PIP_", "UV_", "PYTHONPATH", "ROCM_")):
                patch.delenv(name)
        for name, value in {
            "XDG_CONFIG_HOME": home,
            "GIT_CONFIG_GLOBAL": home / "gitconfig",
            "PIP_NO_INDEX": 1,
            "PIP_FIND_LINKS": wheels,
            "UV_OFFLINE": 1,
            "UV_FIND_LINKS": wheels,
            "UV_DEFAULT_INDEX": (home / "no-index").as_uri(),
        }.items():
            patch.setenv(name, str(value))
        yield


@pytest.fixture(scope="session")
def built_demo(tmp_path_factory):
    demo = Demo.create(tmp_path_factory.mktemp("with space"))
    demo.set_marker(0)
    # Tests go back and forth between a few states, and the cache makes the way back free.
    cache = tmp_path_factory.mktemp("disk-cache")
    (demo.path / ".bazelrc.user").write_text(f"build --disk_cache={cache}\n")
    demo.git("commit", "--quiet", "--all", "--message", "Add a marker")
    yield demo, demo.git("rev-parse", "HEAD")
    demo.expunge()


@pytest.fixture
def demo(built_demo):
    """A current workspace. Tests share it, so that Bazel stays warm."""
    demo, commit = built_demo
    demo.reset(commit)
    return demo


@pytest.fixture
def fresh(tmp_path):
    """A project that has not been built."""
    demo = Demo.create(tmp_path)
    yield demo
    demo.expunge()
