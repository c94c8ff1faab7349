"""What each release stored for the project of mini.py, which stored/ has samples of."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from support import Workspace

SAMPLES = Path(__file__).with_name("stored")
LABELS = {
    "recipe": "the recipe's command",
    "profile": "the profile",
    "python.version": "Python's version",
}


def sample(name):
    return json.loads((SAMPLES / "0.1/dot_jaxstack" / name).read_text())


def with_keys_of(model, receipt):
    """Drops the keys that later versions have added. None of the model's may be gone."""
    old = {key: receipt[key] for key in model}
    old["origin"] = {key: receipt["origin"][key] for key in model["origin"]}
    old["origin"]["configuration"] = {
        LABELS.get(key, key): value for key, value in receipt["origin"]["configuration"].items()
    }
    old["origin"]["sources"] = [
        {key: source[key] for key in model["origin"]["sources"][0]}
        for source in receipt["origin"]["sources"]
    ]
    return old


def test_the_wheel_stays_current_and_its_next_edit_is_patched(mini):
    model = sample("receipts/mini.json")
    receipt = json.loads(mini.receipt("mini").read_text())
    assert receipt["inputs"].keys() == model["inputs"].keys()
    settings = with_keys_of(model, receipt)["origin"]["configuration"]
    assert settings.keys() == model["origin"]["configuration"].keys() - {"bazel.options"}
    old = mini.path / ".jaxstack/receipts/mini.json"
    old.parent.mkdir(exist_ok=True)
    old.write_text(json.dumps({**with_keys_of(model, receipt), "version": 1}))
    shutil.rmtree(mini.path / ".venv/.jaxstack-receipts")

    assert mini.state() == "current"
    mini.set(source=2)
    assert mini.actions() == {"mini": "patched"}
    assert (mini.state(), mini.running()["source"]) == ("current", 2)
    assert json.loads(mini.receipt("mini").read_text())["version"] > 1


def test_a_saved_build_can_be_switched_to(mini):
    mini("save", "--force", "one")
    file = mini.path / ".jaxstack/saved/named/one.json"
    model, saved = sample("saved/named/one.json"), json.loads(file.read_text())
    wheel = saved["wheels"]["mini"]
    wheel["receipt"] = with_keys_of(model["wheels"]["mini"]["receipt"], wheel["receipt"])
    file.write_text(json.dumps({**{key: saved[key] for key in model}, "version": 1}))

    mini.set(source=2)
    mini("refresh")
    mini.set(source=0)
    mini("switch", "one")
    assert (mini.state(), mini.running()["source"]) == ("current", 0)


@pytest.mark.parametrize("release", sorted(path.name for path in SAMPLES.iterdir()))
def test_the_files_of_a_release_open_as_they_are(release, mini, tmp_path):
    old = Workspace(shutil.copytree(SAMPLES / release, tmp_path / "old"))
    shutil.copytree(mini.path / ".venv", old.path / ".venv", symlinks=True)
    shutil.rmtree(old.path / ".venv/.jaxstack-receipts")
    receipt = json.loads(next(old.path.glob("dot_*/*receipts/**/mini.json")).read_text())
    for folder in list(old.path.glob("dot_*")):
        shutil.copytree(folder, old.path / folder.name.replace("dot_", "."), dirs_exist_ok=True)

    assert json.loads(old("config", "--json").stdout)["bazel.options"]["value"] == ["--keep_going"]
    status = old.status()["mini"]
    assert status["installed_at"] == receipt["installed_at"]
    assert status["sources"][0]["commit"] == receipt["origin"]["sources"][0]["commit"]
    assert receipt["origin"]["sources"][0]["commit"] in old("save", "--list", "--json").stdout

    (old.path / "test_a.py").write_text("def test_passes(): assert False\ndef test_fails(): pass\n")
    test = ("test", "--python", sys.executable, "--backend=cpu", "--json", "test_a.py")
    comparison = json.loads(old(*test, "--compare", "logs", status=1).stdout)["comparison"]
    assert "test_fails" in str(comparison["fixes"])
    assert "test_passes" in str(comparison["new_failures"])
