"""The help and the manual page."""

import re
import shlex

from support import needs, sh


def names_below(title, text):
    return re.findall(r"^  (\S+)", text.partition(f"{title}:\n")[2].partition("\n\n")[0], re.M)


def every_name():
    for command in sh("jaxstack", "completion", "bash", "--", "").stdout.split():
        yield [command]
        for action in names_below("Actions", sh("jaxstack", command, "--help").stdout):
            yield [command, action]


def test_the_overview_fits_one_screen_and_has_every_command():
    overview, listing = sh("jaxstack", "--help").stdout, sh("jaxstack", "help").stdout
    assert len(overview.splitlines()) <= 23
    assert max(map(len, overview.splitlines())) <= 80
    assert sh("jaxstack", status=2).stderr == overview
    for name in every_name():
        assert re.search(rf" {name[0]}(,|\n)", overview)
        assert f"\n  {name[0]} " in listing


def test_each_help_has_an_example_that_its_command_accepts():
    for name in every_name():
        shown = sh("jaxstack", *name, "--help").stdout
        assert sh("jaxstack", "help", *name).stdout == shown
        examples = re.findall(r"^  (jaxstack .*)", shown.partition("\nExample")[2], re.M)
        assert examples, name
        for example in examples:
            # -C is looked at after the line has been parsed, and before anything is done.
            words = shlex.split(example.partition(" > ")[0])[1:]
            assert "is not a folder" in sh("jaxstack", "-C", "/absent", *words, status=2).stderr


def test_a_slip_gets_the_nearest_word():
    assert "`refresh`" in sh("jaxstack", "refersh", status=2).stderr
    assert "`carry`" in sh("jaxstack", "help", "fork", "cary", status=2).stderr
    assert "did you mean `--check`" in sh("jaxstack", "status", "--chek", status=2).stderr


def test_a_far_word_gets_no_guess_and_pytests_flags_follow_the_dashes():
    for words in (["bench"], ["refresh", "--python", "x"], ["config", "--set", "zebra=1"]):
        assert "did you mean" not in sh("jaxstack", *words, status=2).stderr
    for flag in ("-k", "-xvs", "--maxfail"):
        assert "follow `--`" in sh("jaxstack", "test", flag, "1", status=2).stderr


@needs("man")
def test_the_manual_page_has_every_command():
    page = sh("jaxstack", "help", "--man").stdout
    shown = sh("man", "--warnings", "-l", "-", input=page, env={"MANWIDTH": "200", "LC_ALL": "C"})
    assert shown.stderr == ""
    for name in every_name():
        assert f"jaxstack {' '.join(name)}" in shown.stdout
