"""One attempt at a task, whichever format recorded it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Image: TypeAlias = NDArray[np.uint8]
"""Height x width x 3, RGB."""
Size: TypeAlias = tuple[int, int]
"""A picture's width and height, in pixels."""


class Outcome(Enum):
    """How an episode ended. One that nobody labelled counts as a success."""

    SUCCESS = "success"
    FAILURE = "failure"


@dataclass(frozen=True)
class Frame:
    """A picture, and its time in seconds from the episode's start."""

    time: float
    image: Image
    others: tuple[Image, ...] = ()
    """What extra cameras show at the same moment, in any order."""
    calibrated: bool = True
    """False when `image` is not from the camera that the judge was calibrated on. Only that gives `DONE`."""


@dataclass(frozen=True)
class Segment:
    """The span of one subtask in seconds from the episode's start; the end is exclusive."""

    text: str
    start: float
    end: float


@dataclass(frozen=True)
class Camera:
    """What one camera recorded of an episode."""

    frames: int
    width: int
    height: int


class FrameReader(Protocol):
    """Decodes one episode's pictures. Readers pickle, so that other processes can run them."""

    def __call__(self, camera: str, rate: float | None) -> Iterator[Frame]:
        """Yield frames in time order: all of them, or at most `rate` a second."""
        ...


class JointReader(Protocol):
    """Reads the robot's own record of an episode."""

    def __call__(self, times: Sequence[float]) -> Mapping[str, NDArray[np.float64]]:
        """Return the position of each gripper and joint, by name, at these times."""
        ...


@dataclass(frozen=True)
class Episode:
    """An episode's description. Pictures are decoded only when `frames` is iterated."""

    name: str
    task: str
    """The instruction, or empty when the recording holds none."""
    seconds: float
    cameras: Mapping[str, Camera]
    camera: str
    """The key of `cameras` that `frames` reads."""
    reader: FrameReader
    subtasks: tuple[Segment, ...] = ()
    outcome: Outcome = Outcome.SUCCESS
    joints: JointReader | None = None
    outcome_known: bool = False
    """Whether an annotation or the recording itself states the outcome."""
    judged: str = ""
    """What a judge made of it earlier: success, failure or unsure. That is never a stated outcome."""
    single: bool = False
    """Whether it is known to be one attempt, so that nothing looks for more in it."""

    @property
    def doubted(self) -> bool:
        """Whether a judge called it no success, and nobody has stated its outcome."""
        return self.judged in ("failure", "unsure") and not self.outcome_known

    def frames(self, rate: float | None = None) -> Iterator[Frame]:
        """Yield the chosen camera's frames in time order: all, or at most `rate` a second."""
        return self.reader(self.camera, rate)
