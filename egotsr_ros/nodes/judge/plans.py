"""Asks the planner node for the subtasks of goals and checks that have none."""

import math
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from rclpy.node import Node

from egotsr_ros import core
from egotsr_ros.msg import Skeleton, Task
from egotsr_ros.nodes import qos

PLAN_SECONDS = 120.0
"""The longest that a plan may take, since the planner may have to load its model first."""


@dataclass(frozen=True, eq=False)
class _Caller:
    key: str
    task: core.Task
    deadline: float
    then: Callable[[core.Task], None]


class PlanClient:
    """A planner node subscribes to the requests only if it has a model."""

    def __init__(self, node: Node) -> None:
        self._requests = node.create_publisher(Task, "plan_requests", qos.EVENTS)
        self._unanswered: dict[str, tuple[str, float]] = {}
        """By instruction: the request's key, and when it is given up."""
        self._callers: list[_Caller] = []
        node.create_subscription(Skeleton, "plans", self._on_plan, qos.REPLIES)

    def can_plan(self, task: core.Task) -> bool:
        """Return whether the task lacks subtasks, and a planner is there to write some."""
        return not task.subtasks and self._requests.get_subscription_count() > 0

    def request(
        self, task: core.Task, then: Callable[[core.Task], None], seconds: float = PLAN_SECONDS
    ) -> None:
        """Call `then` with the planned task, or with the task as it is if no plan comes in `seconds`.

        Callers with one instruction share one request, so that a slow planner gets no backlog.
        """
        if task.instruction not in self._unanswered:
            key = uuid.uuid4().hex
            self._unanswered[task.instruction] = key, time.monotonic() + PLAN_SECONDS
            self._requests.publish(Task(task_id=key, instruction=task.instruction))
        key, _ = self._unanswered[task.instruction]
        self._callers.append(_Caller(key, task, time.monotonic() + seconds, then))

    def advance(self, leaving: bool = False) -> None:
        """Give up on the plans that are overdue, or on all when the planner or this node is `leaving`."""
        now = math.inf if leaving or not self._requests.get_subscription_count() else time.monotonic()
        self._unanswered = {text: entry for text, entry in self._unanswered.items() if entry[1] > now}
        for caller in [caller for caller in self._callers if caller.deadline <= now]:
            self._callers.remove(caller)
            caller.then(caller.task)

    def _on_plan(self, plan: Skeleton) -> None:
        self._unanswered = {
            text: entry for text, entry in self._unanswered.items() if entry[0] != plan.task_id
        }
        for caller in [caller for caller in self._callers if caller.key == plan.task_id]:
            self._callers.remove(caller)
            task = caller.task
            with suppress(core.EgotsrError):  # A plan past the limits is no plan.
                task = core.Task(task.instruction, tuple(plan.subtasks))
            caller.then(task)
