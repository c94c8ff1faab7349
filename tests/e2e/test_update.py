"""`jaxstack update`, with real git and a blobless clone. No test here needs Bazel's server."""

import itertools
import json
import shutil

import pytest

from forks import contents
from stacks import commit_all
from support import Workspace, append, replace, sh, slow
from test_faults import with_fault

RECIPE = """\
version = 1
name = "stack"
[sources.xla]
repository = "xla"
folder = "xla"
default = true
[wheels.stack]
distribution = "stack"
target = "//:wheel"
"""

MODULE = """\
bazel_dep(name = "xla")
archive_override(
    module_name = "xla",
    patch_strip = 1,
    patches = {patches},
    strip_prefix = "xla-{commit}",
    urls = ["https://github.com/{owner}/xla/archive/{commit}.tar.gz"],
)
"""

LINES = "".join(f"line {number}\n" for number in range(1, 31))


def patch(name, number, text):
    context = [f" line {number + i}\n" for i in (-1, 1)]
    header = f"--- a/{name}\n+++ b/{name}\n@@ -{number - 1},3 +{number - 1},3 @@\n"
    return f"{header}{context[0]}-line {number}\n+{text}\n{context[1]}"


class Day(Workspace):
    """A stack whose branch `next` has a later pin, and other patches."""

    def __init__(self, path, pins):
        super().__init__(path)
        self.pins = pins
        self.xla = Workspace(path / "xla")

    def pin(self, commit, patches, owner="days"):
        for file in self.path.glob("*.patch"):
            file.unlink()
        for name, text in patches.items():
            (self.path / name).write_text(text)
        labels = json.dumps([f"//:{name}" for name in patches])
        (self.path / "MODULE.bazel").write_text(
            MODULE.format(commit=commit, patches=labels, owner=owner)
        )
        commit_all(self.path)

    def update(self, *argv):
        (source,) = json.loads(self("update", "--json", *argv).stdout)["sources"]
        return source

    def off_pin(self) -> list[str]:
        return [each["name"] for each in json.loads(self("status", "--json").stdout)["off_pin"]]

    def changes(self):
        """The lines that the checkout has beyond its commit."""
        diff = self.xla.git("diff", "HEAD").splitlines()
        return sorted(line[1:] for line in diff if line[0] == "+" and line[1] != "+")

    def state(self):
        queries = [
            "status --porcelain --branch --ignored",
            "diff",
            "diff --cached",
            "show-ref --head --heads",
        ]
        return [self.xla.git(*query.split()) for query in queries]

    def refusal(self, *argv):
        before = self.state()
        message = self("update", *argv, status=1).stderr
        assert self.state() == before
        return message

    def run_cure(self, message, status=0):
        sh(
            "sh",
            "-c",
            "git -C" + message.split("`git -C")[1].split("`")[0],
            cwd=self.path,
            status=status,
        )


@pytest.fixture(scope="module")
def model(tmp_path_factory, session_remotes):
    upstream = session_remotes.start("days/xla")
    for name in ("MODULE.bazel", "moved.cc", "still.cc", "gone.cc", "place"):
        (upstream / name).write_text(LINES)
    (upstream / ".gitignore").write_text("*.inc\n")
    pins = [commit_all(upstream)]
    day = Day(tmp_path_factory.mktemp("update") / "my stack", pins)
    sh("git", "init", "--quiet", day.path)
    (day.path / "stack.toml").write_text(RECIPE)
    (day.path / ".bazelversion").write_text("8.7.0\n")
    (day.path / ".gitignore").write_text("/jaxstack.toml\n/Makefile\n/.venv\n")
    both = patch("moved.cc", 5, "both")
    day.pin(
        pins[0],
        {
            "a.patch": both + patch("moved.cc", 10, "old"),
            "b.patch": patch("still.cc", 5, "dropped"),
        },
    )
    day("develop", "--source", "xla=xla")

    replace(upstream / "moved.cc", "line 20", "upstream")
    (upstream / "gone.cc").unlink()
    (upstream / "place").unlink()
    (upstream / "place").mkdir()
    for name in ("place/new file.cc", "table.inc"):
        (upstream / name).write_text(name)
    sh("git", "add", "--force", "table.inc", cwd=upstream)
    pins.append(commit_all(upstream))
    day.git("switch", "--quiet", "--create", "next")
    day.pin(pins[1], {"a.patch": both, "c.patch": patch("still.cc", 15, "new")})
    return day


