"""The steps for a checkpoint's card. They need neither its arrays nor a model."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from egotsr_ros.core import ModelError

Fields = dict[str, Any]
FORMAT_VERSION = 11
TRAINED, TRAINED_FILES = 0, "trained.*"
"""The step for a `trained.json`, which `train` wrote until `judge.json` took its place in version 3."""

OFF = 2.0
"""What version 8 stored for a test on landmarks that was off, and for a bar that nothing had set."""
KEPT = ("seconds", "scale", "fall", "finished_above", "usual_missing")
RENAMED = {"hits": "confidence_curve", "hit_odds": "confidence_by_phase"}
UNFITTED = {"gain": 0.04, "near": 0.1, "done_from": 0.85, "hold": 0.5}
"""Version 8 stored these defaults too. Only a user's own value is kept."""


def stored_path(card: Path) -> Path:
    """Return the file that holds a checkpoint's `card`. Its arrays are in the one of the same stem."""
    trained = card.with_stem("trained")
    return trained if trained.exists() and not card.exists() else card


def read_stored(path: Path) -> tuple[Fields, list[int]]:
    """Return a card's fields as they are stored, and the numbers of the steps that lead to today's format."""
    fields, trained = json.loads(path.read_bytes()), path.stem == "trained"
    version = fields.pop("version")
    if version > (1 if trained else FORMAT_VERSION):
        raise ModelError(
            f"{path.parent} has format version {version}, newer than this release's: upgrade egotsr_ros"
        )
    if version < 1:
        raise ValueError(f"there is no format version {version}")
    return fields, [TRAINED, *range(3, FORMAT_VERSION)] if trained else [*range(version, FORMAT_VERSION)]


def step_card(number: int, fields: Fields) -> Fields:
    """Return the fields of version `number` as those of the next."""
    return _STEPS[number](fields) if number in _STEPS else fields


def _from_trained(fields: Fields) -> Fields:
    design = {**fields["design"], "tuned": True}
    return fields | {"kind": "vlm", "base": design.pop("base"), "architecture": design, "entries": []}


def _from_1(fields: Fields) -> Fields:
    """Its way to read a picture has no counterpart in later heads, so it stays a kind of its own."""
    return fields | {"kind": "linear head"}


def _from_2(fields: Fields) -> Fields:
    """Without the step for the arrays, `finished_above` stays on the language model's scale."""
    shape, entries = fields["architecture"], []
    for lesson in fields["lessons"]:
        config = {"hits": [0.0, 1.0], **lesson["calibration"]}
        config["patience"] = max(3.0, config.get("patience") or config["seconds"] / 4)
        entries.append({"task": lesson["task"], "config": config, "rungs": []})
    size = {"width": shape["width"], "height": shape["height"], "layers": shape["vision_layers"]}
    return {"kind": "head"} | fields | {"base": shape["base"], "architecture": size, "entries": entries}


def _from_8(fields: Fields) -> Fields:
    optional = ("revision", "camera", "extra_cameras", "training", "calibration")
    kept = {name: fields[name] for name in ("kind", "base", "architecture", *optional) if name in fields}
    if fields["kind"] == "head":
        kept["training"] = {**fields.get("training", {}), "set_aside": {}, "results": {}}
    return kept | {"entries": list(map(_entry_from_8, fields["entries"]))}


def _entry_from_8(entry: Fields) -> Fields:
    """A patience that grew in a slow run becomes its longest."""
    old = entry["config"]
    config = {RENAMED.get(name, name): old[name] for name in (*KEPT, *RENAMED) if name in old}
    config |= {name: old[name] for name, usual in UNFITTED.items() if old.get(name, usual) != usual}
    config |= {
        name: old[name] for name in ("missing_above", "missing_at_end_above") if old.get(name, OFF) < OFF
    }
    longest = old.get("patience", 7.5) * old.get("slowest", 1)
    config |= {
        "patience": max(longest * max(old.get("patience_shares", [1])), old.get("least_patience", 0)),
        "start_patience": max(longest, old.get("start_patience", 0)),
        "still_patience": old.get("still_patience") or None,
        "losses": old["losses"] - 1 if old.get("losses") else None,
    }
    tested = not entry["rungs"] or old.get("finished_above", OFF) != OFF or "missing_at_end_above" in config
    return entry | {"config": config, "tested": tested}


# Versions 4 to 8 only added fields and arrays, and their `alias` and `calibrate` stamped the current number
# on a checkpoint that lacked them. So any of these may be missing up to version 8, whose step fills them in.
# Version 10 only adds a task's `stages`; 11 the kind `lerobot`, and the landmarks' `places` and `backdrop`.
_STEPS: dict[int, Callable[[Fields], Fields]] = {TRAINED: _from_trained, 1: _from_1, 2: _from_2, 8: _from_8}
