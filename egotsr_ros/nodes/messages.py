"""Converts between the judge's findings and its messages."""

from typing import Any

from rclpy.time import Time

from egotsr_ros import core
from egotsr_ros.msg import Attempt, Progress
from egotsr_ros.workflows.cycles import Record
from egotsr_ros.workflows.live.ledger import attempt_fields
from egotsr_ros.workflows.live.watchdog import Snapshot


def seconds(stamp: Any) -> float:
    """Return a header's stamp in seconds."""
    return float(stamp.sec + stamp.nanosec / 1e9)


def progress_message(snapshot: Snapshot) -> Progress:
    """Return a snapshot as `progress` carries it."""
    message = Progress(**snapshot.fields())
    if snapshot.result:
        message.header = snapshot.result.arrival.message.header
    return message


def attempt_message(record: Record) -> Attempt:
    """Return a record as `attempts` carries it."""
    start, end = (Time(nanoseconds=round(at * 1e9)).to_msg() for at in (record.start, record.end))
    return Attempt(start=start, end=end, **attempt_fields(record))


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