@pytest.fixture
def day(model, tmp_path):
    """Just after a switch to `next`."""
    shutil.copytree(model.path, tmp_path / "my stack", symlinks=True)
    return Day(tmp_path / "my stack", model.pins)


def test_it_is_said_that_a_source_is_off_its_pin_and_update_follows_both_ways(day):
    for command in (["status"], ["refresh", "--dry-run"], ["doctor"]):
        said = day(*command, status=None)
        assert "xla does not descend from its pin: MODULE.bazel names" in said.stdout + said.stderr
        assert "jaxstack update" in said.stdout + said.stderr
    assert json.loads(day("status", "--json").stdout)["off_pin"][0]["pin"] == day.pins[1]
    before = day.state()
    assert f" fetch --no-auto-gc -- origin {day.pins[1]}" in day("update", "--dry-run").stdout
    assert (day.update("--dry-run")["to"], day.state()) == (None, before)

    done = day.update()
    assert [done[key] for key in ("action", "from", "to")] == ["moved", *day.pins]
    assert (done["patches_off"], done["patches_on"]) == (
        ["a.patch", "b.patch"],
        ["a.patch", "c.patch"],
    )
    assert day.changes() == ["both", "new"]
    assert day.state()[0] == "## HEAD (no branch)\n M moved.cc\n M still.cc"
    assert json.loads(day("status", "--json").stdout)["off_pin"] == []
    written = (day.xla.path / "moved.cc").stat().st_ctime_ns
    assert day("update").stdout == "xla: up to date\n"
    assert (day.xla.path / "moved.cc").stat().st_ctime_ns == written

    day.git("switch", "--quiet", "main")
    assert "xla is ahead of its pin by commits that are not yours" in day("status").stdout
    untouched = contents(day.xla.path)
    assert "take off a.patch, c.patch; move from" in day("update", "--dry-run").stdout
    assert contents(day.xla.path) == untouched
    assert (day.update()["to"], day.state()) == (day.pins[0], before)


def test_patches_alone_may_change_and_a_pin_may_be_in_another_fork(day, session_remotes):
    day.pin(day.pins[0], {"d.patch": patch("gone.cc", 5, "other")})
    assert (day.update()["action"], day.changes()) == ("patched", ["other"])
    fork = session_remotes.root / "other-days/xla"
    shutil.copytree(session_remotes.root / "days/xla", fork)
    append(fork / "still.cc", "forked\n")
    commit = commit_all(fork)
    day.pin(commit, {}, "other-days")
    assert (day.update()["to"], day.changes()) == (commit, [])
    day.pin("1" * 40, {})
    assert "cannot fetch 1111" in day.refusal()


