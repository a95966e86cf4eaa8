"""How far a task has come."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum

from egotsr_ros.core.episode import Image

Place = tuple[float, float]
"""A point in a picture, as shares of its width from the left and of its height from the top."""


class State(IntEnum):
    """The values equal the constants of the `Progress` message."""

    IDLE = 0
    STARTING = 1
    ADVANCING = 2
    STALLED = 3
    REGRESSING = 4
    DONE = 5
    UNSURE = 6
    LOST = 7


def no_ending() -> Image | None:
    """Stand in where no demonstration's picture is at hand."""
    return None


@dataclass(frozen=True)
class Flaw:
    """The place in a frame that speaks against the task being finished."""

    place: Place
    ending: Callable[[], Image | None] = field(default=no_ending, repr=False)
    """Returns a demonstration's last frame to compare it with, if the judge holds one."""


@dataclass(frozen=True)
class Progress:
    """The estimate for one frame."""

    time: float
    completion: float
    confidence: float
    state: State
    subtask_index: int = -1
    subtask: str = ""
    status: str = ""
    finished_subtasks: int = 0
    """How many subtasks have shown finished for a moment. Only `DONE` finishes the last."""
    confirming: bool = False
    """Whether the task may be finished, and the next frames will say."""
    remaining: float | None = None
    """The seconds until the task is finished, where they can be estimated."""
    reading: float | None = None
    """Completion of the whole task on the judge's own scale, which the alarms go by."""
    still: float = 0.0
    """The seconds for which the picture has not changed."""
    flaw: Flaw | None = field(default=None, compare=False)
    """What most keeps the frame from showing the task finished, if the judge can point to it."""
