import base64
import hashlib
import json

import pytest

from forks import contents, text

RECIPE = """version = 1
name = "stack"
[sources.xla]
repository = "xla"
pin_files = ["third_party/workspace.bzl", "third_party/revision.bzl"]
[wheels.w]
distribution = "w"
target = "//:w"
"""
PATCHES = """[
        "//third_party:needed.patch",
        "//third_party:taken.patch",  # Sent.
    ]"""
ARCHIVE = (
    'http_archive(\n    sha256 = %s,\n    urls = ["@URL@/archive/{commit}.tar.gz".format(commit = %s)],\n    patch_file = '
    + PATCHES
    + ",\n)\n"
)
FORMS = {
    "archive": {
        "workspace.bzl": 'XLA_COMMIT = "@COMMIT@"\nXLA_SHA256 = "@SHA@"\n'
        + ARCHIVE % ("XLA_SHA256", "XLA_COMMIT")
    },
    "short names": {
        "workspace.bzl": "COMMIT = '@COMMIT@'\r\nSHA = '@SHA@'\r\n" + ARCHIVE % ("SHA", "COMMIT")
    },
    "git": {
        "workspace.bzl": f'XLA_COMMIT = "@COMMIT@"\ngit_repository(\n    remote = "@URL@",\n    patches = {PATCHES},\n)\n'
    },
    "revision and module": {
        "workspace.bzl": ARCHIVE % ("XLA_SHA256", "XLA_COMMIT"),
        "revision.bzl": '"""See https://example.invalid for how."""\nXLA_COMMIT = "@COMMIT@"\nXLA_SHA256 = "@SHA@"\n',
        "../MODULE.bazel": 'archive_override(module_name = "other", integrity = "sha256-x")\narchive_override(\n    module_name = "xla",\n'
        f'    integrity = "@INTEGRITY@",\n    strip_prefix = "xla-@COMMIT@",\n    urls = ["@URL@/archive/@COMMIT@.tar.gz"],\n    patches = {PATCHES},\n)\n',
    },
}
FORMS["module"] = {
    "../MODULE.bazel": 'bazel_dep(name = "openxla", repo_name = "xla")\ninclude("//third_party:x.MODULE.bazel")\n',
    "x.MODULE.bazel": 'C = "@COMMIT@"\r\narchive_override(\n    module_name = "openxla",\n    integrity = "@INTEGRITY@",\n'
    f'    strip_prefix = "xla-" + C,\n    urls = ["@URL@/archive/%s.tar.gz" % C],\n    patch_strip = 1,\n    patches = {PATCHES},\n)\n',
}
FORMS["module and a revision without its rule"] = FORMS["module"] | {
    "revision.bzl": FORMS["revision and module"]["revision.bzl"]
}


class Pinned:
    def __init__(self, world):
        self.xla = world.start("xla")
        self.old = self.publish(self.xla.commit("Start", f=text()))
        self.patches = {
            "needed": self.patch(l3="still ours"),
            "taken": self.patch(l20="now theirs"),
        }
        self.new = self.publish(self.xla.commit("Take one", f=text(l20="now theirs")))

    def patch(self, **lines):
        (self.xla.path / "f").write_text(text(**lines))
        return self.xla.git("diff") + "\n"

    def publish(self, commit):
        (self.xla.path / "archive").mkdir(exist_ok=True)
        (self.xla.path / "archive/.gitignore").write_text("*")
        self.xla.git("archive", f"--output=archive/{commit}.tar.gz", commit)
        return commit

    def files(self, form, commit):
        digest = hashlib.sha256((self.xla.path / f"archive/{commit}.tar.gz").read_bytes())
        marks = {"URL": self.xla.path.as_uri(), "COMMIT": commit, "SHA": digest.hexdigest()}
        marks["INTEGRITY"] = f"sha256-{base64.b64encode(digest.digest()).decode()}"
        files = {f"third_party/{name}.patch": patch for name, patch in self.patches.items()}
        for name, content in FORMS[form].items():
            for mark, value in marks.items():
                content = content.replace(f"@{mark}@", value)
            taken = '        "//third_party:taken.patch",  # Sent.\n'
            files[f"third_party/{name}"] = (
                content if commit == self.old else content.replace(taken, "")
            )
        return files | {"stack.toml": RECIPE}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_rewritten_and_the_patches_are_sorted(world, form):
    pinned, clone = Pinned(world), world.clone
    clone.commit("Pin", **pinned.files(form, pinned.old))
    before = contents(clone.path)
    archives = pinned.xla.path / "archive"
    hidden = archives.rename(world.root / "out of reach")
    planned = clone("pin", "xla", "main", "--dry-run")
    hidden.rename(archives)
    assert "taken.patch (to be taken off the list)" in planned.stdout
    assert ("Downloading" in planned.stderr, contents(clone.path)) == (False, before)
    assert not clone.git("status", "--porcelain")
    report = json.loads(clone("pin", "xla", "main", "--json").stdout)
    assert (report["still_needed"], report["now_upstream"]) == (["needed.patch"], ["taken.patch"])
    for name, content in pinned.files(form, pinned.new).items():
        assert (clone.path / name).read_bytes().decode() == content

    clashing = pinned.publish(pinned.xla.commit("Clash", f=text(l3="another")))
    assert "conflicting   needed.patch" in clone("pin", "xla", clashing, status=1).stdout
    assert "cannot fetch `typo`" in clone("pin", "xla", "typo", status=2).stderr


@pytest.mark.parametrize("same_fork", [True, False])
def test_a_dormant_pin_moves_along_only_in_the_same_repository(world, same_fork):
    pinned, clone = Pinned(world), world.clone
    dormant = "third_party/workspace.bzl"
    before = pinned.files("archive", pinned.old)[dormant].replace(pinned.old, "1" * 40)
    if not same_fork:
        before = before.replace("/xla/archive", "/other/archive")
    clone.commit("Pin", **pinned.files("module", pinned.old) | {dormant: before})
    said = clone("pin", "xla", "main").stderr
    assert f"{dormant} is dormant, since Bazel follows third_party/x.MODULE.bazel" in said
    assert ("1" * 40 in said, "another repository" in said) == (True, not same_fork)
    after = pinned.files("archive", pinned.new)[dormant] if same_fork else before
    assert (clone.path / dormant).read_text() == after


def test_a_pin_becomes_one_pull_request(world):
    pinned, clone = Pinned(world), world.clone
    world.push(world.at("main").commit("Pin", **pinned.files("archive", pinned.old)), "main")
    clone.git("pull", "--quiet")
    (clone.path / "third_party/workspace.bzl").write_text("# My edit\n")
    before = contents(clone.path)
    assert " push " in clone("pin", "xla", "main", "--pr", "--dry-run").stdout
    assert (contents(clone.path), world.github.pulls) == (before, [])
    for _ in range(2):
        clone("pin", "xla", "main", "--pr")
    (pull,) = world.github.pulls
    assert (pull["base"]["ref"], "now upstream  taken.patch" in pull["body"]) == ("main", True)
    wanted = pinned.files("archive", pinned.new)["third_party/workspace.bzl"]
    assert world.fork.show("pin-xla:third_party/workspace.bzl") == wanted
    assert world.fork.rev("pin-xla~") == world.fork.rev("main")
    assert clone.git("status", "--porcelain") == "M third_party/workspace.bzl"
