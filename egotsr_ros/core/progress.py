"""How far a task has come."""

from dataclasses import dataclass
from enum import IntEnum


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
