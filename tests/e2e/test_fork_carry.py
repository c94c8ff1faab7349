"""`fork carry`, from a release branch of the fork to upstream's next release."""

import json
import random
from pathlib import Path

import pytest

from forks import Repository, contents, text
from support import sh, slow


@pytest.fixture
def releases(world):
    """The other clone is at the start of `old`; commit there, then call the result."""

    def cut():
        world.push(world.other.rev("HEAD"), "old")
        world.upstream.git("tag", "v2")
        world.clone.git("remote", "add", "upstream", world.upstream.path)
        return world.clone

    world.at("main")
    return cut


def carry(clone, *argv, status=0):
    return json.loads(clone("fork", "carry", *argv, "--json", status=status).stdout)


def outcomes(report):
    return {each["subject"]: each["outcome"] for each in report["commits"]}


def state_of(clone):
    commands = (
        "status --porcelain=2 --branch",
        "diff",
        "for-each-ref refs/heads/main refs/remotes refs/tags",
        "stash list",
    )
    return [clone.git(*command.split()) for command in commands]


def test_every_commit_is_accounted_for(world, releases):
    ours, theirs = world.other, world.upstream
    kept = ours.commit("Kept | `as` @is\n\nWhy.\n\nSigned-off-by: Ada <a@invalid>", "Ada", k="k\n")
    for repository in (ours, theirs):
        repository.commit("Taken", t="taken\n")
        repository.commit("Taken and rewritten", a=text(l1="the first version"))
        repository.commit("Taken and reverted", a=text(l1="the first version", l20="a fix"))
    theirs.git("revert", "--no-edit", "HEAD")
    theirs.commit("Rewrite", a=text(l1="another version"))
    ours.commit("Half taken", "Bo", b=text(l1="first half", l20="second half"))
    theirs.commit("Some of it", b=text(l1="first half"))
    ours.commit("Draft", s="a draft\n")
    ours.commit("Final", s="the final text\n")
    theirs.commit("Squashed", s="the final text\n")
    ours.git("switch", "--quiet", "--detach", "HEAD~")
    ours.commit("Side", e="e\n")
    ours.git("merge", "--no-commit", "HEAD@{2}")
    ours.commit("Merge with an edit", f="edited while merging\n")
    clone = releases()
    (clone.path / "a").write_text("my edit\n")
    before = state_of(clone)

    untouched = contents(clone.path)
    planned = carry(clone, "old", "v2", "--dry-run")
    assert contents(clone.path) == untouched
    assert "v2-carried" not in clone.git("branch")
    report = carry(clone, "old", "v2")
    assert (report, state_of(clone)) == (planned, before)
    assert outcomes(report) == {
        "Kept | `as` @is": "carried",
        "Taken": "dropped",
        "Taken and rewritten": "dropped",
        "Taken and reverted": "carried",
        "Half taken": "partly_carried",
        "Draft": "dropped",
        "Final": "dropped",
        "Side": "carried",
        "Merge with an edit": "carried",
    }
    assert [clone.show(f"v2-carried:{name}") for name in "abf"] == [
        text(l1="another version", l20="a fix"),
        text(l1="first half", l20="second half"),
        "edited while merging\n",
    ]
    assert clone.git("log", "-1", "--format=%an%n%b", report["commits"][0]["carried_as"]) == (
        f"Ada\nWhy.\n\nSigned-off-by: Ada <a@invalid>\n(cherry picked from commit {kept})"
    )
    for part in (
        "`` Kept \\| `as` @is ``",
        "upstream reverted it",
        f"upstream has it as {theirs.rev('HEAD~6')[:12]}",
    ):
        assert part in report["table"]
    assert "--branch" in clone("fork", "carry", "old", "v2", status=2).stderr
    assert clone("fork", "carry", "old", "v2", "--branch=b").stdout == report["table"] + "\n"


