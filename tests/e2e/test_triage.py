"""The search over releases, on an index of empty packages that are named jax."""

import json
import os
import signal
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest

from prebuilt_project import write_wheel
from support import Workspace, wait_until

VERSIONS = [f"0.5.{patch}" for patch in range(12)]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    for version in [*VERSIONS, "0.5.3.1", "0.6.0.dev20260101"]:
        files = {"jax/__init__.py": f"__version__ = '{version}'\n"}
        write_wheel(folder, "jax", version, files, [f"jaxlib=={version}"])
        if version != "0.5.3.1":
            write_wheel(folder, "jaxlib", version, {"jaxlib/__init__.py": ""})
    write_wheel(folder, "helper", "1.0", {"helper.py": ""})
    return folder


class Folder(Workspace):
    def write(self, program):
        start = "import os, sys, time, jax\npatch = int(jax.__version__.split('.')[2])\n"
        (self.path / "a.py").write_text(start + program + "\n")

    def triage(self, *argv, **options):
        return json.loads(self("triage", "--json", *argv, "--", "python", "a.py", **options).stdout)

    def releases(self, *argv):
        found = self.triage(*argv)
        return found["last_good"], found["first_bad"], found["fixed_in"]


@pytest.fixture
def here(tmp_path, index, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(index.parent / "cache of releases"))
    for name in ("UV_FIND_LINKS", "PIP_FIND_LINKS"):
        monkeypatch.setenv(name, str(index))
    return Folder(tmp_path)


def test_the_latest_start_of_a_fault_that_came_back_is_found_and_so_is_its_end(here):
    here.write("assert patch not in (2, 3, 4, 5, 8, 9, 10)")
    assert here.releases("--good=0.5.0", "--bad=0.5.9") == ("0.5.7", "0.5.8", "0.5.11")
    assert here.releases("--bad=0.5.4") == ("0.5.1", "0.5.2", "0.5.6")


def test_releases_that_fail_otherwise_or_cannot_be_installed_are_skipped_and_shown(here):
    here.write("if patch == 4: raise TypeError('another')\nassert patch < 4")
    found = here.triage("--good=0.5.0", "--bad=0.5.8")
    assert (found["last_good"], found["first_bad"]) == ("0.5.3", "0.5.5")
    assert found["undecided"] == ["0.5.3.1", "0.5.4"]
    skipped = [each["reason"] for each in found["releases"] if each["verdict"] == "skip"]
    assert "cannot install jax 0.5.3.1" in skipped[0]
    assert "TypeError" in skipped[1]
    assert here.releases("--good=0.5.0", "--bad=0.5.8", "--any-failure")[1] == "0.5.4"


def test_without_a_good_release_it_goes_on(here):
    here.write("assert False")
    found = here.triage("--bad=0.5.9")
    assert (found["last_good"], found["first_bad"], found["cures"]) == (None, None, [])
    assert found["releases"][0]["version"] == "0.5.0"


def test_a_good_release_is_found_beside_old_ones_that_cannot_run(here):
    here.write("if patch < 6: raise AttributeError('too old')\nassert patch < 7")
    assert here.releases("--bad=0.5.11") == ("0.5.6", "0.5.7", None)


def test_what_is_installed_is_the_bad_end_by_default(here):
    here.write("assert patch < 6")
    python = here(
        "run", "--jax=0.5.7", "--", "python", "-c", "import sys; print(sys.prefix)"
    ).stdout
    assert here.triage(env={"VIRTUAL_ENV": python.strip()})["first_bad"] == "0.5.6"


COUNT = "with open('count', 'a') as file: file.write('.')\ncount = os.path.getsize('count')\n"


def test_a_flaky_command_blames_nothing_until_it_is_repeated(here):
    here.write(COUNT + "assert patch < 6 or count % 2")
    found = here.triage("--good=0.5.0", "--bad=0.5.9", status=1)
    assert (found["flaky"], found["first_bad"]) == (True, None)
    assert here.releases("--good=0.5.0", "--bad=0.5.9", "--repeat=2") == ("0.5.5", "0.5.6", None)


