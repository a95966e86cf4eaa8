"""The judge node: camera frames and a task in, progress out."""

import array
from collections.abc import Callable
from typing import Any

from rclpy.duration import Duration
from rclpy.publisher import Publisher
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Float32

from egotsr_ros.judges.card import find_card
from egotsr_ros.msg import Attempt, Progress, Skeleton
from egotsr_ros.nodes import qos
from egotsr_ros.nodes.base import BaseNode
from egotsr_ros.nodes.judge.action_server import MonitorTaskServer
from egotsr_ros.nodes.judge.check_server import CheckTaskServer
from egotsr_ros.nodes.judge.diagnostics import Diagnostics
from egotsr_ros.nodes.judge.plans import PlanClient
from egotsr_ros.nodes.judge.watchdog import NodeWatchdog
from egotsr_ros.nodes.messages import attempt_message, progress_message
from egotsr_ros.nodes.settings import DEFAULTS, OVERLAY_TOPIC, TUNABLE
from egotsr_ros.reports.overlay import Overlay
from egotsr_ros.workflows.cycles import Record
from egotsr_ros.workflows.live.attempt import Monitor
from egotsr_ros.workflows.live.catalog import TaskCatalog
from egotsr_ros.workflows.live.codes import ErrorCode
from egotsr_ros.workflows.live.ledger import Ledger
from egotsr_ros.workflows.live.pursuit import Pursuit
from egotsr_ros.workflows.live.task_queue import TaskQueue
from egotsr_ros.workflows.live.watchdog import Snapshot
from egotsr_ros.workflows.live.worker import Worker

CAMERA_SEARCH_PERIOD = 0.5
CLIENTS_PERIOD = 0.1
DIAGNOSTICS_PERIOD = 2.0
FAREWELL_SECONDS = 1.0
"""The longest that it waits for subscribers to get its last message."""


def load_monitor(judge: str, device: str, **options: Any) -> Monitor:
    """Load the real judge. Its imports are slow, so they too happen on the worker."""
    from egotsr_ros.workflows import monitor

    return monitor.Monitor.load(judge, device, **options)


