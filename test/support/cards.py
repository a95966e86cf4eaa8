"""Checkpoints for tests: those that can be described but not run, and those of each stored format."""

import re
import shutil
from pathlib import Path

from safetensors.numpy import load_file, save_file

from egotsr_ros.assets import DEMO_JUDGE, DEMO_VLM
from egotsr_ros.core import Task
from egotsr_ros.judges.card import (
    CARD_FILE,
    HEAD_BASE,
    WEIGHTS_FILE,
    BackboneShape,
    Card,
    TaskEntry,
    write_card,
)
from egotsr_ros.judges.head.weights import digest
from egotsr_ros.tracking import TrackerConfig

TIDY = Task("tidy up", ("pick the cube", "drop it in the bin"))
STORED = Path(__file__).parents[1] / "judges" / "stored"
BORROWED = {
    "version3-vlm": (DEMO_VLM, "", ".landmarks.", None),
    "version4": (DEMO_JUDGE, ".parts.", ".confirmations.", "c5f87718bf6c8b99"),
    "version5-vlm": (DEMO_VLM, ".parts.", None, "03b31df4b9138e44"),
    "version7": (STORED / "version6", ".parts.", None, None),
    "version8": (STORED / "version6", ".parts.", None, None),
    "version9": (STORED / "version6", ".landmarks.", None, None),
    "version10": (STORED / "version6", ".landmarks.", None, None),
    "version11": (STORED / "version6", ".landmarks.", None, None),
}
"""For a card without arrays: whose it had, its name for landmarks, those that it lacked, and their digest.

Before the demo's judges are made anew, move their arrays to `stored`.
"""


def copy_stored(name, folder):
    """Make the whole checkpoint of a stored card."""
    if name not in BORROWED:
        return shutil.copytree(STORED / name, folder)
    source, landmarks, lacked, original = BORROWED[name]
    arrays = {
        re.sub(r"\.(parts|landmarks)\.", landmarks, key): one
        for key, one in load_file(source / WEIGHTS_FILE).items()
        if not (lacked and lacked in key)
    }
    assert original in (None, digest(arrays))
    for added in (STORED / name).glob("added.safetensors"):
        arrays |= load_file(added)
    folder.mkdir()
    shutil.copy(STORED / name / CARD_FILE, folder)
    save_file(arrays, folder / WEIGHTS_FILE)
    return folder


def write_weightless(folder, tasks=(TIDY,), camera="video"):
    folder.mkdir(parents=True)
    entries = tuple(TaskEntry(task, TrackerConfig(), tested=True) for task in tasks)
    write_card(folder, Card("head", HEAD_BASE, BackboneShape(), entries=entries, camera=camera))
    (folder / WEIGHTS_FILE).touch()
    return str(folder)
