import json
import time

import pytest

from forks import contents, text
from github import TOKEN
from support import sh

SYNC = "ci-upstream-sync"


def test_one_pull_request_is_kept_and_the_clone_is_untouched(world):
    fork, clone = world.fork, world.clone
    (clone.path / "a").write_text("staged\n")
    clone.git("add", "a")
    (clone.path / "a").write_text("edited\n")

    def state():
        return (
            clone.git("status", "--porcelain=2"),
            clone.git("show-ref", "--head", "--heads"),
            clone.git("diff"),
        )

    before = state()
    assert "has all of upstream" in clone("fork", "sync").stdout
    first = world.upstream.commit("One", b=text(l1="new"))
    assert "push" in clone("fork", "sync", "--dry-run").stdout
    assert (fork.rev("main") != first, world.github.pulls) == (True, [])

    done = clone("-v", "fork", "sync", "--auto-merge")
    assert TOKEN not in done.stdout + done.stderr
    assert fork.git("rev-list", "--parents", "-1", SYNC).split()[1:] == [
        fork.rev("rocm-main"),
        first,
    ]
    assert "mergeMethod: MERGE" in world.github.auto_merges[0]["query"]
    tip = fork.rev(SYNC)
    clone("fork", "sync")
    assert fork.rev(SYNC) == tip

    second = world.upstream.commit("Two", b=text(l1="newer"))
    assert json.loads(clone("fork", "sync", "--json").stdout)["new_commits"] == 2
    assert (fork.rev("main"), fork.rev(f"{SYNC}^1")) == (second, fork.rev("rocm-main"))
    (pull,) = world.github.pulls
    assert second in pull["body"]
    assert state() == before


def test_a_dry_run_writes_nothing_and_claims_nothing(world):
    clone, upstream = world.clone, f"--upstream={world.upstream.path}"
    world.upstream.commit("One", b=text(l1="new"))
    world.push(world.at("rocm-main").commit("Fix", c="c\n"), "fix")
    before = contents(clone.path), contents(world.fork.path)
    assert "1 commits behind" in clone("fork", "status", upstream, "--dry-run").stdout
    assert "commits from upstream" not in clone("fork", "sync", "--dry-run").stdout
    assert "would have these commits" in clone("fork", "upstream", "fix", "--dry-run").stderr
    assert "# write " in clone("fork", "workflows", "--dry-run").stdout
    assert (contents(clone.path), contents(world.fork.path), world.github.pulls) == (*before, [])
    for flags in ([], ["--dry-run"]):
        assert "typo" in clone("fork", "sync", "--upstream-branch=typo", *flags, status=1).stderr


def test_a_conflict_is_listed_and_its_resolution_is_kept(world):
    world.upstream.commit("Theirs", a=text(l3="theirs"))
    assert "Carry a change" in world.clone("fork", "sync", "--auto-merge", status=1).stderr
    (pull,) = world.github.pulls
    assert (
        "\n    a\n" in pull["body"],
        "Carry a change" in pull["body"],
        world.github.auto_merges,
    ) == (True, True, [])
    for command in (
        line.strip() for line in pull["body"].splitlines() if line.startswith("    git ")
    ):
        if sh("sh", "-c", command, cwd=world.other.path, status=None).returncode:
            resolved = world.other.commit("Resolve", a=text(l3="both"))

    world.upstream.commit("More", b=text(l1="new"))
    world.push(world.at("rocm-main").commit("Later", c="c\n"), "rocm-main")
    world.clone("fork", "sync")
    world.fork.git("merge-base", "--is-ancestor", resolved, SYNC)
    assert [world.fork.show(f"{SYNC}:{name}") for name in "abc"] == [
        text(l3="both"),
        text(l1="new"),
        "c\n",
    ]
    assert [("onflict" in p["body"] + p["title"]) for p in world.github.pulls] == [False]


def test_the_commits_that_a_clean_sync_undoes_are_named(world):
    ours, theirs = world.at("rocm-main"), world.upstream
    whole = ours.commit("Fix one", b=text(l1="one"))
    ours.commit("Fix two", b=text(l1="one", l10="two", l20="only ours"))
    ours.commit("Fix three", b=text(l1="one", l10="two", l20="only ours", l28="three"))
    theirs.commit("Take them", b=text(l1="one", l10="two", l28="three"))
    ours.git("pull", "--quiet", "--no-rebase", "--no-edit", theirs.path)
    world.push(ours.rev("HEAD"), "rocm-main")
    theirs.git("mv", "b", "moved")
    theirs.commit("Think again", moved=text(l28="three, reworded"))

    done = world.clone("fork", "sync", "--json")
    undone = json.loads(done.stdout)["undone"]
    assert [(each["subject"], each["wholly"], each["files"]) for each in undone] == [
        ("Fix two", False, ["b"]),
        ("Fix one", True, ["b"]),
    ]
    (pull,) = world.github.pulls
    for said in (done.stderr, pull["body"]):
        assert f"{whole[:12]} Fix one (wholly, in b)" in said
    assert "undoes" in pull["title"]

    world.at(SYNC).git("cherry-pick", whole)
    world.push(ours.rev("HEAD"), SYNC)
    undone = json.loads(world.clone("fork", "sync", "--json").stdout)["undone"]
    assert [each["subject"] for each in undone] == ["Fix two"]


