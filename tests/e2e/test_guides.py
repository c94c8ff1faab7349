"""The commands of the README and the guides do what those pages show."""

import os
import re
import sys

import pytest

from forks import text
from guide import play
from stacks import Stack
from support import PLUGINS, ROOT, Demo, append, sh

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


@pytest.fixture
def empty(tmp_path, isolated, tmp_path_factory, monkeypatch):
    """A folder for a new project, which gets the objects that other tests have compiled."""
    shared = Demo(tmp_path / "home")
    shared.path.mkdir()
    shared.share_bazel_cache(tmp_path_factory)
    append(shared.path / ".bazelrc.user", (isolated / ".bazelrc").read_text())
    (shared.path / ".bazelrc.user").rename(shared.path / ".bazelrc")
    monkeypatch.setenv("HOME", str(shared.path))
    yield shared.path
    for project in shared.path.glob("*/stack.toml"):
        sh("jaxstack", "clean", cwd=project.parent)
        Demo(project.parent).expunge()


@pytest.mark.parametrize(
    "page", ["docs/guides/kernel.md", "docs/guides/hot-path.md", "README.md", "docs/kit.md"]
)
def test_a_page_that_starts_with_a_new_project(empty, page):
    assert play(page, empty) >= 3


def test_a_first_edit_of_xla(remotes, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXSTACK_ROCM_TARGETS", "gfx942")
    try:
        assert play("docs/guides/first-edit.md", tmp_path) >= 8
    finally:
        Stack(tmp_path / "jax").discard()


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the plugin at hand is for 3.11")
@pytest.mark.skipif(os.path.exists("/opt/rocm"), reason="needs a machine without ROCm")
def test_a_plugin_that_will_not_load(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_FIND_LINKS", f"{os.environ['UV_FIND_LINKS']},{PLUGINS}")
    monkeypatch.setenv("PIP_FIND_LINKS", PLUGINS.as_uri())
    assert play("docs/guides/plugin-wont-load.md", tmp_path) >= 8


def test_a_fork(world):
    upstream, other = world.upstream, world.other
    upstream.git("tag", "jax-v0.11.1")
    world.at("main").commit("Add the ROCm CI", ci="runs on AMD\n")
    world.push(other.rev("HEAD"), "rocm-main")
    other.commit("Fix the RNN's workspace size", **{"rnn.cc": "the right size\n"})
    other.commit(
        "Enable hipSOLVER's eigh", a=text(l1="eigh for ROCm"), **{"linalg_test.py": "its test\n"}
    )
    world.push(other.rev("HEAD"), "rocm-main", "rocm-jaxlib-v0.11.1")
    world.push(other.commit("Fix a race in the PRNG", **{"prng.cc": "no race\n"}), "fix-prng")
    world.github.add_pull("fix-prng", base_sha=other.rev("HEAD~"), title="Fix a race in the PRNG")
    upstream.commit("Tidy up", u="u\n")
    upstream.commit("[ROCm] Fix the RNN's workspace size", **{"rnn.cc": "the right size\n"})
    upstream.commit("[ROCm] Enable eigh", a=text(l1="eigh for ROCm"))
    upstream.git("tag", "jax-v0.12.2")
    world.clone.git("remote", "add", "upstream", "https://github.com/jax-ml/origin")
    assert play("docs/guides/fork.md", world.clone.path, world.root) >= 4


def test_the_chart_shows_the_figures_of_the_manual():
    drawn = sh(
        sys.executable, ROOT / "bench/chart.py", input=(ROOT / "docs/performance.md").read_text()
    )
    assert drawn.stdout == (ROOT / "docs/edit-time.svg").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    def anchors(file):
        titles = re.findall(r"^#+ (.*)", file.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
