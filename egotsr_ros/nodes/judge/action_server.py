"""Serves the three actions, which share a type."""

from functools import partial
from inspect import signature
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future

from egotsr_ros.action import MonitorTask
from egotsr_ros.core import EgotsrError, Task
from egotsr_ros.nodes import qos
from egotsr_ros.nodes.judge.plans import PlanClient
from egotsr_ros.nodes.messages import progress_message
from egotsr_ros.workflows.cycles import Aim
from egotsr_ros.workflows.live.codes import ErrorCode
from egotsr_ros.workflows.live.goals import GoalLimits
from egotsr_ros.workflows.live.pursuit import Caller, Pursuit
from egotsr_ros.workflows.live.task_queue import TaskQueue, refused, with_plan
from egotsr_ros.workflows.live.watchdog import Assignment, Snapshot, Watchdog

KEEP_RESULTS_SECONDS = 900
"""Humble counts these from a goal's acceptance, and later releases from its end."""


class MonitorTaskServer:
    """Accepts every goal at once. One that cannot be followed aborts, and replaces nothing."""

    def __init__(
        self, node: Node, queue: TaskQueue, watchdog: Watchdog, plans: PlanClient, pursuit: Pursuit
    ) -> None:
        self._pursuit = pursuit
        self._node = node
        self._queue = queue
        self._watchdog = watchdog
        self._plans = plans
        self._handle: Any = None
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

    def feed_back(self, message: Any) -> None:
        """Send the goal's client a `Progress` message."""
        if self._pursuit.busy:
            self._handle.publish_feedback(MonitorTask.Feedback(progress=message))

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
        task, ending = assignment.attempt.task, Future(executor=self._node.executor)
        planned = self._plans.can_plan(task)
        caller = Caller(lambda: bool(handle.is_cancel_requested), lambda *told: ending.set_result(told))
        try:
            limits = GoalLimits(
                asked.until_subtask, asked.timeout, asked.stall_timeout, asked.abort_on_regression
            )
            self._pursuit.begin(assignment, aim, limits, caller, planned)
        except EgotsrError as error:
            return self._refuse(handle, ErrorCode.INVALID_GOAL, error)
        self._handle = handle
        if planned:
            self._plans.request(task, partial(self._on_plan, assignment, limits))
        return self._conclude(handle, *await ending)

    def _on_plan(self, assignment: Assignment, limits: GoalLimits, task: Task) -> None:
        """The goal did not wait for its subtasks. It starts afresh with them, as a task on the topic does."""
        if self._queue.current is not assignment:
            return
        if task.subtasks:
            self._queue.monitor(with_plan(assignment, task))
            self._pursuit.forget_curve()
        try:
            limits.require_within(len(task.subtasks))
        except EgotsrError as error:
            self._pursuit.end(ErrorCode.INVALID_GOAL, str(error))

    def _refuse(self, handle: Any, code: ErrorCode, error: EgotsrError) -> Any:
        return self._conclude(
            handle, code, str(error), self._watchdog.snapshot(refused(handle.request.task, error))
        )

    def _conclude(self, handle: Any, code: ErrorCode, text: str, snapshot: Snapshot) -> Any:
        """Call this last in the execute callback. Humble may expire an ended goal at any later turn."""
        finish = handle.abort if code else handle.succeed
        if handle.is_cancel_requested:
            code, text, finish = ErrorCode.NONE, "cancelled", handle.canceled
        result = MonitorTask.Result(error_code=int(code), error_msg=text, progress=progress_message(snapshot))
        # Where these take a result, as in rclpy 7.1.9, they may send a blank one without it.
        finish(*[result] if signature(finish).parameters else [])
        outcome = f"{code.name}: {text}" if code else text or "succeeded"
        self._node.get_logger().info(f"goal {snapshot.assignment.task_id}: {outcome}")
        return result
