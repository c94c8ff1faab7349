"""Pins and patches in MODULE.bazel, on the look-alike of today's JAX."""

import json
import re
from pathlib import Path

import pytest

from forks import contents
from stacks import MODULES_BRANCH, commit_all
from support import append, replace, sh

LISTED = "0001-Add-a-function.patch"


@pytest.fixture
def jax(clone):
    return clone("jax-ml/jax", "--branch", "modules")


def states(jax):
    report = json.loads(jax("patches", "status", "--json").stdout)
    return {patch["name"]: patch["state"] for patch in report["patches"]}


def test_the_live_pins_commit_is_cloned_from_its_fork_and_the_dormant_one_is_named(jax, remotes):
    live, dormant = remotes.marks["@MODULES_XLA_COMMIT@"], remotes.marks["@XLA_COMMIT@"]
    said = jax("develop", "--source", "xla=xla").stderr
    assert jax.git("-C", "xla", "rev-parse", "HEAD") == live
    assert jax.git("-C", "xla", "config", "remote.origin.url") == "https://github.com/ROCm/xla"
    assert states(jax) == {LISTED: "applied"}
    for text in said, jax("patches", "status").stderr:
        assert re.search(f"MODULE.bazel .*{live}.*revision.bzl is dormant.*{dormant}", text)
    assert "dormant" not in jax("refresh").stderr
    replace(jax.path / "third_party/xla/revision.bzl", dormant, "1" * 40)
    assert ["dormant" in jax("refresh").stderr for _ in range(2)] == [True, False]

    jax("patches", "revert")
    assert (states(jax), jax.git("-C", "xla", "status", "-s")) == ({LISTED: "missing"}, "")
    (jax.path / "xla/MODULE.bazel").unlink()
    assert "cannot stand in for the Bazel module `xla`" in jax("refresh", status=2).stderr


def test_a_ref_is_sought_in_the_pins_fork_unless_a_url_is_set(jax):
    asked = ("develop", "--dry-run", "--xla-ref", "main")
    assert "Cloning https://github.com/ROCm/xla at main" in jax(*asked).stderr
    mine = {"JAXSTACK_SOURCES_XLA_URL": "https://github.com/me/xla"}
    assert "Cloning https://github.com/me/xla at main" in jax(*asked, env=mine).stderr


def test_a_recipe_needs_no_key_for_a_modules_pin(jax, remotes):
    (jax.path / "stack.toml").write_text(
        'version = 1\nname = "mine"\n[sources.compiler]\nrepository = "xla"\n'
        '[wheels.w]\ndistribution = "w"\ntarget = "//:w"\ndefault = false\n'
    )
    jax("develop", "--source", "compiler=compiler")
    assert jax.git("-C", "compiler", "rev-parse", "HEAD") == remotes.marks["@MODULES_XLA_COMMIT@"]
    assert states(jax) == {LISTED: "applied"}
    replace(jax.path / "MODULE.bazel", "patches = [", "patches = [p for p in []] + [")
    assert states(jax) == {"MODULE.bazel": "conflicting"}
    assert "computes its list" in jax("patches", "apply", status=1).stderr


def test_bazel_applies_what_was_exported_at_each_strip_level(jax):
    jax("develop", "--source", "xla=xla")
    jax("patches", "revert")
    module, source = jax.path / "MODULE.bazel", Path("xla/pjrt/client.cc")
    bare = re.sub(
        r"    patch_strip = 1,\n    patches = .*?\],\n", "", module.read_text(), flags=re.S
    )
    base = Path(sh("bazel", "info", "output_base", cwd=jax.path).stdout.strip())
    try:
        for setting in ("", "patch_strip = 0,", "patch_strip = 2,"):
            module.write_text(
                bare.replace('module_name = "xla",', f'module_name = "xla",{setting}')
            )
            append(jax.path / "xla" / source, f"// With {setting!r}.\n")
            (jax.path / "xla/new.txt").write_text(f"{setting}\n")
            commit_all(jax.path / "xla")
            exported = Path(jax("patches", "export", "xla").stdout.strip())
            assert states(jax) == {exported.name: "in-history"}
            sh("bazel", "query", "--lockfile_mode=off", "@xla//xla/pjrt:all", cwd=jax.path)
            for name in source, "new.txt":
                ours = (jax.path / "xla" / name).read_text()
                assert (base / "external/xla+" / name).read_text() == ours
    finally:
        sh("bazel", "clean", "--expunge", cwd=jax.path)


def test_bisect_follows_the_pin_across_the_move_to_modules(jax, remotes):
    jax("develop", "--xla-ref", MODULES_BRANCH)
    jax.git("commit", "--quiet", "--allow-empty", "--message", "Later")
    before = contents(jax.path)
    said = jax("bisect", "--dry-run", "--good", "rocm-rc", "--bad", "modules", "--", "true")
    assert contents(jax.path) == before
    pins = [remotes.marks[mark][:12] for mark in ("@XLA_COMMIT@", "@MODULES_XLA_COMMIT@")]
    assert re.findall(r"xla:(\w+)", said.stdout) == pins
