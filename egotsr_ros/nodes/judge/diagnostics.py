"""Publishes the judge node's health on /diagnostics."""

import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from egotsr_ros.nodes import qos
from egotsr_ros.reports.recorder import Recorder
from egotsr_ros.workflows.live.codes import ErrorCode
from egotsr_ros.workflows.live.watchdog import Snapshot, Watchdog
from egotsr_ros.workflows.live.worker import Worker

LEVELS = {
    ErrorCode.NONE: DiagnosticStatus.OK,
    ErrorCode.CAMERA_LOST: DiagnosticStatus.ERROR,
    ErrorCode.JUDGE_FAILED: DiagnosticStatus.ERROR,
}


class Diagnostics:
    """Its level is about the monitor, not the task: a robot that stalls is no fault here."""

    def __init__(self, node: Node, watchdog: Watchdog, worker: Worker, recorder: Recorder | None) -> None:
        self._recorder = recorder
        self._node = node
        self._watchdog = watchdog
        self._worker = worker
        self._last = time.monotonic(), 0, 0
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", qos.EVENTS)

    def publish(self, snapshot: Snapshot) -> None:
        """Publish the rates since the last call."""
        now = time.monotonic(), self._watchdog.frames, self._worker.judged
        seconds, frames, judged = (new - old for new, old in zip(now, self._last, strict=True))
        self._last = now
        settings, monitor = self._watchdog.settings, self._worker.monitor
        cameras = ",".join(self._watchdog.topics)
        values = {
            "camera": cameras,
            "missing_cameras": ",".join(snapshot.missing),
            "camera_hz": f"{frames / seconds:.1f}",
            "estimates_hz": f"{judged / seconds:.1f}",
            "judge_seconds": f"{self._worker.seconds:.3f}",
            "age_seconds": f"{snapshot.age:.3f}",
            "dropped_frames": str(self._worker.skipped),
            "judge": settings.judge,
            "base_model": monitor.loaded.card.base if monitor else "",
            "device": settings.device,
            "engine": monitor.engine if monitor else "",
        }
        level = LEVELS.get(snapshot.fault, DiagnosticStatus.WARN)
        if recorder := self._recorder:
            usage = f"{recorder.used / 1e9:.2f} of {settings.record_limit:g} GB"
            values["recording"] = recorder.problem or f"{usage}, {recorder.dropped} frames dropped"
        if (snapshot.missing or (recorder and recorder.problem)) and not snapshot.fault:
            level = DiagnosticStatus.WARN
        name = f"{self._node.get_namespace().rstrip('/')}/{self._node.get_name()}"
        status = DiagnosticStatus(
            level=level if snapshot.assignment.instruction else DiagnosticStatus.OK,
            name=name,
            message=snapshot.estimate.status or snapshot.estimate.state.name,
            hardware_id=cameras,
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
