"""The judge node: camera frames and a skeleton in, progress out."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from std_msgs.msg import Float32

from egotsr_ros.core import EgotsrError, State, Task
from egotsr_ros.models.card import read_card
from egotsr_ros.msg import Progress, Skeleton
from egotsr_ros.nodes import qos
from egotsr_ros.nodes.base import BaseNode
from egotsr_ros.nodes.camera import CameraFeed
from egotsr_ros.nodes.messages import fill_estimate, seconds
from egotsr_ros.nodes.worker import Arrival, Monitor, Result, Worker

MAX_DELAY = 60.0
"""Seconds. A frame stamped longer ago than this on arrival was stamped by another clock."""
CAMERA_SEARCH_PERIOD = 0.5
WARNING_PERIOD = 10.0


def load_monitor(judge: str, device: str) -> Monitor:
    """Load the real judge. Importing torch takes seconds, so that too happens on the worker."""
    from egotsr_ros.workflows import monitor

    return monitor.Monitor.load(judge, device)


class JudgeNode(BaseNode):
    """Publishes `progress` with each estimate and at a fixed rate, and `completion` while it is valid."""

    def __init__(self, load: Callable[[str, str], Monitor] = load_monitor, **options: Any) -> None:
        super().__init__("judge", required="judge", **options)
        settings = self.settings
        taught_camera = read_card(Path(settings.judge)).camera
        self._camera = CameraFeed(self, settings.image_topic, taught_camera or "", self._on_frame)
        self._skeleton = Skeleton()
        self._refusal = ""
        self._ready_at: float | None = None
        self._last_frame_at: float | None = None
        self._streaming_since = 0.0
        self._silence = "no frames"
        self._logged: tuple[object, ...] = ()

        self._progress = self.create_publisher(Progress, "progress", qos.LATEST)
        self._completion = self.create_publisher(Float32, "completion", qos.EVENTS)
        self.create_subscription(Skeleton, "skeleton", self._on_skeleton, qos.LATEST)
        self.repeat(1 / settings.publish_rate, self._publish)
        self.repeat(CAMERA_SEARCH_PERIOD, self._check)
        self.get_logger().info(f"loading {settings.judge}; the first use downloads its base model")
        judged = self.create_guard_condition(self._publish)
        self._worker = Worker(lambda: load(settings.judge, settings.device), judged.trigger)
        self.cleanup.callback(self._worker.close)

    def _on_skeleton(self, skeleton: Skeleton) -> None:
        self._skeleton, self._refusal = skeleton, ""
        task = None
        if skeleton.instruction:
            try:
                task = Task(skeleton.instruction, tuple(skeleton.subtasks))
            except EgotsrError as error:
                self._refusal = str(error)
        self._worker.follow(task)
        self._publish()

    def _on_frame(self, message: Any) -> None:
        now = time.monotonic()
        if self._camera_is_silent():
            self._streaming_since = now
        self._last_frame_at = now
        stamp = seconds(message.header.stamp)
        # Simulated time arrives in steps, so a frame can be stamped a little ahead of it.
        stamp_is_ours = stamp > 0 and -0.1 <= self._now() - stamp <= MAX_DELAY
        if not stamp_is_ours:
            self.get_logger().info(
                "the camera's stamps are not on this node's clock, so age counts from each frame's arrival",
                once=True,
            )
        self._worker.offer(Arrival(message, stamp, now, stamp_is_ours))

    def _check(self) -> None:
        if self._worker.failure:
            raise self._worker.failure
        # Subscribing only once the judge is ready is what tells a player to begin.
        if not self._worker.ready:
            return
        if self._ready_at is None:
            self._ready_at = time.monotonic()
        self._camera.refresh()
        if self._camera_is_silent() and not self._awaits_first_frame():
            self._silence = self._camera.explain_silence()
            self.get_logger().warning(self._silence, throttle_duration_sec=WARNING_PERIOD)
        else:
            self._silence = f"no frames on {self._camera.topic}" if self._camera.topic else "no frames"

    def _publish(self) -> None:
        skeleton, result = self._skeleton, self._worker.result
        message = Progress(
            task_id=skeleton.task_id, instruction=skeleton.instruction, subtask_count=len(skeleton.subtasks)
        )
        if result:
            message.header = result.arrival.message.header
            message.age = self._age(result.arrival)
            if result.estimate:
                fill_estimate(message, result.estimate)
        if obstacle := self._obstacle(result):
            message.valid, message.confidence = False, 0.0
            message.state, message.status = int(obstacle[0]), obstacle[1]
        self._progress.publish(message)
        if message.valid:
            self._completion.publish(Float32(data=message.completion))
        self._log_change(message)

    def _obstacle(self, result: Result | None) -> tuple[State, str] | None:
        """Return the state and status to publish when there is no estimate that still holds."""
        if not self._skeleton.instruction:
            return State.IDLE, "no task"
        if self._refusal:
            return State.UNSURE, self._refusal
        if self._ready_at is None:
            return State.STARTING, "loading the judge"
        if self._awaits_first_frame():
            return State.STARTING, "waiting for the camera"
        if self._camera_is_silent():
            return State.LOST, self._silence
        if result is None or result.arrival.received < self._streaming_since:
            return State.STARTING, "judging the first frame"
        if result.problem:
            return State.UNSURE, result.problem
        if self._age(result.arrival) > self.settings.max_age:
            return State.UNSURE, (
                f"the last judged frame is older than max_age ({self.settings.max_age:g} s): "
                "the judge is slow, or the camera's frames or clock are behind"
            )
        return None

    def _awaits_first_frame(self) -> bool:
        if self._ready_at is None:
            return True
        return self._last_frame_at is None and time.monotonic() - self._ready_at < self.settings.frame_timeout

    def _camera_is_silent(self) -> bool:
        last = self._last_frame_at
        return last is None or time.monotonic() - last > self.settings.frame_timeout

    def _age(self, arrival: Arrival) -> float:
        if arrival.stamp_is_ours and (age := self._now() - arrival.stamp) >= 0:
            return age
        return time.monotonic() - arrival.received

    def _now(self) -> float:
        return float(self.get_clock().now().nanoseconds / 1e9)

    def _log_change(self, message: Progress) -> None:
        key = (message.task_id, message.state, message.valid, message.subtask_index)
        if key != self._logged:
            self._logged = key
            detail = f"{message.completion:.0%} {message.subtask}" if message.valid else message.status
            self.get_logger().info(f"{State(message.state).name}: {detail}".strip())
