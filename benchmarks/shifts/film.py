"""A shift on disk: one video, and where its attempts truly lie."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import av
import numpy as np

from egotsr_ros.core import Image

from ..failures.trials import RATE

LONG_IDLE, EVERY = 60, 14
"""One wait in so many lasts these seconds."""
NOISE = 2
"""The standard deviation of sensor noise, in grey levels."""


@dataclass(frozen=True)
class Cut:
    """An attempt, from its first motion to its last."""

    name: str
    start: float
    end: float
    success: bool


class Film:
    """Writes `NAME.mp4`, and at its end `NAME.truth`."""

    def __init__(self, path: Path, rng: np.random.Generator) -> None:
        self._path, self._rng, self._frames = path, rng, 0
        self._file = av.open(str(path), "w")
        self._stream = self._file.add_stream(
            "libx264", round(RATE), {"crf": "20", "preset": "veryfast", "g": "15"}
        )
        self.cuts: list[Cut] = []

    @property
    def time(self) -> float:
        """Of the next frame."""
        return self._frames / RATE

    def add(self, images: Iterable[Image]) -> None:
        for image in images:
            image = image[: len(image) // 2 * 2, : image.shape[1] // 2 * 2]
            if not self._frames:
                self._stream.height, self._stream.width = image.shape[:2]
            noisy = image + self._rng.integers(-NOISE, NOISE + 1, (*image.shape[:2], 1), np.int16)
            frame = av.VideoFrame.from_ndarray(noisy.clip(0, 255).astype(np.uint8))
            self._file.mux(self._stream.encode(frame))
            self._frames += 1

    def idle(self, most: float = 4.0) -> float:
        """Return how many seconds to wait next."""
        return LONG_IDLE if self._rng.integers(EVERY) == 0 else self._rng.uniform(0, most)

    def close(self) -> None:
        self._file.mux(self._stream.encode())
        self._file.close()
        self._path.with_suffix(".truth").write_text(json.dumps(list(map(asdict, self.cuts))))


def read_truth(video: Path) -> list[Cut]:
    return [Cut(**one) for one in json.loads(video.with_suffix(".truth").read_text())]
