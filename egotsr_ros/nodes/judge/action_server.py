"""Serves the three actions, which share a type: follows one goal at a time to its end."""

from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future

from egotsr_ros.action import MonitorTask
from egotsr_ros.core import EgotsrError, State, Task
from egotsr_ros.nodes import qos
from egotsr_ros.nodes.codes import ErrorCode
from egotsr_ros.nodes.judge.goals import GoalChecker, GoalLimits
from egotsr_ros.nodes.judge.ledger import Ledger
from egotsr_ros.nodes.judge.plans import PlanClient
from egotsr_ros.nodes.judge.task_queue import TaskQueue, refused, with_plan
from egotsr_ros.nodes.judge.watchdog import Assignment, Snapshot, Watchdog
from egotsr_ros.workflows.cycles import Aim

KEEP_RESULTS_SECONDS = 900
"""Humble counts these from a goal's acceptance, and later releases from its end."""
LIMITS = (ErrorCode.TIMEOUT, ErrorCode.STALLED, ErrorCode.REGRESSED)
"""The endings that are the robot's doing."""


@dataclass(frozen=True)
class _Goal:
    handle: Any
    checker: GoalChecker
    ending: Future


class MonitorTaskServer:
    """Accepts every goal at once. One that cannot be followed aborts, and replaces nothing."""

    def __init__(
        self, node: Node, queue: TaskQueue, watchdog: Watchdog, plans: PlanClient, ledger: Ledger
    ) -> None:
        self._ledger = ledger
        self._node = node
        self._queue = queue
        self._watchdog = watchdog
        self._plans = plans
        self._goal: _Goal | None = None
        self.servers = [
            ActionServer(
                node,
                MonitorTask,
                aim.value,
                self._executing(aim),
                callback_group=ReentrantCallbackGroup(),
                cancel_callback=lambda _: CancelResponse.ACCEPT,
                result_timeout=KEEP_RESULTS_SECONDS,
                **qos.ACTION_CALLS,
            )
            for aim in Aim
        ]

    @property
    def busy(self) -> bool:
        """Whether a goal is being followed."""
        return self._goal is not None

    def feed_back(self, message: Any) -> None:
        """Send the goal's client a `Progress` message."""
        if self._goal:
            self._goal.handle.publish_feedback(MonitorTask.Feedback(progress=message))

    def advance(self) -> None:
        """End the goal if its time has come."""
        if self._goal is None:
            return
        snapshot = self._watchdog.snapshot(self._queue.current)
        self._ledger.advance()  # After the snapshot, so that its estimate has been counted.
        self._goal.checker.unsure_timeout = self._watchdog.settings.unsure_timeout
        self._goal.checker.override(self._watchdog.settings.overrides)
        if self._goal.handle.is_cancel_requested:
            self.end(ErrorCode.NONE, "cancelled", snapshot)
            self._queue.monitor(Assignment())
        elif ending := self._goal.checker.update(self._watchdog.now(), snapshot.estimate, snapshot.fault):
            self.end(*ending, snapshot)

    def end(self, code: ErrorCode, text: str, snapshot: Snapshot | None = None) -> None:
        """End the goal, if there is one."""
        goal, self._goal = self._goal, None
        if goal:
            snapshot = snapshot or self._watchdog.snapshot(self._queue.current)
            self._ledger.advance()
            cycles, now = self._ledger.cycles, self._ledger.now()
            if goal.handle.is_cancel_requested:
                cycles.goal_cancelled(now)
            elif code:
                cycles.goal_aborted(now, f"its goal ended with {code.name}: {text}", code in LIMITS)
            else:
                cycles.goal_succeeded(now, snapshot.estimate.state is State.DONE)
            goal.ending.set_result((code, text, snapshot))

    def _executing(self, aim: Aim) -> Any:
        async def execute(handle: Any) -> Any:  # Humble does not await a partial.
            return await self._execute(aim, handle)

        return execute

    async def _execute(self, aim: Aim, handle: Any) -> Any:
        asked = handle.request
        try:
            assignment = self._queue.accept(asked.task)
        except EgotsrError as error:
            return self._refuse(handle, ErrorCode.UNKNOWN_TASK, error)
        assert assignment.attempt
        task, reference = assignment.attempt.task, assignment.attempt.reference
        planned = self._plans.can_plan(task)
        try:
            if asked.until_subtask and reference and reference.is_picture:
                raise EgotsrError("until_subtask and a goal image both say where to stop: give one of them")
            limits = GoalLimits(
                asked.until_subtask, asked.timeout, asked.stall_timeout, asked.abort_on_regression
            )
            limits.require_fit(aim)
            if not planned:
                limits.require_within(len(task.subtasks))
        except EgotsrError as error:
            return self._refuse(handle, ErrorCode.INVALID_GOAL, error)
        self.end(ErrorCode.REPLACED, f"replaced by the goal {assignment.task_id}")
        self._queue.monitor(assignment)
        self._ledger.advance()
        goal = self._ledger.cycles.begin_goal(aim, limits.until_subtask, self._ledger.now())
        config = self._queue.catalog.config(task.instruction)
        recorded = reference is not None and not reference.is_picture
        untested = not recorded and self._queue.catalog.is_untested(task.instruction)
        unsure_timeout = self._watchdog.settings.unsure_timeout
        checker = GoalChecker(limits, config, unsure_timeout, self._watchdog.now(), untested, goal)
        self._goal = _Goal(handle, checker, Future(executor=self._node.executor))
        if planned:
            self._plans.request(task, partial(self._on_plan, assignment, limits))
        return self._conclude(handle, *await self._goal.ending)

    def _on_plan(self, assignment: Assignment, limits: GoalLimits, task: Task) -> None:
        """The goal did not wait for its subtasks. It starts afresh with them, as a task on the topic does."""
        if self._queue.current is not assignment:
            return
        if task.subtasks:
            self._queue.monitor(with_plan(assignment, task))
            if self._goal:
                self._goal.checker.forget_curve()
        try:
            limits.require_within(len(task.subtasks))
        except EgotsrError as error:
            self.end(ErrorCode.INVALID_GOAL, str(error))

    def _refuse(self, handle: Any, code: ErrorCode, error: EgotsrError) -> Any:
        return self._conclude(
            handle, code, str(error), self._watchdog.snapshot(refused(handle.request.task, error))
        )

    def _conclude(self, handle: Any, code: ErrorCode, text: str, snapshot: Snapshot) -> Any:
        """Call this last in the execute callback. Humble may expire an ended goal at any later turn."""
        finish = handle.abort if code else handle.succeed
        if handle.is_cancel_requested:
            code, text, finish = ErrorCode.NONE, "cancelled", handle.canceled
        result = MonitorTask.Result(error_code=int(code), error_msg=text, progress=snapshot.message())
        # Where these take a result, as in rclpy 7.1.9, they may send a blank one without it.
        finish(*[result] if signature(finish).parameters else [])
        outcome = f"{code.name}: {text}" if code else text or "succeeded"
        self._node.get_logger().info(f"goal {snapshot.assignment.task_id}: {outcome}")
        return result