class JudgeNode(BaseNode):
    """Publishes `progress` with each estimate and at a fixed rate, and serves the actions and the service."""

    tunable = TUNABLE

    def __init__(self, load: Callable[..., Monitor] = load_monitor, **options: Any) -> None:
        super().__init__("judge", required="judge", **options)
        settings = self.settings
        card = find_card(settings.judge)
        self._catalog = TaskCatalog(card, settings)
        self.get_logger().info(f"loading {settings.judge}; a model that is not cached is downloaded")
        judged = self.create_guard_condition(self._on_judged)
        self._worker = Worker(lambda: self._load(load), judged.trigger, settings)
        self.cleanup.callback(self._worker.close)
        self._watchdog = NodeWatchdog(self, settings, card, self._worker)
        self._queue = TaskQueue(self._catalog, self._worker)
        self._plans = PlanClient(self)
        self._attempts = self.create_publisher(Attempt, "attempts", qos.REPLIES)
        self._ledger = Ledger(self._queue, self._watchdog, self.get_logger(), self._on_ended)
        self.cleanup.callback(self._ledger.close)
        self._goals = Pursuit(self._queue, self._watchdog, self._ledger)
        self._actions = MonitorTaskServer(self, self._queue, self._watchdog, self._plans, self._goals)
        for server in self._actions.servers:
            self.cleanup.callback(server.destroy)
        self._checks = CheckTaskServer(self, self._queue, self._watchdog, self._plans)
        self._overlay = Overlay()
        self._last = self._snapshot()
        self._drawn: tuple[object, ...] = ()
        self._logged: tuple[object, ...] = ()
        self._announced = ""

        self._progress = self.create_publisher(Progress, "progress", qos.LATEST)
        self._completion = self.create_publisher(Float32, "completion", qos.EVENTS)
        self._remaining = self.create_publisher(Float32, "remaining", qos.EVENTS)
        self._pictures = self.create_publisher(CompressedImage, OVERLAY_TOPIC, qos.camera(True))
        self.create_subscription(Skeleton, "skeleton", self._on_skeleton, qos.LATEST)
        diagnostics = Diagnostics(self, self._watchdog, self._worker, self._ledger.recorder)
        self.repeat(1 / settings.publish_rate, self._publish)
        self.repeat(CAMERA_SEARCH_PERIOD, self._check)
        self.repeat(CLIENTS_PERIOD, self._serve)
        self.repeat(DIAGNOSTICS_PERIOD, lambda: diagnostics.publish(self._snapshot()))

    def retune(self) -> None:
        self._watchdog.retune(self.settings)
        self._worker.retune(self.settings)

    def take_leave(self) -> bool:
        waiting = self._goals.busy or self._checks.busy
        self._watchdog.farewell = str(self._worker.failure or "the judge node was stopped")
        self._goals.end(ErrorCode.JUDGE_FAILED, self._watchdog.farewell)
        self._ledger.stop(self._watchdog.farewell)
        self._progress.publish(progress_message(self._snapshot()))
        self._progress.wait_for_all_acked(Duration(seconds=FAREWELL_SECONDS))
        self._plans.advance(leaving=True)
        self._checks.advance(leaving=True)
        return waiting

    def _load(self, load: Callable[..., Monitor]) -> Monitor:
        """Prepare the launch reference as part of loading, so that a player does not start without it."""
        names = ("precision", "model", "threads", "trust_untested")
        given = {name: getattr(self.settings, name) for name in names}
        options = {name: value for name, value in given.items() if value != DEFAULTS[name]}
        monitor = load(self.settings.judge, self.settings.device, **options)
        self._catalog.prepare(monitor)
        return monitor

    def _snapshot(self) -> Snapshot:
        return self._watchdog.snapshot(self._queue.current)

    def _on_skeleton(self, skeleton: Skeleton) -> None:
        sequel = skeleton.source == Skeleton.GENERATED and skeleton.task_id == self._announced
        self._announced = skeleton.task_id
        if (self._goals.busy and skeleton.standing) or (
            sequel and self._queue.current.task_id != skeleton.task_id
        ):
            return  # A plan that comes late must not bring back a task that a goal has replaced.
        self._goals.end(ErrorCode.REPLACED, "replaced by a message on the task topic")
        if not (sequel or skeleton.standing):
            self._ledger.stop("a message on the task topic ended it")
        assignment = self._queue.from_skeleton(skeleton)
        if assignment.instruction and (
            reason := assignment.refusal or self._catalog.untaught(assignment.instruction)
        ):
            self.get_logger().warning(f"progress will stay UNSURE: {reason}")
        self._queue.monitor(assignment)
        self._publish()

    def _check(self) -> None:
        if self._worker.failure and not self._watchdog.farewell:
            raise self._worker.failure
        self._watchdog.refresh()

    def _on_judged(self) -> None:
        if not self._watchdog.watching:
            self._watchdog.refresh()
        self._publish()

    def _serve(self) -> None:
        self._plans.advance()
        self._ledger.advance()
        self._goals.advance()
        self._checks.advance()

    def _publish(self) -> None:
        snapshot = self._snapshot()
        if snapshot.assignment is not self._last.assignment:
            self._overlay = Overlay()
        self._last, message = snapshot, progress_message(snapshot)
        self._send(self._progress, message)
        if message.valid:
            self._send(self._completion, Float32(data=message.completion))
            if snapshot.estimate.remaining is not None:
                self._send(self._remaining, Float32(data=float(snapshot.estimate.remaining)))
            self._overlay.add(snapshot.estimate)
        self._actions.feed_back(message)
        self._serve()
        self._draw(snapshot, message)
        self._log_change(snapshot)

    def _on_ended(self, record: Record) -> None:
        self._send(self._attempts, attempt_message(record))

    def _send(self, publisher: Publisher, message: Any) -> None:
        """Publish a message, and record it."""
        publisher.publish(message)
        kind = f"{type(message).__module__.partition('.')[0]}/msg/{type(message).__name__}"
        self._ledger.keep(publisher.topic_name, kind, message)

    def _draw(self, snapshot: Snapshot, message: Progress) -> None:
        viewers = self._pictures.get_subscription_count()
        drawn, self._drawn = self._drawn, (viewers, message.task_id, snapshot.estimate)
        if viewers and drawn != self._drawn:
            image = snapshot.result.image if snapshot.result else None
            jpeg = self._overlay.draw(image, message.instruction, snapshot.estimate, message.valid)
            picture = CompressedImage(header=message.header, format="jpeg", data=array.array("B", jpeg))
            self._pictures.publish(picture)

    def _log_change(self, snapshot: Snapshot) -> None:
        estimate = snapshot.estimate
        key = (snapshot.assignment.task_id, estimate.state, snapshot.fault, estimate.subtask_index)
        if key != self._logged:
            self._logged = key
            detail = estimate.status if snapshot.fault else f"{estimate.completion:.0%} {estimate.subtask}"
            self.get_logger().info(f"{estimate.state.name}: {detail}".strip())
