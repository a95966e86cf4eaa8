"""Serves `check_task`: one answer about the scene as it is, which leaves the monitored task alone."""

from dataclasses import dataclass, replace
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future

from egotsr_ros.core import EgotsrError, State
from egotsr_ros.nodes.codes import ErrorCode
from egotsr_ros.nodes.desk import Desk, refused
from egotsr_ros.nodes.readings import Assignment, Lookout, Reading
from egotsr_ros.srv import CheckTask
from egotsr_ros.tracking.states import DONE_FROM, HOLD_SECONDS

MAX_CHECKS = 4
"""Each one waiting costs a pass of the judge for every frame."""


@dataclass(frozen=True)
class _Check:
    assignment: Assignment
    answer: Future


class CheckTaskServer:
    """Judges frames that arrive after the call: one, or as many as `DONE` needs if the task may be done."""

    def __init__(self, node: Node, desk: Desk, lookout: Lookout) -> None:
        self._node = node
        self._desk = desk
        self._lookout = lookout
        self._checks: list[_Check] = []
        node.create_service(CheckTask, "check_task", self._answer, callback_group=ReentrantCallbackGroup())

    @property
    def busy(self) -> bool:
        """Whether a call is waiting for its answer."""
        return bool(self._checks)

    def advance(self, leaving: bool = False) -> None:
        """Answer the calls that can be answered, or all of them when the node is `leaving`."""
        for check in list(self._checks):
            reading = self._lookout.read(check.assignment)
            if leaving or self._settled(reading):
                self._checks.remove(check)
                self._desk.remove_aside(check.assignment)
                check.answer.set_result(reading)

    async def _answer(self, request: Any, response: Any) -> Any:
        try:
            reading = await self._check(self._desk.accept(request.task))
        except EgotsrError as error:
            reading = self._lookout.read(refused(request.task, error))
        response.error_code = int(reading.fault)
        response.error_msg = reading.estimate.status if reading.fault else ""
        response.progress = reading.message()
        return response

    async def _check(self, assignment: Assignment) -> Reading:
        reading = self._lookout.read(assignment)
        if self._settled(reading):
            return reading
        if len(self._checks) >= MAX_CHECKS:
            return replace(
                reading, estimate=replace(reading.estimate, status=f"{MAX_CHECKS} checks are waiting")
            )
        check = _Check(assignment, Future(executor=self._node.executor))
        self._checks.append(check)
        self._desk.add_aside(assignment)
        answer: Reading = await check.answer
        return answer

    def _settled(self, reading: Reading) -> bool:
        if reading.fault:
            return reading.fault is not ErrorCode.NOT_READY or not self._lookout.ready
        estimate = reading.estimate
        decided = estimate.completion < DONE_FROM or estimate.time >= HOLD_SECONDS
        return estimate.state is State.DONE or (decided and estimate.judged)
