import json
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from forks import text
from support import sh


@pytest.fixture
def pull(world):
    """Two commits on the trunk, as pull request 1."""
    base = world.fork.rev("rocm-main")
    world.at("rocm-main").commit("First\n\nWith a body.", "Ada", b=text(l1="one"))
    world.push(world.other.commit("Second", "Bo", c="c\n"), "fix", "refs/pull/1/head")
    return world.github.add_pull(
        "fix", base_sha=base, title="$(id) & #1 (é)", body="Why\r\n100% `sure`"
    )


def sent(world, branch="fix-upstream"):
    return world.fork.git("log", "--reverse", "--format=%an: %s", f"main..{branch}").splitlines()


def merge(repository, name):
    return sh(
        "git", "merge", "--quiet", "--no-ff", "--no-edit", name, cwd=repository.path, status=None
    )


@pytest.mark.parametrize(
    "state", ["open", "closed", "squashed", "merged", "fast-forwarded", "has merged the trunk"]
)
def test_exactly_the_change_is_replayed(world, pull, state):
    other, head = world.other, world.fork.rev("fix")
    if state == "fast-forwarded":
        world.push(head, "rocm-main")
    world.push(world.at("rocm-main").commit("Unrelated", d="d\n"), "rocm-main")
    if state == "squashed":
        other.git("merge", "--squash", head)
    if state == "merged":
        merge(other, head)
    world.push(other.commit("Later"), "rocm-main")
    if state == "has merged the trunk":
        merge(world.at("fix"), "origin/rocm-main")
        world.push(other.rev("HEAD"), "fix", "refs/pull/1/head")
    elif state != "open":
        pull["state"] = "closed"
        world.fork.git("branch", "-D", "fix")
    world.clone("fork", "upstream", "--pr", "1")
    assert sent(world) == ["Ada: First", "Bo: Second"]
    assert world.fork.git("diff", "--name-only", "main", "fix-upstream").split() == ["b", "c"]
    assert world.fork.git("log", "-1", "--format=%b", "fix-upstream~") == "With a body."


def test_one_comment_has_the_link_among_many_and_through_failures(world, pull, tmp_path):
    github = world.github
    forged = github.add_comment(1, "<!-- jaxstack fork upstream -->", "NONE").copy()
    for _ in range(130):
        github.add_comment(1, "Chatter")
    github.faults.append(("POST", 500, "Server Error", {}, True))
    event = tmp_path / "event.json"
    event.write_text(
        json.dumps({"action": "labeled", "label": {"name": "bug"}, "pull_request": {"number": 1}})
    )
    world.clone("fork", "upstream", env={"GITHUB_EVENT_PATH": str(event)})
    assert len(github.comments) == 131
    event.write_text(event.read_text().replace("bug", "open-upstream"))
    world.clone("fork", "upstream", env={"GITHUB_EVENT_PATH": str(event)})

    def link():
        (comment,) = github.comments[131:]
        url = urlsplit(re.search(r"\]\((.*?)\)", comment["body"])[1])
        assert (url.path, len(url.query) < 8000) == (
            "/jax-ml/origin/compare/main...ROCm:fork:fix-upstream",
            True,
        )
        return {name: value for name, (value,) in parse_qs(url.query, errors="strict").items()}

    assert link() == {
        "expand": "1",
        "title": "[ROCm] $(id) & #1 (é)",
        "body": "Why\r\n100% `sure`\n\nCreated from ROCm/fork#1",
    }
    pull["body"] = "é" * 9000
    world.clone("fork", "upstream", "fix", "--title-prefix", "AMD:")
    assert link()["title"].startswith("AMD: $(id)")
    assert link()["body"].endswith("é [...]\n\nCreated from ROCm/fork#1")
    assert github.comments[0] == forged


def test_review_fixes_are_never_overwritten(world, pull):
    def rewrite(message):
        world.push(
            world.at("rocm-main").commit(message, "Ada", b=text(l1=message)),
            "fix",
            "refs/pull/1/head",
        )

    world.clone("fork", "upstream", "fix")
    rewrite("Reworked")
    world.new_clone("second")("fork", "upstream", "fix")
    assert sent(world) == ["Ada: Reworked"]

    world.push(world.at("fix-upstream").commit("Review", "Cy", e="e\n"), "fix-upstream")
    world.clone("fork", "upstream", "fix")
    world.push(world.at("fix").commit("More", "Bo", f="f\n"), "fix", "refs/pull/1/head")
    world.clone("fork", "upstream", "fix")
    rewrite("Again")
    assert "Review" in world.clone("fork", "upstream", "fix", status=1).stderr
    assert sent(world) == ["Ada: Reworked", "Cy: Review", "Bo: More"]
    assert ["not sent" in comment["body"] for comment in world.github.comments] == [True]


def test_another_fork_s_branch_of_the_same_name_gets_its_own(world, pull):
    world.clone("fork", "upstream", "--pr=1")
    world.push(world.at("rocm-main").commit("Theirs", "Di", g="g\n"), "refs/pull/2/head")
    world.github.add_pull("fix", owner="di")
    world.clone("fork", "upstream", "--pr=2")
    assert (len(sent(world)), sent(world, "fix-pr2-upstream")) == (2, ["Di: Theirs"])


@pytest.mark.parametrize(("line", "status"), [("l20", 0), ("l3", 1)])
def test_what_was_done_inside_a_merge_is_not_lost(world, pull, line, status):
    world.push(world.at("rocm-main").commit("Unrelated", d="d\n"), "rocm-main")
    world.at("fix").git("merge", "--no-commit", "origin/rocm-main")
    world.push(
        world.other.commit("Merge", a=text(**{"l3": "ours", line: "edited"})),
        "fix",
        "refs/pull/1/head",
    )
    world.clone("fork", "upstream", "fix", status=status)
    assert ("would be lost" if status else "Added a commit") in world.github.comments[0]["body"]
    assert status or world.fork.show("fix-upstream:a") == text(l20="edited")


@pytest.mark.parametrize(
    ("files", "message"), [({"a": text(l3="on top of ours")}, "conflicts"), ({}, "empty")]
)
def test_a_conflict_or_an_empty_result_is_reported(world, files, message):
    world.push(world.at("rocm-main").commit("Change @everyone", **files), "fix", "refs/pull/1/head")
    world.github.add_pull("fix")
    assert message in world.clone("fork", "upstream", "fix", status=1).stderr
    assert message in world.github.comments[0]["body"]
    assert "fix-upstream" not in world.fork.git("branch")


def test_git_alone_sends_a_local_branch(world):
    world.clone.git("switch", "--quiet", "--create", "mine", "origin/rocm-main")
    world.clone.commit("Mine", "Ada", c="c\n")
    world.clone("fork", "upstream", "mine", "--no-pr", env={"GH_TOKEN": "wrong"})
    assert sent(world, "mine-upstream") == ["Ada: Mine"]
    assert "no branch typo" in world.clone("fork", "upstream", "typo", "--no-pr", status=2).stderr
