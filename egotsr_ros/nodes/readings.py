"""Says what can be said of an attempt now, so that a stale estimate never passes as fresh."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

from rclpy.node import Node

from egotsr_ros import core
from egotsr_ros.core import State
from egotsr_ros.msg import Progress
from egotsr_ros.nodes.camera import CameraFeed
from egotsr_ros.nodes.codes import ErrorCode
from egotsr_ros.nodes.messages import fill_estimate, seconds
from egotsr_ros.nodes.robots import preferred_cameras
from egotsr_ros.nodes.settings import Settings
from egotsr_ros.nodes.worker import Arrival, Attempt, Result, Worker

MAX_DELAY = 60.0
"""Seconds. A frame stamped longer ago than this on arrival was stamped by another clock."""
WARNING_PERIOD = 10.0


@dataclass(frozen=True, eq=False)
class Assignment:
    """A task under the caller's name for it. Without an attempt it is no task, or was refused."""

    task_id: str = ""
    instruction: str = ""
    attempt: Attempt | None = None
    refusal: str = ""


@dataclass(frozen=True)
class Reading:
    """The state of an assignment at one moment."""

    assignment: Assignment
    estimate: core.Progress
    fault: ErrorCode
    """`NONE` when the estimate is valid."""
    result: Result | None = None
    age: float = 0.0

    def message(self) -> Progress:
        """Return it as `progress` carries it."""
        assignment = self.assignment
        message = Progress(task_id=assignment.task_id, instruction=assignment.instruction, age=self.age)
        if assignment.attempt:
            message.subtask_count = len(assignment.attempt.task.subtasks)
        if self.result:
            message.header = self.result.arrival.message.header
        fill_estimate(message, self.estimate)
        message.valid = self.fault is ErrorCode.NONE
        return message


class Lookout:
    """Passes the camera's frames to the worker, and knows whether both are keeping up."""

    def __init__(self, node: Node, settings: Settings, taught_camera: str, worker: Worker) -> None:
        self._node = node
        self._settings = settings
        self._worker = worker
        preferred = preferred_cameras(taught_camera, settings.robot)
        self.camera = CameraFeed(node, settings.image_topic, preferred, self._on_frame)
        self.frames = 0
        self._ready_at: float | None = None
        self._last_frame_at: float | None = None
        self._streaming_since = 0.0
        self._silence = "no frames"

    @property
    def ready(self) -> bool:
        """Whether the judge has loaded."""
        return self._ready_at is not None

    def refresh(self) -> None:
        """Look for the camera. Subscribing only once the judge is ready is what tells a player to begin."""
        if not self._worker.ready:
            return
        if self._ready_at is None:
            self._ready_at = time.monotonic()
        self.camera.refresh()
        if self._is_silent() and not self._awaits_first_frame():
            self._silence = self.camera.explain_silence()
            self._node.get_logger().warning(self._silence, throttle_duration_sec=WARNING_PERIOD)
        else:
            self._silence = f"no frames on {self.camera.topic}" if self.camera.topic else "no frames"

    def read(self, assignment: Assignment) -> Reading:
        """Return the last estimate if it still holds, and otherwise what is in the way."""
        result = assignment.attempt.result if assignment.attempt else None
        age = self._age(result.arrival) if result else 0.0
        estimate = result.estimate if result and _is_number(result.estimate) else None
        estimate = estimate or core.Progress(0.0, 0.0, 0.0, State.UNSURE)
        fault = ErrorCode.UNSURE if estimate.state is State.UNSURE else ErrorCode.NONE
        if obstacle := self._obstacle(assignment, result, age):
            fault, state, status = obstacle
            estimate = replace(estimate, confidence=0.0, state=state, status=status)
        return Reading(assignment, estimate, fault, result, age)

    def now(self) -> float:
        """Return the node's time in seconds, which is simulated under `use_sim_time`."""
        return float(self._node.get_clock().now().nanoseconds / 1e9)

    def _obstacle(
        self, assignment: Assignment, result: Result | None, age: float
    ) -> tuple[ErrorCode, State, str] | None:
        max_age = self._settings.max_age
        if assignment.refusal:
            return ErrorCode.UNKNOWN_TASK, State.UNSURE, assignment.refusal
        if assignment.attempt is None:
            return ErrorCode.UNKNOWN_TASK, State.IDLE, "no task"
        if self._ready_at is None:
            return ErrorCode.NOT_READY, State.STARTING, "loading the judge"
        if self._awaits_first_frame():
            return ErrorCode.NOT_READY, State.STARTING, "waiting for the camera"
        if self._is_silent():
            return ErrorCode.CAMERA_LOST, State.LOST, self._silence
        if result is None or result.arrival.received < self._streaming_since:
            if time.monotonic() - max(assignment.attempt.started, self._streaming_since) > max_age:
                return ErrorCode.JUDGE_FAILED, State.UNSURE, f"no answer within max_age ({max_age:g} s)"
            return ErrorCode.NOT_READY, State.STARTING, "judging the first frame"
        if result.problem:
            fault = ErrorCode.UNSURE if result.image is None else ErrorCode.JUDGE_FAILED
            return fault, State.UNSURE, result.problem
        if not _is_number(result.estimate):
            return ErrorCode.JUDGE_FAILED, State.UNSURE, "the judge's answer is not a number"
        if age > max_age:
            cause = "the judge is slow, or the camera's frames or clock are behind"
            status = f"the last judged frame is older than max_age ({max_age:g} s): {cause}"
            return ErrorCode.JUDGE_FAILED, State.UNSURE, status
        return None

    def _on_frame(self, message: Any) -> None:
        now = time.monotonic()
        if self._is_silent():
            self._streaming_since = now
        self._last_frame_at = now
        self.frames += 1
        stamp = seconds(message.header.stamp)
        # Simulated time arrives in steps, so a frame can be stamped a little ahead of it.
        stamp_is_ours = stamp > 0 and -0.1 <= self.now() - stamp <= MAX_DELAY
        if not stamp_is_ours:
            self._node.get_logger().info(
                "the camera's stamps are not on this node's clock, so age counts from each frame's arrival",
                once=True,
            )
        self._worker.offer(Arrival(message, stamp, now, stamp_is_ours))

    def _awaits_first_frame(self) -> bool:
        if self._ready_at is None:
            return True
        waited = time.monotonic() - self._ready_at
        return self._last_frame_at is None and waited < self._settings.frame_timeout

    def _is_silent(self) -> bool:
        last = self._last_frame_at
        return last is None or time.monotonic() - last > self._settings.frame_timeout

    def _age(self, arrival: Arrival) -> float:
        if arrival.stamp_is_ours and (age := self.now() - arrival.stamp) >= 0:
            return age
        return time.monotonic() - arrival.received


def _is_number(estimate: core.Progress | None) -> bool:
    return estimate is not None and math.isfinite(estimate.completion + estimate.confidence)
