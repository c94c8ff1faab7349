"""A real Bazel fails in each way. The error must name that way, and its cure must work."""

import base64
import hashlib
import json
import re
import shutil

import pytest

from mini import Mini
from stacks import commit_all
from support import ROOT, append, replace, sh

PATCH = '--- a/dep.cc\n+++ b/dep.cc\n@@ -1 +1 @@\n-{}\n+extern "C" int dep() {{ return 2; }}\n'
SOURCE = 'extern "C" int dep() { return 1; }'


class Pinned(Mini):
    """Its library needs the module `dep`, which is pinned to an archive."""

    def pin(self, source=SOURCE, patches=(), **arguments):
        folder = self.gates / "dep"
        (folder / "dep.cc").write_text(source + "\n")
        sh("git", "commit", "--quiet", "--allow-empty", "-am", "Change", cwd=folder)
        commit = sh("git", "rev-parse", "HEAD", cwd=folder).stdout.strip()
        file = folder / f"archive/{commit}.tar.gz"
        sh("git", "archive", f"--prefix=dep-{commit}/", "-o", file, "HEAD", cwd=folder)
        for number, text in enumerate(patches):
            (self.path / f"{number}.patch").write_text(text)
        usual = {
            "module_name": "dep",
            "integrity": integrity(file.read_bytes()),
            "strip_prefix": f"dep-{commit}",
            "urls": [f"file://{file}"],
            "patches": [f"//:{number}.patch" for number in range(len(patches))],
            "patch_strip": 1,
        }
        lines = "".join(f"    {k} = {json.dumps(v)},\n" for k, v in (usual | arguments).items())
        (self.path / "MODULE.bazel").write_text(
            f'{RULES_CC}bazel_dep(name = "dep")\narchive_override(\n{lines})\n'
        )

    def failure(self, *argv, **env):
        """jaxstack's own error and hint."""
        said = self(*argv or ["refresh"], status=1, env=env).stderr
        return re.findall(r"^error: (.*)\n +hint: (.*)", said, re.MULTILINE)[-1]

    def obstacles(self, status=1):
        report = json.loads(self("patches", "status", "--check", "--json", status=status).stdout)
        return {problem["kind"]: problem["problem"] for problem in report["pin_problems"]}


RULES_CC = 'bazel_dep(name = "rules_cc", version = "0.2.14")\n'


def integrity(content):
    return "sha256-" + base64.b64encode(hashlib.sha256(content).digest()).decode()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    top = tmp_path_factory.mktemp("pinned")
    project = Pinned.create(top / "mini")
    project.gates = top
    sh("jaxstack", "new", top / "seed")
    for name in (".bazelrc", ".bazelversion", ".bazelignore"):
        shutil.copy(top / "seed" / name, project.path)
    shutil.copytree(
        ROOT / "templates/project/third_party/offline", project.path / "third_party/offline"
    )
    (project.path / "WORKSPACE").unlink()
    replace(project.path / "BUILD.bazel", "linkshared", 'deps = ["@dep"],\n    linkshared')
    append(project.path / "stack.toml", '[sources.dep]\nrepository = "dep"\n')
    (top / "dep/archive").mkdir(parents=True)
    for name, text in {
        "MODULE.bazel": f'module(name = "dep")\n{RULES_CC}',
        "BUILD.bazel": 'cc_library(name = "dep", srcs = ["dep.cc"], visibility = ["//visibility:public"])',
        "dep.cc": "",
    }.items():
        (top / "dep" / name).write_text(text)
    sh("git", "init", "--quiet", top / "dep")
    commit_all(top / "dep")
    project.pin()
    commit_all(project.path)
    project("refresh")
    yield project
    project.expunge()


@pytest.fixture
def pinned(built):
    built.git("checkout", "--quiet", "--force", "HEAD")
    return built


def test_a_sound_pin_passes_and_a_dry_run_fetches_nothing(pinned):
    pinned.pin(patches=[PATCH.format(SOURCE)])
    assert "# fetch the pin of dep" in pinned("patches", "status", "--check", "--dry-run").stdout
    assert pinned.obstacles(status=0) == {}
    assert "Downloading" not in pinned("patches", "status", "--check", "dep").stderr
    pinned("refresh")


