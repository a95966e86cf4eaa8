"""Finds where an episode's picture stands still, from small thumbnails of its frames."""

from dataclasses import dataclass
from typing import IO, TypeAlias

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from egotsr_ros.core import Image

Thumbnail: TypeAlias = NDArray[np.float32]

_ROWS, _COLUMNS = 24, 32
_BYTES = _ROWS * _COLUMNS * 3
_CELLS = 3
"""How many cells must change. A small object covers this many, and a hot pixel does not."""
_FLICKER = 12.0
"""Grey levels of change across the whole picture that are put down to exposure."""
FLOOR, _CEILING = 8.0, 30.0
"""The least change that can be motion, and the most that can be noise, in grey levels."""
_BLOCK = 8
"""A codec's block. In a picture so small that cells are narrower, its errors do not average out."""
_SIGMAS = 5.0
_SHARE = 0.2
"""An end is idle until its picture has changed by this share of the episode's typical change."""
_PROBES = 256
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True)
class Motion:
    """Where things move in an episode."""

    first: int
    last: int
    poses: list[int]
    """For each frame, a count that rises only when the picture has changed."""


class MotionFinder:
    """Collects thumbnails in a scratch file, so that memory does not grow with the episode."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        self._count = 0
        self._floor = FLOOR

    def add(self, image: Image) -> None:
        """Take the next frame."""
        self._scratch.write(thumbnail(image).astype(np.uint8).tobytes())
        self._count += 1
        if max(image.shape) < _COLUMNS * _BLOCK:
            self._floor = 2 * FLOOR

    def finish(self) -> Motion | None:
        """Return the motion in three or more frames, or None when nothing moves."""
        frames = range(self._count)
        probes = frames[: -1 : -(-self._count // _PROBES)]
        # Most cells are still in the quietest steps, so their median measures the noise.
        steps = [np.median(np.abs(_difference(self.at(i), self.at(i + 1)))) for i in probes]
        noise = float(np.clip(_SIGMAS * 1.48 * np.quantile(steps, 0.1), self._floor, _CEILING))
        opening = self._rest(frames)
        typical = float(np.quantile([change(opening, self.at(i)) for i in probes], 0.75))
        threshold = max(noise, _SHARE * typical)
        first = self._last_still(frames, threshold)
        last = self._last_still(frames[::-1], threshold)
        if first is None or last is None:
            return None
        if first >= last:
            # The whole change is little above the threshold, so the two idle ends overlap.
            first, last = max(last - 1, 0), min(first + 1, self._count - 1)
        return Motion(first, last, self._poses(noise))

    def at(self, index: int) -> Thumbnail:
        """Return a frame's thumbnail, once all have been added."""
        self._scratch.seek(index * _BYTES)
        return np.frombuffer(self._scratch.read(_BYTES), np.uint8).reshape(-1, 3).astype(np.float32)

    def _rest(self, frames: range) -> Thumbnail:
        """The picture at one end. A camera's very first frame is often dark or torn, and is passed over."""
        end, second, third = (self.at(i) for i in frames[:3])
        return second if change(end, second) > _CEILING and change(second, third) < self._floor else end

    def _last_still(self, frames: range, threshold: float) -> int | None:
        """Walk in from one end to the frame before two in a row differ from that end."""
        rest = self._rest(frames)
        run = 0
        for position, index in enumerate(frames):
            run = run + 1 if change(rest, self.at(index)) > threshold else 0
            if run == 2:
                return frames[max(position - 2, 0)]
        return None

    def _poses(self, noise: float) -> list[int]:
        poses, anchor = [0], self.at(0)
        for index in range(1, self._count):
            thumbnail = self.at(index)
            moved = change(anchor, thumbnail) > noise
            poses.append(poses[-1] + moved)
            if moved:
                anchor = thumbnail
        return poses


def thumbnail(image: Image) -> Thumbnail:
    """Return a row of mean RGB for each cell of the picture. Averaging removes most sensor noise."""
    small = PIL.Image.fromarray(image).resize((_COLUMNS, _ROWS), PIL.Image.Resampling.BOX, reducing_gap=1)
    return np.asarray(small, np.float32).reshape(-1, 3)


class Changes:
    """Measures each picture against the one before it."""

    def __init__(self) -> None:
        self._last: Thumbnail | None = None

    def after(self, small: Thumbnail) -> float:
        """Take the next picture's thumbnail, and return the `change`, which is 0 for the first."""
        before, self._last = self._last, small
        return 0.0 if before is None else change(before, small)


def has_moved(before: Thumbnail, after: Thumbnail) -> bool:
    """Return whether two thumbnails differ by more than a quiet camera's noise and flicker."""
    return change(before, after) > FLOOR


def _difference(before: Thumbnail, after: Thumbnail) -> Thumbnail:
    """Each cell's change, less what a small change of exposure explains."""
    ratios = np.sort((after + 1) / (before + 1), axis=None)
    gain = ratios[len(ratios) // 2]  # np.median takes ten times as long.
    exposure = np.clip((gain - 1) * (before + 1), -_FLICKER, _FLICKER)
    difference: Thumbnail = after - before - exposure
    return difference


def change(before: Thumbnail, after: Thumbnail) -> float:
    """Return the grey levels by which a small object's worth of cells has changed."""
    difference = _difference(before, after)
    # Codecs keep colour less exactly than brightness, so a change of colour alone counts half.
    cells = np.maximum(np.abs(difference @ _LUMA), np.abs(difference).max(axis=1) / 2)
    return float(np.partition(cells, -_CELLS)[-_CELLS])
