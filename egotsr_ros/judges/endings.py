"""The picture of a demonstration's ending, from the episodes inside a head's checkpoint.

It is not stored a second time, so a checkpoint without its episodes holds no picture.
"""

from contextlib import suppress
from pathlib import Path

from egotsr_ros.core import Image, Outcome, SourceError
from egotsr_ros.core.task import task_key
from egotsr_ros.data.images import decode_image
from egotsr_ros.data.shards import ShardSet
from egotsr_ros.judges.card import Card

EPISODES = "episodes"
"""The subfolder. It holds `BATCH/CAMERA`, both counted from 0; each run of `teach` adds a batch."""


def stored_ending(folder: Path, card: Card, instruction: str) -> Image | None:
    """Return the last frame of the first success that the task was taught from, if that is still there."""
    left_out = card.calibration.get("episodes", {}).get("left_out", ())
    doubted = {*card.training.get("set_aside", ()), *(one["name"] for one in left_out)}
    for batch in sorted((folder / EPISODES).glob("*/0")):
        with suppress(SourceError):
            shards = ShardSet.open(batch)
            for record in shards.episodes("train"):
                good = record.outcome is Outcome.SUCCESS and record.name not in doubted
                if good and task_key(record.task) == task_key(instruction):
                    return decode_image(list(shards.jpegs(record))[-1])
    return None
