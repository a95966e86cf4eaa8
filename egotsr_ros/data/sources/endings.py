"""Shows an episode's last frame for a while longer, as a camera that kept running would."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from egotsr_ros.core import Episode, Frame
from egotsr_ros.data.sources.catalog import TrackReader
from egotsr_ros.data.sources.extra_cameras import MAX_SKEW

HELD_SECONDS = 2.0


@dataclass(frozen=True)
class _Holding:
    reader: TrackReader

    def __call__(self, camera: str, rate: float | None) -> Iterator[Frame]:
        last = None
        for last in self.reader(camera, rate):
            yield last
        if last is None:
            return
        tail, period = self.reader.tracks[camera].cut(last.time, math.inf), 1 / rate if rate else MAX_SKEW
        (final,) = deque(tail.frames(None), maxlen=1) if rate and tail.camera.frames else [last]
        for step in np.arange(max(math.ceil(HELD_SECONDS / period), 2)) + 1:
            yield Frame(last.time + float(step) * period, final.image)


def held(episode: Episode) -> Episode:
    """Return the episode, with its very last frame repeated for `HELD_SECONDS` after the sampled ones.

    Recordings often stop at their outcome, which sampling may miss and `DONE` takes a moment to confirm.
    """
    assert isinstance(episode.reader, TrackReader)
    return replace(episode, reader=_Holding(episode.reader))