@pytest.mark.parametrize(
    ("fault", "kind", "message", "cure"),
    [
        ({"integrity": integrity(b"")}, "checksum", "not have the checksum", "jaxstack pin dep "),
        ({"urls": ["file:///absent/a.tar.gz"]}, "fetch", "cannot fetch dep", "URL or the commit"),
        ({"strip_prefix": "other"}, "prefix", "cannot fetch dep", "`strip_prefix` in MODULE.bazel"),
        ({"patches": [PATCH.format("other")]}, "patch", "carried patch", "list in MODULE.bazel"),
        ({"patches": [PATCH.format(SOURCE)] * 2}, "patch", "carried patch", "list in MODULE.bazel"),
    ],
)
def test_what_stops_a_pin_is_found_before_and_explained_after(pinned, fault, kind, message, cure):
    pinned.pin(**fault)
    assert list(pinned.obstacles()) == [kind]
    error, hint = pinned.failure()
    assert message in error
    assert cure in hint
    assert "memory" not in error + hint


@pytest.mark.parametrize(
    "line", ["constexpr uint8_t kTag = 1;", '#pragma GCC diagnostic error "-Wswitch-bool"']
)
def test_a_dependency_that_does_not_compile_is_told_from_the_users_file(pinned, line):
    pinned.pin(
        f"{line}\nint f(bool b) {{ switch (b) {{ case 2: return 1; }} return 0; }}\n{SOURCE}"
    )
    error, hint = pinned.failure()
    assert "failed in dep, a dependency" in error
    assert "develop --source dep=" in hint
    option = re.search(r"add (--\S+) to", hint)[1]
    if "uint8_t" in line:
        append(pinned.path / "jaxstack.toml", f"[bazel]\noptions = ['{option}']\n")
        pinned("refresh")
    else:
        assert option.endswith("@-Wno-error=switch-bool")


def test_a_patch_outside_any_package_is_found_before_and_explained_after(pinned):
    pinned.pin(patches=[PATCH.format(SOURCE)])
    (pinned.path / "loose").mkdir(exist_ok=True)
    (pinned.path / "0.patch").rename(pinned.path / "loose/0.patch")
    replace(pinned.path / "MODULE.bazel", "//:0.patch", "//loose:0.patch")
    assert "in no package" in pinned.obstacles()["patch"]
    assert "empty BUILD.bazel" in pinned.failure()[1]


def test_the_users_own_mistakes_are_told_apart(pinned):
    append(pinned.path / "source.c", 'char* x = "No space left on device" +;\n')
    error, hint = pinned.failure()
    assert error.startswith("Compiling source.c failed: source.c:4:")
    assert hint.startswith("mend source.c")
    pinned.git("checkout", "source.c")

    replace(pinned.path / "BUILD.bazel", "linkshared", 'linkopts = ["-labsent"],\n    linkshared')
    error, hint = pinned.failure()
    assert error.startswith("Linking libcompiled.so failed")
    assert "development package" in hint

    replace(pinned.path / "BUILD.bazel", '"@dep"', '"@dep//:absent"')
    for argv in (["refresh"], ["bazel", "build", "//:wheel"]):
        error, hint = pinned.failure(*argv, JAXSTACK_BAZEL_SLOW_SECONDS="0")
        assert "analysis failed" in error
        assert "no such target" in error
        assert hint.startswith("correct BUILD.bazel")
    slow = {"JAXSTACK_BAZEL_SLOW_SECONDS": "0"}
    assert "disk_cache" not in pinned("bazel", "build", "//:wheel", status=1, env=slow).stderr


@pytest.mark.parametrize(
    ("command", "message", "cure"),
    [
        ("cp $(location nonce) $@; cp /etc/passwd /dev/full", "a disk is full", "output_user_root"),
        ("kill -9 $$$$", "no kill for memory", "run the command again"),
        ("no-such-tool", "command not found", "install that program"),
        ("exit 7", "Executing genrule //:before failed", "knows no cure"),
    ],
)
def test_an_action_fails_for_the_machines_sake_or_its_own(pinned, command, message, cure):
    replace(pinned.path / "BUILD.bazel", '+ "touch $@"', f'+ "{command}"')
    error, hint = pinned.failure()
    assert message in error
    assert cure in hint
