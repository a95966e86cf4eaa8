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
    judged: bool = True
    """False when only the scout saw this frame, and the state is that of the last verdict."""
