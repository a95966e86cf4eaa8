"""Measures how long a camera's picture has not changed."""

import math
from collections.abc import Iterable

from egotsr_ros.core import Image
from egotsr_ros.data.shards.motion import Thumbnail, has_moved, thumbnail

PERIOD = 0.09
"""Seconds. A faster camera's frames are not all looked at in full, since a stall and `DONE` take longer."""


class Stillness:
    """Compares each picture with the last one that showed a change, so that slow motion adds up."""

    def __init__(self) -> None:
        self._anchor: Thumbnail | None = None
        self._since, self._looked = 0.0, -math.inf

    def update(self, time: float, image: Image) -> float:
        """Return the seconds for which the picture has stood still."""
        if not 0 <= time - self._looked < PERIOD:
            small, self._looked = thumbnail(image), time
            if self._anchor is None or time < self._since or has_moved(self._anchor, small):
                self._anchor, self._since = small, time
        return time - self._since


def still_seconds(times: Iterable[float], images: Iterable[Image]) -> list[float]:
    """Return, for each frame of a recording, how long its picture has stood still."""
    return list(map(Stillness().update, times, images))
