"""Settings, their layers and their errors, and the command line itself."""

import json

import pytest

from support import ROOT, sh


def config(workspace, **options):
    return json.loads(workspace("config", "--json", **options).stdout)


def test_flags_beat_variables_beat_the_workspace_beats_the_user(fresh, tmp_path):
    user = tmp_path / "user/jaxstack/config.toml"
    user.parent.mkdir(parents=True)
    user.write_text('version = 1\nprofile = "asan"\n[sources.of_another_stack]\npath = "x"\n')
    env = {"XDG_CONFIG_HOME": str(tmp_path / "user")}
    assert config(fresh)["profile"] == {"value": "release", "origin": "default"}
    assert config(fresh, env=env)["profile"] == {"value": "asan", "origin": f"{user}:2"}
    fresh("config", "--set", "profile=debug")
    assert config(fresh, env=env)["profile"]["origin"] == f"{fresh.path}/jaxstack.toml:4"
    env["JAXSTACK_PROFILE"] = "symbols"
    assert config(fresh, env=env)["profile"] == {"value": "symbols", "origin": "JAXSTACK_PROFILE"}
    assert "suffix=asan" in fresh("refresh", "--dry-run", "--profile", "asan", env=env).stdout


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "version = 1\n\n[bazel]\noptoins = []",
            [":4: unknown key `bazel.optoins`", "`bazel.options`?"],
        ),
        ("version = 1\n[Bazel]\npath = 'x'", [":3:", "`bazel.path`?"]),
        ("version = 1\n[bazle]", [":2: unknown key `bazle`"]),
        ("version = 1\n[bazel]\nprofile = 'debug'", [":3:", "above the first"]),
        ("version = 1\n[sources.matlib]\npath = 'x'", [":3:", "`mathlib`?"]),
        ("version = 1\nprofile = 'debgu'", [":2:", "`debug`?"]),
        ("version = 1\n[bazel]\noptions = '-s'", [":3:", "list of strings"]),
        ("version = 1\n[bazel]\njobs = '4'", [":3:", "whole number"]),
        ("version = 1\n[python]\ninstaller = 'conda'", [":3:", "auto, uv, pip"]),
        ("version = 1\nprofile = debug", [":2:", "quotes"]),
        ("profile = 'debug'", ["`version` is missing"]),
        ("version = 2\nnew_key = 1", [":1:", "upgrade jaxstack"]),
        pytest.param("#" * 300_000, ["larger than the limit"], id="huge"),
    ],
)
def test_faults_name_file_line_and_cure(fresh, text, expected):
    (fresh.path / "jaxstack.toml").write_text(text)
    message = fresh("status", status=2).stderr
    assert [part for part in ["jaxstack.toml", *expected] if part not in message] == [], message


def test_files_saved_on_windows_read_the_same_and_keep_their_form(fresh):
    fresh("config", "--set", "bazel.options=--copt='-DA=b c' -s", "--set", "python.venv=my env")
    clean = config(fresh)
    assert clean["bazel.options"]["value"] == ["--copt=-DA=b c", "-s"]
    settings = fresh.path / "jaxstack.toml"
    assert 'venv = "my env"' in settings.read_text()
    for path in (settings, fresh.path / "stack.toml"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert config(fresh) == clean
    before = settings.read_bytes()
    fresh("config", "--set", "bazel.jobs=3")
    assert settings.read_bytes().replace(b"jobs = 3\r\n", b"") == before


def test_a_value_that_would_break_the_workspace_is_not_stored(fresh):
    fresh("config", "--set", "profile=nope", status=2)
    fresh("develop", "--source", "mathlib=nowhere", status=2)
    assert fresh.git("status", "--porcelain") == ""


def test_usage_errors_exit_with_2(fresh, tmp_path):
    assert "`refresh`?" in fresh("refersh", status=2).stderr
    assert "kernels, module" in fresh("refresh", "kernel", status=2).stderr
    assert "jaxstack status --help" in fresh("status", "--nope", status=2).stderr
    assert "jaxstack new" in fresh("status", cwd=tmp_path, status=2).stderr
    assert "needs a command" in fresh("run", status=2).stderr
    assert "refresh" in fresh("--help").stdout


def test_every_setting_is_documented(fresh):
    for key in config(fresh):
        page = ROOT / "docs" / ("hot.md" if key.startswith("hot.") else "settings.md")
        assert f"`{key.replace('mathlib', 'NAME')}`" in page.read_text(), key


def test_completion_in_real_shells(fresh):
    bash = """eval "$(jaxstack completion bash)"
        COMP_WORDS=(jaxstack "$@"); COMP_CWORD=$#; _jaxstack; echo ${COMPREPLY[@]}"""
    for words, expected in [
        (["ref"], "refresh"),
        (["refresh", "k"], "kernels"),
        (["run", "--profile", "sy"], "symbols"),
    ]:
        assert sh("bash", "-c", bash, "bash", *words, cwd=fresh.path).stdout.split() == [expected]
    fish = "jaxstack completion fish | source; complete -C 'jaxstack status --ch'"
    assert sh("fish", "-c", fish, cwd=fresh.path).stdout.split() == ["--check"]
    zsh = """compdef() { :; }; compadd() { echo $found; }; eval "$(jaxstack completion zsh)"
        words=(jaxstack sta); CURRENT=2; _jaxstack"""
    assert sh("zsh", "-fc", zsh, cwd=fresh.path).stdout.split() == ["status"]
