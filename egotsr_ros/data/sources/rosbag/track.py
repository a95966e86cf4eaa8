"""One image topic of a bag."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import Camera, Frame, SourceError
from egotsr_ros.data.images import decode_message
from egotsr_ros.data.sources.rosbag.messages import read_message
from egotsr_ros.data.sources.rosbag.opening import open_storage
from egotsr_ros.data.sources.rosbag.storage import Channel, Place
from egotsr_ros.data.sources.sampling import TOLERANCE, sample

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class BagTrack:
    """Each row of `places` is an index into `files`, followed by a `Place`."""

    files: tuple[Path, ...]
    channel: Channel
    times: NDArray[np.float64]
    places: NDArray[np.int64]
    camera: Camera
    end: float

    @property
    def start(self) -> float:
        return float(self.times[0]) if len(self.times) else 0.0

    def cut(self, start: float, end: float) -> "BagTrack":
        low, high = map(int, np.searchsorted(self.times, [start - TOLERANCE, end - TOLERANCE]))
        return replace(
            self,
            times=(self.times[low:high] - start).clip(0).round(9),
            places=self.places[low:high],
            camera=replace(self.camera, frames=high - low),
            end=round(max(min(end, self.end) - start, 0.0), 6),
        )

    def frames(self, rate: float | None) -> Iterator[Frame]:
        """Yield the sampled frames. Cameras send a bad one now and then, and it costs only itself."""
        chosen = sample(self.times, rate)
        bad, problem = 0, ""
        for file, indices in groupby(chosen, lambda index: int(self.places[index, 0])):
            storage = open_storage(self.files[file])
            for index in indices:
                place = Place(*self.places[index, 1:].tolist())
                try:
                    image = decode_message(read_message(storage, self.channel, place))
                except SourceError as error:
                    bad, problem = bad + 1, problem or f"{self.files[file]}: {self.channel.topic}: {error}"
                else:
                    yield Frame(float(self.times[index]), image)
        if 2 * bad > len(chosen):
            raise SourceError(problem)
        if bad:
            log.warning("%s; %d of %d frames are left out", problem, bad, len(chosen))
