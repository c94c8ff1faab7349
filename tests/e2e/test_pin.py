import base64
import hashlib
import json

import pytest

from forks import text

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
    clone("pin", "xla", "main", "--dry-run")
    assert not clone.git("status", "--porcelain")
    report = json.loads(clone("pin", "xla", "main", "--json").stdout)
    assert (report["still_needed"], report["now_upstream"]) == (["needed.patch"], ["taken.patch"])
    for name, content in pinned.files(form, pinned.new).items():
        assert (clone.path / name).read_bytes().decode() == content

    clashing = pinned.publish(pinned.xla.commit("Clash", f=text(l3="another")))
    assert "conflicting   needed.patch" in clone("pin", "xla", clashing, status=1).stdout
    assert "cannot fetch `typo`" in clone("pin", "xla", "typo", status=2).stderr


def test_a_pin_becomes_one_pull_request(world):
    pinned, clone = Pinned(world), world.clone
    world.push(world.at("main").commit("Pin", **pinned.files("archive", pinned.old)), "main")
    clone.git("pull", "--quiet")
    (clone.path / "third_party/workspace.bzl").write_text("# My edit\n")
    for _ in range(2):
        clone("pin", "xla", "main", "--pr")
    (pull,) = world.github.pulls
    assert (pull["base"]["ref"], "now upstream  taken.patch" in pull["body"]) == ("main", True)
    wanted = pinned.files("archive", pinned.new)["third_party/workspace.bzl"]
    assert world.fork.show("pin-xla:third_party/workspace.bzl") == wanted
    assert world.fork.rev("pin-xla~") == world.fork.rev("main")
    assert clone.git("status", "--porcelain") == "M third_party/workspace.bzl"
