"""A camera whose pictures are found one by one: a bag's messages, a table's rows, or files."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import Camera, Frame, Image, Size, SourceError
from egotsr_ros.data.images import check_size
from egotsr_ros.data.sources.sampling import TOLERANCE, sample

Reader = Callable[[], Image]
"""Decodes one picture, or raises `SourceError`."""
Readers = Callable[[NDArray[Any]], Iterable[Reader]]
"""Gives a `Reader` for each of some places, which holds until the next is taken. It pickles."""
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class IndexedTrack:
    """`places` has a row for each frame, which only `readers` understands. Messages call it by its `name`."""

    name: str
    times: NDArray[np.float64]
    places: NDArray[Any]
    readers: Readers
    end: float
    size: Size = (0, 0)

    @property
    def camera(self) -> Camera:
        return Camera(len(self.times), *self.size)

    @property
    def start(self) -> float:
        return float(self.times[0]) if len(self.times) else 0.0

    def measured(self) -> "IndexedTrack":
        """Return the track with the size of its first picture that decodes."""
        if not len(self.times):
            raise SourceError(f"{self.name} has no frames")
        height, width, _ = next(self.frames(None)).image.shape
        check_size(width, height)
        return replace(self, size=(width, height))

    def cut(self, start: float, end: float) -> "IndexedTrack":
        low, high = map(int, np.searchsorted(self.times, [start - TOLERANCE, end - TOLERANCE]))
        return replace(
            self,
            times=(self.times[low:high] - start).clip(0).round(9),
            places=self.places[low:high],
            end=round(max(min(end, self.end) - start, 0.0), 6),
        )

    def frames(self, rate: float | None) -> Iterator[Frame]:
        """Yield the sampled frames. Cameras send a bad one now and then, and it costs only itself."""
        chosen = sample(self.times, rate)
        bad, problem = 0, ""
        for index, read in zip(chosen, self.readers(self.places[chosen]), strict=False):
            try:
                image = read()
            except SourceError as error:
                bad, problem = bad + 1, problem or f"{self.name}: {error}"
            else:
                yield Frame(float(self.times[index]), image)
        if 2 * bad > len(chosen):
            raise SourceError(f"{problem}; {bad} of {len(chosen)} frames are lost, which is too many")
        if bad:
            log.warning("%s; %d of %d frames are left out", problem, bad, len(chosen))


def evenly_timed(name: str, rows: range, fps: float, readers: Readers) -> IndexedTrack:
    """Return the track whose places are these row numbers."""
    return IndexedTrack(name, np.arange(len(rows)) / fps, np.array(rows), readers, len(rows) / fps).measured()
