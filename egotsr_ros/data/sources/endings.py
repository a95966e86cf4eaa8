"""Shows an episode's last frame for a while longer, as a camera that kept running would."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from egotsr_ros.core import Episode, Frame
from egotsr_ros.data.sources.catalog import TrackReader
from egotsr_ros.data.sources.extra_cameras import MAX_SKEW
from egotsr_ros.data.sources.sampling import sample

HELD_SECONDS = 2.0


@dataclass(frozen=True)
class _Holding:
    reader: TrackReader

    def __call__(self, camera: str, rate: float | None) -> Iterator[Frame]:
        frames = self.reader(camera, rate, ending=True)
        if (final := next(frames, None)) is None:
            return
        times = self.reader.tracks[camera].times
        until, last = times[sample(times, rate)[-1]], final
        yield final
        for final in frames:
            if final.time <= until:
                yield (last := final)
        yield from (Frame(last.time + later, final.image) for later in held_for(rate))


def held_for(rate: float | None) -> list[float]:
    """Return the seconds after an episode's last sampled frame at which its ending is shown again."""
    period = 1 / rate if rate else MAX_SKEW
    return [step * period for step in range(1, max(math.ceil(HELD_SECONDS / period), 2) + 1)]


def held(episode: Episode) -> Episode:
    """Return the episode, with its very last frame repeated for `HELD_SECONDS` after the sampled ones.

    Recordings often stop at their outcome, which sampling may miss and `DONE` takes a moment to confirm.
    """
    assert isinstance(episode.reader, TrackReader)
    return replace(episode, reader=_Holding(episode.reader))
