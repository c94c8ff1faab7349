"""Secrets reach Bazel, and no file of jaxstack's or the terminal. Every one here is made up."""

import json
import shutil

import pytest

from support import append, sh

SETTINGS = {
    "JAXSTACK_BAZEL_OPTIONS": "'--remote_header=Authorization=Bearer MADE-UP-1' "
    "--repo_env=INDEX=file://me:MADE-UP-2@/nowhere --bes_header x-id=MADE-UP-3",
    "JAXSTACK_BAZEL_ENV": "API_KEY=MADE-UP-4 ANYTHING=MADE-UP-5 TF_NEED_IT=plain-value",
    "GH_TOKEN": "MADE-UP-6",
}


def files_with_secrets(*folders):
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    return [file for file in files if b"MADE-UP" in file.read_bytes()]


@pytest.fixture
def project(mini):
    append(mini.path / ".bazelrc", "build --announce_rc --remote_header=x-api-key=MADE-UP-7\n")
    return mini


def test_no_command_shows_or_keeps_one_and_a_change_is_seen(project):
    shown = ""
    for argv in (
        ["-v", "refresh"],
        ["refresh", "--dry-run", "--full"],
        ["-v", "refresh", "--hot"],
        ["save", "--force", "kept"],
        ["status", "--json", "--check"],
        ["config"],
        ["config", "--json"],
    ):
        done = project(*argv, env=SETTINGS)
        shown += done.stdout + done.stderr
    project("bazel", "query", "//:wheel", env=SETTINGS)
    assert "MADE-UP" not in shown
    assert "TF_NEED_IT=plain-value" in shown
    assert files_with_secrets(project.path / ".jaxstack", project.path / ".venv") == []
    assert project.actions(env=SETTINGS) == {"mini": "unchanged"}
    other = {name: value.replace("UP-1", "UP-8") for name, value in SETTINGS.items()}
    assert project.status(env=other)["mini"]["reasons"] == ["bazel.options changed"]


def test_a_dry_runs_line_gives_bazel_the_secrets_when_pasted(project, tmp_path):
    line = project("refresh", "--dry-run", env=SETTINGS).stdout.splitlines()[0]
    assert "config --secret bazel.options:1" in line
    recorder = tmp_path / "recorder"
    recorder.write_text('#!/bin/sh\nprintf "%s\\n" "$@" "$API_KEY" "$ANYTHING"\n')
    recorder.chmod(0o755)
    pasted = line.replace(shutil.which("bazel"), str(recorder))
    assert {
        "--remote_header=Authorization=Bearer MADE-UP-1",
        "--repo_env=INDEX=file://me:MADE-UP-2@/nowhere",
        "x-id=MADE-UP-3",
        "MADE-UP-4",
        "MADE-UP-5",
    } <= set(sh("sh", "-c", pasted, env=SETTINGS).stdout.splitlines())


def test_what_an_earlier_release_has_left_is_cleaned_by_the_first_command(mini):
    state = mini.path / ".jaxstack"
    mini("save", "--force", "kept")
    for file in (mini.receipt("mini"), state / "saved/named/kept.json"):
        content = json.loads(file.read_text())
        origin = content.get("wheels", {"mini": {"receipt": content}})["mini"]["receipt"]["origin"]
        origin["configuration"]["bazel.options"] = "'--remote_header=Authorization=Bearer MADE-UP'"
        origin["configuration"]["recipe"] += " ANYTHING MADE-UP-2"
        origin["command"] = (
            "(cd /a && ANYTHING=MADE-UP-2 bazel build --remote_cache=a://b:MADE-UP-3@c)"
        )
        file.write_text(json.dumps(content))
    (state / "build-events.json").write_text("MADE-UP")
    (state / "query-mini.bazelrc").write_text("MADE-UP")
    shutil.rmtree(state / "private")
    assert "MADE-UP" not in mini("status", "--json").stdout
    assert files_with_secrets(state, mini.path / ".venv") == []
    mini("switch", "kept")
    assert mini.running()["header"] == 0


def test_what_tests_print_of_a_secret_is_in_no_report_or_log(suite):
    suite.write(
        test_x="def test_fails(record_property):\n"
        "    record_property('token', os.environ['GH_TOKEN'])\n"
        "    assert os.environ['GH_TOKEN'] == print(os.environ['GH_TOKEN'])\n"
        "def test_crashes():\n"
        "    print(os.environ['GH_TOKEN'], flush=True)\n"
        "    os.abort()\n"
    )
    done = suite("test", "-j1", "--", "-s", status=1, env={"GH_TOKEN": "MADE-UP-6"})
    assert "MADE-UP" not in done.stdout + done.stderr
    assert "<secret>" in (suite.path / "logs/report.json").read_text()
    assert files_with_secrets(suite.path / "logs") == []