def test_edits_are_kept_or_refused_or_carried_when_asked(day):
    replace(day.xla.path / "still.cc", "line 25", "beside")
    (day.xla.path / "notes.txt").write_text("mine")
    (day.xla.path / "table.inc").write_text("ignored by git")
    assert "edits of yours in files that the move changes: table.inc" in day.refusal("--rebase")
    day.run_cure(day.refusal())
    replace(day.xla.path / "moved.cc", "line 20", "clash")
    assert "changes: moved.cc" in day.refusal("--rebase")
    replace(day.xla.path / "moved.cc", "clash", "line 20")
    replace(day.xla.path / "moved.cc", "line 28", "apart")
    assert "`jaxstack update --rebase`, or `git -C xla stash" in day.refusal()
    replace(day.xla.path / "still.cc", "line 15", "in the way")
    assert "edits of yours that conflict with c.patch" in day.refusal("--rebase")
    replace(day.xla.path / "still.cc", "in the way", "line 15")
    day.update("--rebase")
    assert day.changes() == ["apart", "beside", "both", "new"]
    assert (day.xla.path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("way", ["asked", "pushed", "by hand", "conflict"])
def test_commits_are_rebased_only_when_asked(day, way):
    day.xla.git("switch", "--quiet", "--create", "work")
    append(day.xla.path / ("gone.cc" if way == "conflict" else "MODULE.bazel"), "mine\n")
    day.xla.git("commit", "--quiet", "--message", "My work", "MODULE.bazel", "gone.cc")
    if way == "pushed":
        day.xla.git("update-ref", "refs/remotes/origin/work", "HEAD")
    message = day.refusal()
    assert "xla has commits of yours" in message
    assert "My work" in message
    if way == "conflict":
        assert "conflict with the pin in gone.cc" in day.refusal("--rebase")
        day.run_cure(message, status=1)
        assert "in the middle of" in day.refusal()
        return
    if way == "by hand":
        day.run_cure(message)
    assert day.update("--rebase")["action"] == ("patched" if way == "by hand" else "rebased")
    assert day.xla.git("log", "--format=%s %P", "-1", "work") == f"My work {day.pins[1]}"
    assert (day.xla.git("branch", "--show-current"), day.changes()) == ("work", ["both", "new"])
    assert day.update("--back")["action"] == "unchanged"
    assert day.off_pin() == []


def test_what_is_staged_stays_staged(day):
    append(day.xla.path / "MODULE.bazel", "staged\n")
    day.xla.git("add", "MODULE.bazel", "moved.cc")
    assert "staged changes that are in the way" in day.refusal()
    day.xla.git("reset", "--quiet", "moved.cc")
    day.update()
    assert day.xla.git("diff", "--cached", "--name-only") == "MODULE.bazel"


def test_killed_at_any_step_it_finishes_on_the_next_run(day, tmp_path):
    replace(day.xla.path / "still.cc", "line 25", "beside")
    day("update", "--dry-run")
    shutil.copytree(day.xla.path, tmp_path / "start", symlinks=True)
    day.update()
    wanted = day.state()
    kills = 0
    for nth in itertools.count(1):
        shutil.rmtree(day.xla.path)
        shutil.copytree(tmp_path / "start", day.xla.path, symlinks=True)
        if not with_fault(day, f"rename:signal=KILL:when={nth}", "update"):
            break
        moved = day.xla.path / "moved.cc"
        if (day.path / ".jaxstack/updating/xla.json").exists() and not kills:
            kills += 1
            append(moved, "meanwhile\n")
            assert "edited since its update began: moved.cc" in day("update", status=1).stderr
            assert "meanwhile" in moved.read_text()
            moved.unlink()
        day.update()
        assert day.state() == wanted, nth
    assert (kills, nth > 8) == (1, True)


def test_a_checkout_that_was_pulled_past_its_pin_goes_back_only_when_asked(day):
    day.pin(day.pins[0], {})
    day.update()
    day.xla.git("pull", "--quiet", "--ff-only", "origin", "HEAD:refs/remotes/origin/newest")
    day.git("reflog", "expire", "--expire=all", "--all")
    done = day("update")
    assert (done.stdout, "`jaxstack update --back`" in done.stderr) == ("xla: up to date\n", True)
    assert (day.update("--back")["to"], day.off_pin()) == (day.pins[0], [])


@pytest.fixture
def shapes(day, tmp_path, monkeypatch):
    """At the first of two pins, between which paths change their kind and a submodule moves."""
    for name, value in {"COUNT": "1", "KEY_0": "protocol.file.allow", "VALUE_0": "always"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    day.pin(day.pins[0], {})
    day.update()
    library, xla = tmp_path / "library", day.xla.path
    sh("git", "init", "--quiet", library)
    for version in "12":
        (library / "version").write_text(version)
        commit_all(library)
    for name in ("to_file/deep/a", "to_link/a", "target/a", "to_submodule"):
        (xla / name).parent.mkdir(parents=True, exist_ok=True)
        (xla / name).write_text(name)
    (xla / "to_folder").symlink_to("target")
    day.xla.git("submodule", "--quiet", "add", library, "sub")
    day.xla.git("-C", "sub", "checkout", "--quiet", "HEAD~")
    first = commit_all(xla)
    day.xla.git("rm", "-r", "--quiet", "to_file", "to_link", "to_folder", "to_submodule")
    (xla / "to_file").write_text("a file")
    (xla / "to_link").symlink_to("target")
    (xla / "to_folder").mkdir()
    (xla / "to_folder/a").write_text("another")
    day.xla.git("submodule", "--quiet", "add", library, "to_submodule")
    day.xla.git("-C", "sub", "checkout", "--quiet", "-")
    day.pins = [first, commit_all(xla)]
    day.xla.git("submodule", "--quiet", "deinit", "to_submodule")
    day.xla.git("checkout", "--quiet", first)
    day.xla.git("submodule", "--quiet", "update")
    for commit in day.pins:
        day.pin(commit, {})
    return day


def test_submodules_follow_and_what_is_in_the_way_is_refused_first(shapes):
    day, xla = shapes, shapes.xla.path
    (xla / "to_file/deep/made.inc").write_text("ignored by git")
    assert "trade places: to_file/deep/made.inc" in day.refusal()
    (xla / "to_file/deep/made.inc").unlink()
    (xla / "sub/version").write_text("mine")
    assert "xla/sub has edits of yours" in day.refusal()
    day.run_cure(day.refusal())
    (xla / "sub/notes").write_text("mine")
    assert "submodule update --init --recursive -- to_submodule" in day("update").stderr
    assert [(xla / name).read_text() for name in ("sub/version", "sub/notes")] == ["2", "mine"]

    assert day.off_pin() == []
    day.xla.git("-C", "sub", "checkout", "--quiet", "HEAD~")
    assert day.off_pin() == ["xla/sub"]
    day("update")
    commit_all(xla / "sub")
    assert day.off_pin() == []

    day.xla.git("submodule", "--quiet", "update", "--init")
    day.pin(day.pins[0], {})
    day.run_cure(day.refusal())
    day("update")
    assert (day.state()[0], (xla / "sub/version").read_text()) == ("## HEAD (no branch)", "1")


@pytest.mark.parametrize("call", ["rename", "mkdir", slow("unlink"), slow("rmdir")])
def test_paths_that_change_their_kind_survive_a_kill(shapes, tmp_path, call):
    day, xla = shapes, shapes.xla.path
    shutil.copytree(xla, tmp_path / "start", symlinks=True)
    names = ["to_file", "to_file/deep", "to_file/deep/a", "to_link", "to_link/a", "to_folder"]
    names += ["to_submodule", ".jaxstack-update/files/to_file", ".jaxstack-update/files/to_link"]
    watched = [f"--trace-path={xla / name}" for name in names]
    for nth in itertools.count(1):
        # strace would otherwise watch the target of a link.
        (xla / "target").rename(tmp_path / "target")
        kill = ["strace", "-o/dev/null", *watched, f"--inject=/^{call}:signal=KILL:when={nth}"]
        script = 'mv "$0" xla/target && exec jaxstack update'
        done = sh(*kill, "sh", "-c", script, tmp_path / "target", cwd=day.path, status=None)
        day("update")
        assert day.state()[0] == "## HEAD (no branch)", nth
        assert (day.xla.git("rev-parse", "HEAD"), day.off_pin()) == (day.pins[1], [])
        if done.returncode == 0:
            break
        shutil.rmtree(xla)
        shutil.copytree(tmp_path / "start", xla, symlinks=True)
    assert nth > 1


def test_the_environment_follows_the_requirements(day):
    append(day.path / "stack.toml", '[python]\nrequirements = ["nanobind"]\n')
    day("update")
    assert day.python("import nanobind; print('there')") == "there"