def test_auto_merge_never_gets_ahead_of_the_checks(world):
    github = world.github
    world.upstream.commit("One", b="b")

    def refusal(state, *argv):
        github.auto_merge_refusal = f"Pull request Pull request is in {state} status"
        return world.clone("fork", "sync", "--auto-merge", *argv, status=1).stderr

    quick, long = {"name": "lint", "conclusion": "success"}, {"name": "gpu", "conclusion": None}
    github.checks["check_runs"] = [quick]
    assert "may not have started" in refusal("clean")
    github.checks["check_runs"] = []
    assert "required check of rocm-main" in refusal("clean")
    github.checks["check_runs"] = [quick] * 100 + [long]
    assert "still running: gpu" in refusal("unstable", "--wait=1")
    long["conclusion"] = "timed_out"
    assert "failed: gpu" in refusal("unstable")
    long["conclusion"] = "success"
    github.checks["statuses"] = [{"context": "jenkins", "state": "pending"}]
    assert "jenkins" in refusal("unstable")
    github.checks["statuses"] = []
    github.checks["check_suites"] = [{"app": {"slug": "github-actions"}, "status": "queued"}]
    assert "a workflow" in refusal("clean")
    assert github.merges == []
    github.checks["check_suites"][0]["app"]["slug"] = "an-idle-app"
    world.clone("fork", "sync", "--auto-merge")
    assert github.merges == [{"merge_method": "merge", "sha": world.fork.rev(SYNC)}]


@pytest.mark.parametrize(
    "start",
    ["work:", "git@github.com-2:", "ssh://git@ssh.github.com:443/", "https://WWW.github.com/"],
)
def test_the_api_is_github_s_whatever_the_remote_calls_it(world, start):
    (world.root / "ssh").write_text("Host work\n  HostName ssh.github.com\n")
    world.clone.git("remote", "set-url", "origin", f"{start}ROCm/fork.git")
    world.clone.git("config", f"url.{world.fork.path}.insteadOf", f"{start}ROCm/fork.git")
    world.clone("fork", "sync", env={"GIT_SSH_COMMAND": f"ssh -F '{world.root}/ssh'"})
    assert world.github.hosts == {"api.github.com"}


def test_a_diverged_mirror_is_refused(world):
    stray = world.push(world.at("main").commit("By hand", c="c"), "main")
    world.upstream.commit("One")
    assert "By hand" in world.clone("fork", "sync", status=1).stderr
    assert (world.fork.rev("main"), world.github.pulls) == (stray, [])


def test_a_shallow_clone_needs_no_github_and_no_identity(world):
    world.upstream.commit("One", b="b")
    shallow = world.new_clone("shallow", "--depth=1", "--branch=rocm-main")
    env = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "user.name",
        "GIT_CONFIG_VALUE_0": "",
        "GH_TOKEN": "wrong",
    }
    assert "--unshallow" in shallow("fork", "sync", "--dry-run", status=1).stderr
    shallow("fork", "sync", "--no-pr", "--upstream", world.upstream.path, env=env)
    assert world.fork.show(f"{SYNC}:b") == "b\n"
    assert "gh auth login" in shallow("fork", "sync", env=env, status=1).stderr
    refusal = shallow("-v", "fork", "sync", "--upstream", "https://me:secret@host/a/b", status=2)
    assert "secret" not in refusal.stderr


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (("POST", 502, "Bad Gateway", {}, True), 0),
        (("POST", 422, "A pull request already exists", {}, True), 0),
        (("GET", 503, "Unavailable", {}, False), 0),
        (("POST", 403, "You have exceeded a secondary rate limit", {"Retry-After": 1}, False), 0),
        (
            (
                "GET",
                403,
                "API rate limit exceeded",
                {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 9000},
                False,
            ),
            1,
        ),
        (("POST", 403, "Resource not accessible by integration", {}, False), 1),
        (("POST", 422, "Validation Failed", {}, False), 1),
    ],
)
def test_no_failure_of_github_makes_a_second_pull_request(world, fault, status):
    world.upstream.commit("One", b="b")
    world.github.faults.append(fault)
    done = world.clone("fork", "sync", status=status)
    assert status == 0 or fault[2] in done.stderr
    world.clone("fork", "sync")
    assert (len(world.github.pulls), world.github.faults) == (1, [])