def test_two_steps_of_a_metric_are_both_found(here):
    here.write(
        "print('other_cost=1000; cost =', 10 * (2 if patch >= 3 else 1) * (5 if patch >= 8 else 1))"
    )
    found = here.triage("--good=0.5.0", "--bad=0.5.11", "--metric=cost")
    assert (found["last_good"], found["first_bad"]) == ("0.5.7", "0.5.8")
    assert found["other_steps"] == [{"last_good": "0.5.2", "first_bad": "0.5.3"}]
    refusal = here(
        "triage", "--good=0.5.0", "--bad=0.5.2", "--metric=cost", "--", "python", "a.py", status=1
    )
    assert "not clearly worse" in refusal.stderr


def test_a_hang_and_a_hunger_for_memory_are_faults_of_their_own(here):
    here.write(
        "if patch == 2: time.sleep(1000)\nif patch == 7: keep = b'x' * 400_000_000; time.sleep(1000)"
    )
    assert here.releases("--bad=0.5.2", "--timeout=4") == ("0.5.1", "0.5.2", "0.5.3")
    found = here.triage("--bad=0.5.7", "--memory=200")
    assert "it ran out of memory" in [each["reason"] for each in found["releases"]]


def test_an_interrupted_triage_goes_on_unless_the_script_has_changed(here):
    program = COUNT + "if count == 7: open('held', 'w'); time.sleep(1000)\nassert patch < 6"
    argv = ("triage", "--good=0.5.0", "--bad=0.5.11", "--json", "--", "python", "a.py")
    for is_changed in (False, True):
        for name in ("count", "held"):
            (here.path / name).unlink(missing_ok=True)
        here.write(program)
        first = here.start(*argv)
        wait_until((here.path / "held").exists)
        first.send_signal(signal.SIGINT)
        first.communicate()
        assert first.returncode == 130
        if is_changed:
            here.write(program + " # Edited.")
        done = here(*argv)
        found = json.loads(done.stdout)
        assert ("Resuming after 6 runs" in done.stderr, found["first_bad"]) == (
            not is_changed,
            "0.5.6",
        )
        assert (here.path / "count").stat().st_size <= found["runs"] + (7 if is_changed else 1)


class Tags(HTMLParser):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def handle_starttag(self, tag, attrs):
        self.seen |= {tag, *dict(attrs)}


def test_messages_stay_text_and_the_markdown_has_no_secret_or_data(here):
    here.write("assert patch < 6, '<script src=x> | ``` 4242 ' + os.environ['MY_TOKEN']")
    options = {"env": {"MY_TOKEN": "hunter2hunter2"}}
    found = here.triage("--bad=0.5.6", **options)
    page, markdown = (Path(found[key]).read_text() for key in ("page", "markdown"))
    tags = Tags()
    tags.feed(page)
    assert ("svg" in tags.seen, tags.seen & {"script", "src", "href"}) == (True, set())
    assert ("4242" in page, "4242" in markdown, "AssertionError" in markdown) == (True, False, True)
    shared = Path(here.triage("--bad=0.5.6", "--share-data", **options)["markdown"]).read_text()
    assert (
        "| ```` it ended with status 1: AssertionError: <script src=x> \\| ``` 4242 <secret> ```` |"
        in shared
    )
    for file in (here.path / "jaxstack-triage").rglob("*"):
        assert file.is_dir() or b"hunter2" not in file.read_bytes(), file


@pytest.mark.parametrize(
    ("argv", "status", "said"),
    [
        ("--bad=0.5.1 -- python a.py", 1, "the bad end is not bad"),
        ("--good=0.5.7 --bad=0.5.8 -- python a.py", 1, "the good end is not good"),
        ("--good=0.5.9 --bad=0.5.8 -- python a.py", 2, "later than the bad one"),
        ("--bad=0.5.8 -- python absent.py", 2, "the command cannot run"),
        ("--bad=0.5.8 -- python -m helper", 2, "--with"),
        ("--bad=0.5.1 --metric=cost -- python a.py", 2, "prints no `cost=NUMBER`"),
        ("--bad=0.9.9 -- python a.py", 1, "cannot install jax 0.9.9"),
        ("--bad=newest -- python a.py", 2, "names no build"),
        (f"--bad=0.5.8 -- {sys.executable} a.py", 2, "belongs to another Python"),
        ("--bad=0.5.8 --report-dir=. -- python a.py", 2, "files that are not jaxstack's"),
        ("--bad=0.5.8", 2, "needs a command"),
    ],
)
def test_a_mistake_is_named(here, argv, status, said):
    here.write("assert patch < 6")
    assert said in here("triage", *argv.split(), status=status).stderr


