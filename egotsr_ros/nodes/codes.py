"""Why a goal or a check gave no good answer."""

from enum import IntEnum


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
