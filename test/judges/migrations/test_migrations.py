"""The steps between formats, as far as they need no model. `test_stored.py` runs the judges."""

import json
from dataclasses import replace

import pytest
from safetensors.numpy import load_file
from support.cards import STORED, copy_stored

from egotsr_ros.assets import DEMO_JUDGE, DEMO_VLM
from egotsr_ros.core import OutputError
from egotsr_ros.judges.card import CARD_FILE, WEIGHTS_FILE, read_card
from egotsr_ros.judges.head.weights import digest
from egotsr_ros.judges.migrations.arrays import open_checkpoint
from egotsr_ros.judges.migrations.cards import FORMAT_VERSION
from egotsr_ros.tracking import TrackerConfig
from egotsr_ros.workflows.alias import add_alias

FROM_3 = sorted({path.name for path in STORED.glob("version*")} - {"version1", "version2"})


def fields(folder):
    return json.loads((folder / CARD_FILE).read_text())


def restamped(name, folder, version, **config):
    stored = fields(copy_stored(name, folder)) | {"version": version}
    stored["entries"][0]["config"] |= config
    (folder / CARD_FILE).write_text(json.dumps(stored))
    return folder


def contents(folder):
    with open_checkpoint(folder, "cpu") as (card, arrays):
        return card, sorted(arrays), digest(arrays)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_version_has_a_stored_card(version):
    assert fields(STORED / f"version{version}")["version"] == version


@pytest.mark.parametrize("name", FROM_3)
def test_a_card_keeps_its_tasks_its_bars_and_all_that_was_measured(tmp_path, name):
    card, stored = read_card(copy_stored(name, tmp_path / "judge")), fields(STORED / name)
    (entry,), (old,) = card.entries, stored["entries"]
    assert card.training.items() >= stored["training"].items() and card.calibration == stored["calibration"]
    assert entry.task.instruction == old["task"]["instruction"] and entry.tested
    for key in ("seconds", "finished_above", "fall", "missing_above", "missing_at_end_above"):
        assert getattr(entry.config, key) == old["config"].get(key)
    assert list(entry.config.confidence_curve) == old["config"].get(
        "hits", old["config"].get("confidence_curve")
    )


@pytest.mark.parametrize(("name", "demo"), [("version4", DEMO_JUDGE), ("version5-vlm", DEMO_VLM)])
def test_the_demo_s_judges_are_stored_in_today_s_format(tmp_path, name, demo):
    assert fields(demo)["version"] == FORMAT_VERSION
    assert contents(copy_stored(name, tmp_path / "judge"))[1:] == contents(demo)[1:]


def test_a_patience_that_grew_becomes_its_longest_and_only_a_user_s_own_hold_is_kept(tmp_path):
    edits = {"patience": 4, "patience_shares": [0.5, 0.75], "slowest": 2, "losses": 0, "hold": 1.5}
    config = read_card(restamped("version8", tmp_path / "judge", 8, **edits)).entries[0].config
    assert (config.patience, config.start_patience, config.losses) == (6, 8, None)
    assert (config.hold, config.gain) == (1.5, TrackerConfig.gain)


def test_a_ladder_whose_bars_nothing_had_set_is_untested(tmp_path):
    folder = restamped(
        "version6-endpoint", tmp_path / "judge", 6, finished_above=2.0, missing_at_end_above=2.0
    )
    (entry,) = read_card(folder).entries
    assert not entry.tested and entry.config.missing_at_end_above is None


@pytest.mark.parametrize("name", ["version3", "version4"])
def test_a_checkpoint_that_was_stamped_version_8_without_converting_opens_as_it_did(tmp_path, name):
    stamped, plain = restamped(name, tmp_path / "stamped", 8), copy_stored(name, tmp_path / "plain")
    assert contents(stamped) == contents(plain)
    assert "head.members.0.confirmations.bias" in contents(stamped)[1]


@pytest.mark.parametrize("name", FROM_3)
def test_an_alias_converts_the_card_and_the_arrays_and_changes_nothing_else(tmp_path, name):
    folder = copy_stored(name, tmp_path / "judge")
    card, *arrays = contents(folder)
    add_alias(folder, "get on with it")
    entries = (replace(card.entries[0], aliases=("get on with it",)),)
    assert fields(folder)["version"] == FORMAT_VERSION
    assert contents(folder) == (replace(card, entries=entries), *arrays)
    assert not [key for key in load_file(folder / WEIGHTS_FILE) if ".parts." in key]


def test_an_alias_that_cannot_be_written_leaves_the_checkpoint_as_it_was(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    folder = copy_stored("version3", tmp_path / "judge")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OutputError, match="No space left"):
        add_alias(folder, "tidy up")
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before
