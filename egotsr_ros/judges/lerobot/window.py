"""Evidence from a model that reads a window: some of the attempt's earlier frames, and the live one."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from egotsr_ros.core import Encoded, Image, Judge, ModelError
from egotsr_ros.data.motion import Thumbnail, has_moved, thumbnail
from egotsr_ros.judges.base import Features, Profile
from egotsr_ros.judges.landmarks import MissingLandmarks
from egotsr_ros.judges.scenes import STRANGE
from egotsr_ros.tracking.evidence import SPREAD, Evidence, Source, around

LARGEST = (640, 480)
"""LeRobot's usual size of picture. One with more pixels is scaled down to as many."""
KEPT = 32
"""The most frames of an attempt that are held."""
UNDER_WAY, BACK = 0.5, 0.1
"""A scene that was this far past its lowest completion, and is this near it again, has been reset."""


@dataclass(frozen=True)
class Reading:
    """What a model makes of a window's last frame."""

    progress: float
    """From 0 to 1, on the model's own scale."""
    success: float
    """The chance that the task is finished."""

    def __post_init__(self) -> None:
        if not np.isfinite([self.progress, self.success]).all():
            raise ModelError("the judge answered with something that is not a number: try precision fp32")


class Past(Protocol):
    """The earlier frames of an attempt, in bounded memory."""

    def add(self, frame: Any) -> None:
        """Take the next frame. They come about three a second, while the picture changes."""
        ...

    def window(self, live: Any) -> list[Any]:
        """Return the frames to show, of which `live` is the last."""
        ...


class WholeAttempt(Past):
    """Gives `size` frames, evenly spread from the start. The number never tells how long it has taken."""

    def __init__(self, size: int) -> None:
        self._size, self._stride, self._count = size, 1, 0
        self._frames: list[Any] = []

    def add(self, frame: Any) -> None:
        if self._count % self._stride == 0:
            if len(self._frames) == KEPT:
                self._frames, self._stride = self._frames[::2], 2 * self._stride
            self._frames.append(frame)
        self._count += 1

    def window(self, live: Any) -> list[Any]:
        places = np.linspace(0, self._count, self._size, dtype=int)[:-1]  # LeRobot rounds down too.
        return [*(self._frames[place // self._stride] if self._frames else live for place in places), live]


class LastSeconds(Past):
    """Gives `size` frames that are a second apart. Before the attempt's start, its first frame stands in."""

    def __init__(self, size: int, per_second: int = 3) -> None:
        self._backs = range((size - 1) * per_second, 0, -per_second)
        self._frames: deque[Any] = deque(maxlen=self._backs.start)

    def add(self, frame: Any) -> None:
        self._frames.append(frame)

    def window(self, live: Any) -> list[Any]:
        frames = self._frames or [live]
        return [*(frames[max(len(frames) - back, 0)] for back in self._backs), live]


class RewardModel(Protocol):
    """What a judge needs of a model."""

    engine: str
    precision: str

    def prepare(self, images: Sequence[Image]) -> list[Any]:
        """Do the work that depends on one frame alone."""
        ...

    def use_threads(self, threads: int) -> None:
        """Apply `Runtime.threads`."""
        ...

    def past(self) -> Past:
        """Return an empty store for the frames that it is shown."""
        ...

    def read(self, instruction: str, window: Sequence[Any]) -> Reading:
        """Judge the last of these prepared frames."""
        ...


@dataclass
class Shown:
    """A frame's `values`. Its last window is kept, so that later questions see it within its attempt."""

    prepared: Any
    window: Sequence[Any] = ()
    readings: dict[str, Reading] = field(default_factory=dict)
    """Of that window, by instruction."""

    def read(self, model: RewardModel, instruction: str) -> Reading:
        """Return the model's word. A frame that was in no attempt is shown alone."""
        if instruction not in self.readings:
            self.readings[instruction] = model.read(
                instruction, self.window or model.past().window(self.prepared)
            )
        return self.readings[instruction]


class WindowEvidence(Source):
    """Reads the first camera. Its past grows only when the picture changes, so a frozen one reads the same.

    A ladder's rungs hold the model's usual progress at their completion, and so give it the task's scale.
    """

    period = 0.3

    def __init__(self, judge: Judge, model: RewardModel, instruction: str, profile: Profile) -> None:
        self._judge, self._model, self._instruction, self._profile = judge, model, instruction, profile
        self._lacks = MissingLandmarks(profile.landmarks, profile.patches) if profile.landmarks else None
        self.knows_pace = bool(profile.ladders)
        self.restart()

    def restart(self) -> None:
        self._past = self._model.past()
        self._newest: tuple[Any, Thumbnail] | None = None
        """The last frame that showed a change. It joins the past when the next one does."""
        self._lowest, self._highest, self._reset = 1.0, 0.0, False

    def encode(self, images: Sequence[Image]) -> list[Encoded]:
        return self._judge.encode(images[:1])

    def encode_batch(self, moments: Sequence[Sequence[Image]]) -> list[list[Encoded]]:
        return [[frame] for frame in self._judge.encode([views[0] for views in moments])]

    def read(self, frames: Sequence[Encoded], near: float | None) -> list[Evidence]:
        if self._lacks:
            self._lacks.forget()
        if not self._problem(frames[0]):
            self.remember(frames[0])
        return self.skim(frames, near)

    def skim(self, frames: Sequence[Encoded], near: float | None) -> list[Evidence]:
        if problem := self._problem(live := frames[0]):
            return [Evidence(problem=problem)]
        reading = self.reading(live)
        completion = reading.progress
        for ladder in self._profile.ladders:
            completion = float(
                np.interp(completion, [one.values for one in ladder.frames], ladder.completions)
            )
        self._lowest, self._highest = min(self._lowest, completion), max(self._highest, completion)
        self._reset = self._highest - self._lowest > UNDER_WAY and completion - self._lowest < BACK
        evidence = Evidence(around(completion, SPREAD), log_odds(reading.success))
        return [self._lacks.added(evidence, 0, live, completion) if self._lacks else evidence]

    def remember(self, frame: Features) -> None:
        """Take note of a frame, if it shows a change. After a reset, the last attempt is forgotten."""
        assert frame.picture is not None
        small = thumbnail(frame.picture)
        if self._newest:
            prepared, before = self._newest
            if not has_moved(before, small):
                return
            if self._reset:
                self.restart()
            self._past.add(prepared)
        self._newest = frame.values.prepared, small

    def reading(self, live: Features) -> Reading:
        """Return the model's own word on a frame."""
        shown: Shown = live.values
        shown.window, shown.readings = self._past.window(shown.prepared), {}
        return shown.read(self._model, self._instruction)

    def _problem(self, frame: Features) -> str:
        if frame.blank:
            return "the picture is blank: is the lens covered?"
        return STRANGE if self._profile.scenes and not self._profile.knows(frame) else ""


def log_odds(chance: float) -> float:
    """Return a finite number even for a chance of 0 or 1."""
    return float(np.log(max(chance, 1e-30) / max(1 - chance, 1e-7)))
