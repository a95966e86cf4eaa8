"""How a goal or a check ended."""

import threading
from dataclasses import dataclass
from enum import IntEnum
from typing import Any


class ErrorCode(IntEnum):
    """The values equal the constants of `MonitorTask` and `CheckTask`."""

    NONE = 0
    TIMEOUT = 1
    STALLED = 2
    REGRESSED = 3
    UNSURE = 4
    CAMERA_LOST = 5
    JUDGE_FAILED = 6
    NOT_READY = 7
    UNKNOWN_TASK = 8
    REPLACED = 9
    INVALID_GOAL = 10


@dataclass(frozen=True)
class Answer:
    """True only when the judge saw the task, or the subtasks asked for, finished, or the scene reset."""

    finished: bool
    error: ErrorCode
    message: str
    progress: Any
    """A `Progress` message, or from `Watch` an `Estimate`. Check its `valid` before using its numbers."""
    cancelled: bool = False
    """Whether the call was given up. It then has no error, and says nothing about the task."""

    def __bool__(self) -> bool:
        return self.finished


class Pending:
    """An answer that is yet to come."""

    def __init__(self) -> None:
        self.answer: Answer | None = None
        self._answered = threading.Event()

    def __bool__(self) -> bool:
        raise TypeError("a Call is neither true nor false: call wait(), and test the answer that it returns")

    def wait(self, timeout: float | None = None) -> Answer:
        """Return the answer. After `timeout` seconds raise `TimeoutError`, and leave the call running."""
        if not self._answered.wait(None if timeout is None else min(timeout, threading.TIMEOUT_MAX)):
            raise TimeoutError(f"no answer in {timeout:g} s")
        assert self.answer is not None
        return self.answer