def test_a_conflict_is_resolved_away_from_the_user_s_tree(world, releases):
    world.other.commit("First", c="c\n")
    world.other.commit("Resolve me", "Ada", a=text(l3="ours"))
    world.other.commit("Skip me", b=text(l3="ours"))
    world.other.commit("Last", d="d\n")
    world.upstream.commit("Theirs", a=text(l3="theirs"), b=text(l3="theirs"))
    clone = releases()
    before = state_of(clone)
    assert list(outcomes(carry(clone, "old", "v2", "--dry-run")).values()).count("conflict") == 2
    carry(clone, "old", "v2", status=1)
    clone("fork", "carry", "--abort")
    assert "no carry" in clone("fork", "carry", "--continue", status=2).stderr

    stopped = carry(clone, "old", "v2", status=1)
    assert (stopped["conflicts"], outcomes(stopped)["Last"]) == (["a"], "pending")
    tree = Repository(Path(stopped["worktree"]))
    assert "has stopped" in clone("fork", "carry", "main", "v2", status=2).stderr
    world.push(world.other.commit("Meanwhile", e="e\n"), "old")
    refusal = clone("fork", "carry", "--continue", status=1).stderr
    assert ("not resolved" in refusal, "old has new commits" in refusal) == (True, True)
    tree.git("add", "-A")
    assert "markers" in clone("fork", "carry", "--continue", status=1).stderr
    tree.git("checkout", "HEAD", "--", "a")
    assert "--skip" in clone("fork", "carry", "--continue", status=1).stderr
    (tree.path / "a").write_text(text(l3="both"))
    tree.git("add", "-A")
    untouched = contents(clone.path)
    assert outcomes(carry(clone, "--continue", "--dry-run"))["Resolve me"] == "resolved"
    assert contents(clone.path) == untouched
    assert carry(clone, "old", "v2", status=1)["conflicts"] == ["b"]
    clone.git("gc", "--quiet", "--prune=now")
    assert list(outcomes(carry(tree, "--skip")).values()) == [
        "carried",
        "resolved",
        "skipped",
        "carried",
    ]
    assert clone.git("log", "--format=%an: %s", "v2-carried~3..v2-carried").splitlines() == [
        "Test: Last",
        "Ada: Resolve me",
        "Test: First",
    ]
    assert (clone.show("v2-carried:a"), state_of(clone)) == (text(l3="both"), before)
    assert len(clone.git("worktree", "list").splitlines()) == 1


def test_a_stale_local_branch_loses_no_fix(world, releases):
    world.other.commit("Release's own version", v="1\n")
    clone = releases()
    clone.git("fetch", "--quiet", "origin", "old:old")
    world.push(world.other.commit("Late fix", c="c\n"), "old")
    assert list(outcomes(carry(clone, "old", "v2", "--from=refs/heads/old")).values()) == [
        "skipped",
        "carried",
    ]
    assert "no branch, tag or commit `v3`" in clone("fork", "carry", "old", "v3", status=2).stderr


def alike(**changed):
    """As `text`, but the places all look alike, and `l5=""` deletes that line."""
    lines = [["@sample(dtypes)", "usual()", "run(x, y)", f"# {i}"][i % 4] for i in range(32)]
    return "".join(f"{line}\n" for i in range(32) if (line := changed.get(f"l{i}", lines[i])))


@pytest.mark.parametrize("seed", [*range(6), *map(slow, range(6, 200))])
def test_no_fix_is_lost(world, releases, monkeypatch, seed):
    """Each edit has a line of its own, so the right result is known."""
    chance = random.Random(seed)
    render = [text, alike][seed % 2]
    places = [(name, f"l{line}") for name in "ab" for line in range(1, 30, 4)]
    chance.shuffle(places)
    ours, theirs, wanted = ({"a": {}, "b": {}} for _ in range(3))

    def commit(repository, files, subject, edits):
        for (name, line), content in edits.items():
            files[name][line] = content
        repository.commit(subject, **{name: render(**lines) for name, lines in files.items()})

    def take_places(most):
        return {
            place: f"a fix at {place}"
            if render is text
            else chance.choice(["", "fixed()", "skip()\nusual()"])
            for place in [places.pop() for _ in places[: chance.randint(1, most)]]
        }

    commit(world.upstream, theirs, "Both have this", {})
    world.other.git("pull", "--quiet", world.upstream.path)
    # Otherwise the first two commits could be the very same one.
    world.upstream.commit("Upstream goes on")
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2026-01-01T00:00:00Z")
    while places:
        edits, subject = take_places(3), f"Fix {len(places)}"
        commit(world.other, ours, subject, edits)
        taken = dict(chance.sample(sorted(edits.items()), chance.randint(0, len(edits))))
        commit(world.upstream, theirs, chance.choice([subject, "Reworded"]), taken)
        fate = chance.choice(["stays", "reverted", "rewritten"])
        later = {
            place: render().splitlines()[int(place[1][1:])]
            if fate == "reverted"
            else f"rewritten {place}"
            for place in (taken if fate != "stays" else [])
        }
        commit(world.upstream, theirs, fate, later)
        unrelated = take_places(1)
        commit(world.upstream, theirs, "Upstream's own", unrelated)
        for (name, line), content in (
            edits | unrelated | (later if fate == "rewritten" else {})
        ).items():
            wanted[name][line] = content
    clone = releases()
    done = clone("fork", "carry", "old", "v2", "--json", status=None)
    while done.returncode == 1:
        # A person would keep upstream's rewrite, and all else of the commit.
        tree = Repository(Path(json.loads(done.stdout)["worktree"]))
        sh("sed", "-i", "/^<<<<<<</d; /^=======/,/^>>>>>>>/d", "a", "b", cwd=tree.path)
        tree.git("add", "-A")
        done = clone(
            "fork",
            "carry",
            "--continue" if tree.git("status", "-s") else "--skip",
            "--json",
            status=None,
        )
    assert [clone.show(f"v2-carried:{name}") for name in "ab"] == [
        render(**wanted[name]) for name in "ab"
    ]
    assert len(json.loads(done.stdout)["commits"]) == int(
        clone.git("rev-list", "--count", f"{world.upstream.rev('v2')}..{world.fork.rev('old')}")
    )
