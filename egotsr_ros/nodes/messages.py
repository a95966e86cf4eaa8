"""Converts between the core's estimates and the Progress message."""

from typing import Any

from egotsr_ros import core
from egotsr_ros.msg import Progress


def seconds(stamp: Any) -> float:
    """Return a header's stamp in seconds."""
    return float(stamp.sec + stamp.nanosec / 1e9)


def fill_estimate(message: Progress, estimate: core.Progress) -> None:
    """Copy an estimate into a message."""
    message.completion = float(estimate.completion)
    message.confidence = float(estimate.confidence)
    message.state = int(estimate.state)
    message.subtask_index = int(estimate.subtask_index)
    message.subtask = estimate.subtask
    message.status = estimate.status


def read_estimate(message: Progress, start: float) -> core.Progress:
    """Return a message's estimate, timed from the stamp `start`."""
    return core.Progress(
        time=max(0.0, seconds(message.header.stamp) - start),
        completion=message.completion,
        confidence=message.confidence,
        state=core.State(message.state),
        subtask_index=message.subtask_index,
        subtask=message.subtask,
        status=message.status,
    )