def test_status_goes_by_content(world):
    ours = world.at("rocm-main")
    ours.commit("Taken and reworded", b=text(l1="first change"))
    ours.commit(
        "Half taken", b=text(l1="first change", l10="second change", l20="only in the fork")
    )
    ours.commit("Taken, then changed again", c="the first version\n")
    world.push(
        ours.commit("A common line", a=text(l3="ours", l25=text().splitlines()[9])), "rocm-main"
    )
    world.upstream.commit("Squash", b=text(l1="first change", l10="second change"))
    world.upstream.commit("Add c", c="the first version\n")
    world.upstream.commit("Rewrite", c="something else\n", a=text(l3="theirs"))

    def status(*argv):
        report = json.loads(world.clone("fork", "status", "--json", *argv).stdout)
        groups = ("downstream_only", "partly_upstream", "already_upstream")
        return report | {
            group: sorted(entry["subject"] for entry in report[group]) for group in groups
        }

    report = status("--upstream", world.upstream.path)
    assert (report["behind"], report["ahead"], report["conflicts"]) == (3, 5, ["a", "c"])
    assert report["downstream_only"] == ["A common line", "Carry a change"]
    assert report["partly_upstream"] == ["Half taken"]
    assert report["already_upstream"] == ["Taken and reworded", "Taken, then changed again"]
    assert status("--upstream", world.upstream.path) == report
    assert (status()["behind"], len(status("--against=origin/main~0")["downstream_only"])) == (0, 5)
    assert "5 ahead" in world.clone("fork", "status").stdout


def test_status_names_what_remains(world):
    ours, theirs, env = world.at("main"), world.upstream, {"GIT_AUTHOR_DATE": "@1700000000 +0000"}

    def both(subject, own, upstream_s):
        for repository, files in ((ours, own), (theirs, upstream_s)):
            repository.commit(subject, **files)
            sh(
                "git",
                "commit",
                "--amend",
                "--no-edit",
                "--reset-author",
                cwd=repository.path,
                env=env,
            )

    both("Spacing", {"c.cc": "char * x = f(a, b);\n"}, {"c.cc": "char* x = f(a,\n    b);\n"})
    both("Cut in review", {"a": text(l1="taken", l20="left out")}, {"a": text(l1="taken")})
    both("Changed in review", {"d": "our way\n"}, {"d": "their way\n"})
    both("Reverted", {"b": text(l1="a fix")}, {"b": text(l1="a fix")})
    theirs.git("revert", "--no-edit", "HEAD")
    theirs.commit("Rewrite", a=text(l1="rewritten"), **{"c.cc": "gone\n"})
    world.push(ours.rev("HEAD"), "rocm-main")
    (world.clone.path / "below").mkdir()
    argv = ["-C", "below", "fork", "status", "--upstream", theirs.path]
    report = json.loads(world.clone(*argv, "--json").stdout)
    assert [each["subject"] for each in report["already_upstream"]] == ["Spacing"]
    assert [each["reverted_by"] for each in report["downstream_only"]] == [theirs.rev("HEAD~")]
    changed, cut = report["partly_upstream"]
    assert changed["upstream_commit"] == theirs.rev("HEAD~3")
    ((path, hunks),) = ((file["path"], file["hunks"]) for file in cut["remaining"])
    assert (path, ["+left out\n" in hunk["text"] for hunk in hunks]) == ("a", [True])
    assert "    a  @@ -20,3 +20,3 @@" in world.clone(*argv).stdout


def test_the_workflows_pass_actionlint_and_keep_text_out_of_shells(world):
    flags = ["--trunk", "amd/$(id)", "--title-prefix", '"AMD": `x`']
    files = [
        world.clone.path / name for name in world.clone("fork", "workflows", *flags).stdout.split()
    ]
    assert len(files) == 3
    for file in files:
        steps = file.read_text().split("      - ")
        assert not any(
            part in step.partition("run:")[2] for step in steps for part in ("${{", "$(id)", "AMD")
        )
    world.clone("fork", "workflows", *flags)
    assert "--force" in world.clone("fork", "workflows", status=1).stderr
    sh("actionlint", *files, cwd=world.clone.path)


def test_the_workflows_serve_outsiders_and_name_the_default_branch(world):
    flags = ["--wheel=https://host.invalid/it's.whl", "--runner=mi300"]
    assert "--default-branch rocm-main" in world.clone("fork", "workflows", *flags).stderr
    test = world.clone.path / ".github/workflows/fork-test.yml"
    assert "|| 'https://host.invalid/it''s.whl'" in test.read_text()
    assert "|| 'mi300'" in test.read_text()
    sh("actionlint", cwd=world.clone.path)
    world.fork.git("symbolic-ref", "HEAD", "refs/heads/rocm-main")
    assert "warning" not in world.clone("fork", "workflows", *flags).stderr
