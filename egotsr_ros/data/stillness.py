"""Measures how long a camera's picture has not changed."""

import math
from collections.abc import Iterable

import numpy as np

from egotsr_ros.core import EgotsrError, Frame, Image
from egotsr_ros.data.motion import Thumbnail, has_moved, thumbnail

PERIOD = 0.09
"""Seconds. A faster camera's frames are not all looked at in full, since a stall and `DONE` take longer."""


class Stillness:
    """Compares each picture with the last one that showed a change, so that slow motion adds up."""

    def __init__(self) -> None:
        self._anchor: Thumbnail | None = None
        self._since, self._looked = 0.0, -math.inf

    def __call__(self, frame: Frame) -> float:
        """Return the seconds for which the calibrated camera's picture has stood still."""
        time = frame.time
        for image in (frame.image, *frame.others):
            require_rgb(image)
        if not (frame.calibrated and math.isfinite(time)):
            return 0.0
        return self.after(time, thumbnail(frame.image)) if self._is_due(time) else time - self._since

    def after(self, time: float, small: Thumbnail) -> float:
        """Do the same, given the picture's thumbnail."""
        if self._is_due(time):
            self._looked = time
            if self._anchor is None or time < self._since or has_moved(self._anchor, small):
                self._anchor, self._since = small, time
        return time - self._since

    def _is_due(self, time: float) -> bool:
        return not 0 <= time - self._looked < PERIOD


def still_seconds(times: Iterable[float], images: Iterable[Image]) -> list[float]:
    """Return, for each frame of a recording, how long its picture has stood still."""
    return list(map(Stillness(), map(Frame, times, images)))


def require_rgb(image: object) -> None:
    """Refuse anything but a picture as `Frame` takes it."""
    if isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape[2:] == (3,) and image.size:
        return
    shape = tuple(getattr(image, "shape", ()))
    found = type(image).__name__ + (f" {shape} of {getattr(image, 'dtype', '?')}" if shape else "")
    raise EgotsrError(
        f"a picture must be a NumPy array, height x width x 3 of uint8 in RGB order, not {found}. For floats "
        "from 0 to 1 with channels first, pass (np.asarray(image).transpose(1, 2, 0) * 255).astype(np.uint8)"
    )
