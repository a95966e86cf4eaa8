"""A camera whose pictures are found one by one: a bag's messages, a table's rows, or files."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import Camera, Frame, Image, Size, SourceError
from egotsr_ros.data.encodings import BitDepth
from egotsr_ros.data.images import check_size
from egotsr_ros.data.sources.sampling import TOLERANCE, sample

Reader = Callable[[BitDepth], Image]
"""Decodes one picture, or raises `SourceError`."""
Readers = Callable[[NDArray[Any]], Iterable[Reader]]
"""Gives a `Reader` for each of some places, which holds until the next is taken. It pickles."""
_PROBES = 32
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
    bits: int = 0
    """Of 16-bit pictures, the bits in use: the same for every frame, however it is cut and sampled."""

    @property
    def camera(self) -> Camera:
        return Camera(len(self.times), *self.size)

    @property
    def start(self) -> float:
        return float(self.times[0]) if len(self.times) else 0.0

    def measured(self) -> "IndexedTrack":
        """Return the track with the size of its first picture that decodes, and the bits in use."""
        if not len(self.times):
            raise SourceError(f"{self.name} has no frames")
        bits = BitDepth()
        height, width, _ = next(self._frames(np.arange(len(self.times)), bits)).image.shape
        check_size(width, height)
        if bits.used:
            probes = np.unique(np.linspace(0, len(self.times) - 1, _PROBES).astype(int))
            for read in self.readers(self.places[probes]):
                with suppress(SourceError):
                    read(bits)
        return replace(self, size=(width, height), bits=bits.used)

    def cut(self, start: float, end: float) -> "IndexedTrack":
        low, high = map(int, np.searchsorted(self.times, [start - TOLERANCE, end - TOLERANCE]))
        return replace(
            self,
            times=(self.times[low:high] - start).clip(0).round(9),
            places=self.places[low:high],
            end=round(max(min(end, self.end) - start, 0.0), 6),
        )

    def frames(self, rate: float | None, ending: bool = False) -> Iterator[Frame]:
        return self._frames(sample(self.times, rate, ending), BitDepth(self.bits))

    def _frames(self, chosen: NDArray[np.intp], bits: BitDepth) -> Iterator[Frame]:
        """Cameras send a bad frame now and then, and it costs only itself."""
        bad, problem = 0, ""
        for index, read in zip(chosen, self.readers(self.places[chosen]), strict=False):
            try:
                image = read(bits)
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
