"""The picture of a demonstration's ending, from the episodes inside a head's checkpoint.

It is not stored a second time, so a checkpoint without its episodes holds no picture.
"""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from egotsr_ros.core import Image, Outcome, SourceError
from egotsr_ros.core.task import task_key
from egotsr_ros.data.images import decode_image
from egotsr_ros.data.shards import ShardSet
from egotsr_ros.judges.card import Card

EPISODES = "episodes"
"""The subfolder. It holds `BATCH/CAMERA`, both counted from 0; each run of `teach` adds a batch."""


class StoredEnding:
    """Reads the picture when it is first asked for. It pickles, and so do the estimates that hold it."""

    def __init__(self, folder: Path, card: Card, instruction: str) -> None:
        left_out = card.calibration.get("episodes", {}).get("left_out", ())
        self._doubted = {*card.training.get("set_aside", ()), *(one["name"] for one in left_out)}
        self._folder, self._task = folder.absolute(), task_key(instruction)

    def __call__(self) -> Image | None:
        """Return the last frame of the first success that the task was taught from, if it is still there."""
        return self._picture

    @cached_property
    def _picture(self) -> Image | None:
        for batch in sorted((self._folder / EPISODES).glob("*/0")):
            with suppress(SourceError):
                shards = ShardSet.open(batch)
                for record in shards.episodes("train"):
                    good = record.outcome is Outcome.SUCCESS and record.name not in self._doubted
                    if good and task_key(record.task) == self._task:
                        return decode_image(list(shards.jpegs(record))[-1])
        return None