def test_a_checkout_that_hides_the_release_stops_it(here):
    here.write("assert patch < 6")
    (here.path / "jax.py").write_text("__version__ = '0.5.8'\n")
    assert (
        "and not jax 0.5.1"
        in here("triage", "--bad=0.5.1", "--", "python", "a.py", status=2).stderr
    )


PREFIX = ("--", "python", "-c", "import sys, jax; print(sys.prefix)")


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_a_release_gets_the_user_s_packages_but_not_their_jax(here, installer):
    (here.path / "more.txt").write_bytes(b"\xef\xbb\xbfHelper==1.0 \\\r\n  --hash=sha256:00\r\n")
    (here.path / "all.txt").write_bytes(
        b"# Ours.\r\n\r\nJAX[cuda12]==0.5.1\r\njaxlib>=9\r-r more.txt\r\n"
    )
    argv = ("run", "--jax=0.6.0.dev20260101", "--requirements=all.txt", "--", "python", "-c")
    env = {"JAXSTACK_PYTHON_INSTALLER": installer, "XDG_CACHE_HOME": str(here.path / "cache")}
    assert (
        here(*argv, "import helper, jax; print(jax.__version__)", env=env).stdout
        == "0.6.0.dev20260101\n"
    )
    assert here(*argv, "pass", env=env).stderr == ""


def test_uv_follows_pip_s_settings(here, monkeypatch):
    monkeypatch.delenv("UV_FIND_LINKS")
    here("run", "--jax=0.5.2", "--with=helper", "--", "python", "-c", "import helper")


def test_another_place_s_wheel_of_the_same_version_is_the_one_that_runs(here, monkeypatch):
    def publish(place, maker):
        write_wheel(here.path / place, "jax", "0.5.2", {"jax/__init__.py": f"print('{maker}')\n"})
        write_wheel(here.path / place, "jaxlib", "0.5.2", {"jaxlib/__init__.py": ""})
        return str(here.path / place)

    def maker(**env):
        done = here("run", "--jax=0.5.2", "--", "python", "-c", "import jax", env=env)
        return done.stdout.strip(), "Installing" in done.stderr

    for name in ("UV_FIND_LINKS", "PIP_FIND_LINKS"):
        monkeypatch.delenv(name)
    assert maker(PIP_FIND_LINKS=publish("a", "upstream")) == ("upstream", True)
    assert maker(PIP_FIND_LINKS=publish("b", "vendor")) == ("vendor", True)
    assert maker(PIP_FIND_LINKS=publish("b", "vendor, again")) == ("vendor, again", True)
    assert maker(PIP_FIND_LINKS=str(here.path / "a")) == ("upstream", False)
    for place in ("c", "d"):
        (here.path / "uv.toml").write_text(f'find-links = ["{publish(place, place)}"]\n')
        assert maker() == (place, True)
    (here.path / "pyproject.toml").write_text("[tool.ruff]\n")
    assert maker() == ("d", False)


def test_environments_that_were_used_longest_ago_go_unless_they_are_in_use(here):
    env = {**os.environ, "XDG_CACHE_HOME": str(here.path / "cache"), "JAXSTACK_RELEASES_GB": "0"}
    held = here.start(
        "run",
        "--jax=0.5.0",
        *PREFIX[:3],
        PREFIX[3] + "; sys.stdout.flush(); input()",
        env=env,
        stdin=-1,
    )
    in_use = held.stdout.readline().strip()
    old, new = (
        here("run", "--jax", version, *PREFIX, env=env).stdout.strip() for version in VERSIONS[1:3]
    )
    assert [os.path.exists(folder) for folder in (in_use, old, new)] == [True, False, True]
    held.communicate("\n")
