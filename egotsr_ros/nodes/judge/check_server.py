"""Serves `check_task`: one answer about the scene as it is, which leaves the monitored task alone."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future

from egotsr_ros.core import EgotsrError, Task
from egotsr_ros.nodes import qos
from egotsr_ros.nodes.judge.plans import PlanClient
from egotsr_ros.nodes.messages import progress_message
from egotsr_ros.srv import CheckTask
from egotsr_ros.workflows.live.codes import ErrorCode
from egotsr_ros.workflows.live.task_queue import TaskQueue, refused, with_plan
from egotsr_ros.workflows.live.watchdog import Assignment, Snapshot, Watchdog

MAX_CHECKS = 4
"""Each one waiting costs a pass of the judge for every frame."""


@dataclass(eq=False)
class _Check:
    assignment: Assignment
    answer: Future
    started: bool = False
    """False while it waits for the planner."""


class CheckTaskServer:
    """Judges frames that arrive after the call: one, or as many as `DONE` needs if the task may be done."""

    def __init__(self, node: Node, queue: TaskQueue, watchdog: Watchdog, plans: PlanClient) -> None:
        """A check without subtasks waits for the planner's, for up to `max_age`."""
        self._plans = plans
        self._node = node
        self._queue = queue
        self._watchdog = watchdog
        self._checks: list[_Check] = []
        group = ReentrantCallbackGroup()
        node.create_service(
            CheckTask, "check_task", self._answer, qos_profile=qos.CALLS, callback_group=group
        )

    @property
    def busy(self) -> bool:
        """Whether a call is waiting for its answer."""
        return bool(self._checks)

    def advance(self, leaving: bool = False) -> None:
        """Answer the calls that can be answered, or all of them when the node is `leaving`."""
        for check in [check for check in self._checks if check.started]:
            snapshot = self._watchdog.snapshot(check.assignment)
            if leaving or self._settled(snapshot):
                self._checks.remove(check)
                self._queue.remove_check(check.assignment)
                check.answer.set_result(snapshot)

    async def _answer(self, request: Any, response: Any) -> Any:
        try:
            snapshot = await self._check(self._queue.accept(request.task))
        except EgotsrError as error:
            snapshot = self._watchdog.snapshot(refused(request.task, error))
        response.error_code = int(snapshot.fault)
        response.error_msg = snapshot.estimate.status if snapshot.fault else ""
        response.progress = progress_message(snapshot)
        return response

    async def _check(self, assignment: Assignment) -> Snapshot:
        assert assignment.attempt
        snapshot = self._watchdog.snapshot(assignment)
        if self._settled(snapshot):
            return snapshot
        if len(self._checks) >= MAX_CHECKS:
            return replace(
                snapshot,
                estimate=replace(
                    snapshot.estimate, status=f"{MAX_CHECKS} checks are waiting: ask again later"
                ),
            )
        check = _Check(assignment, Future(executor=self._node.executor))
        self._checks.append(check)
        if self._plans.can_plan(assignment.attempt.task):
            self._plans.request(
                assignment.attempt.task, partial(self._start, check), self._watchdog.settings.max_age
            )
        else:
            self._start(check, assignment.attempt.task)
        answer: Snapshot = await check.answer
        return answer

    def _start(self, check: _Check, task: Task) -> None:
        check.assignment, check.started = with_plan(check.assignment, task), True
        self._queue.add_check(check.assignment)

    def _settled(self, snapshot: Snapshot) -> bool:
        attempt = snapshot.assignment.attempt
        if snapshot.fault is ErrorCode.NOT_READY and attempt:
            return not self._watchdog.expects_estimate(attempt)
        return snapshot.fault not in (ErrorCode.NONE, ErrorCode.UNSURE) or not snapshot.estimate.confirming
