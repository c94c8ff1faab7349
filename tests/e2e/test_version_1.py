"""State in the shape of the files in version-1/, which release 0.1 wrote for the same project."""

import json
import shutil
from pathlib import Path

SAMPLES = Path(__file__).with_name("version-1")
LABELS = {
    "recipe": "the recipe's command",
    "profile": "the profile",
    "python.version": "Python's version",
}


def sample(name):
    return json.loads((SAMPLES / name).read_text())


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
    assert settings.keys() == model["origin"]["configuration"].keys()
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
