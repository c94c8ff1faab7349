"""GitHub would accept this project's workflows, and those that a new project gets."""

import re

import pytest

from support import ROOT, sh


@pytest.mark.parametrize("folder", [".github/workflows", "templates/project/dot_github/workflows"])
def test_the_workflows_pass_actionlint(folder):
    files = sorted((ROOT / folder).glob("*.yml"))
    assert files
    assert sh("actionlint", *files, cwd=ROOT).stdout == ""


def test_no_action_needs_a_node_that_github_has_retired():
    first_for_node_24 = {
        "actions/checkout": 5,
        "actions/setup-python": 6,
        "actions/upload-artifact": 6,
        "actions/download-artifact": 7,
        "mamba-org/setup-micromamba": 3,
    }
    files = [*ROOT.glob(".github/workflows/*.yml"), *ROOT.glob("templates/**/*.yml")]
    used = re.findall(r"uses: (\S+)@v(\d+)", "".join(file.read_text() for file in files))
    assert used
    assert [name for name, major in used if int(major) < first_for_node_24[name]] == []
