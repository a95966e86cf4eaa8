"""Asks the planner node for the subtasks of goals and checks that have none."""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from rclpy.node import Node

from egotsr_ros import core
from egotsr_ros.msg import Skeleton, Task
from egotsr_ros.nodes import qos


@dataclass(frozen=True)
class _Request:
    task: core.Task
    deadline: float
    then: Callable[[core.Task], None]


class PlanClient:
    """A planner node subscribes to the requests only if it has a model."""

    def __init__(self, node: Node) -> None:
        self._requests = node.create_publisher(Task, "plan_requests", qos.EVENTS)
        self._waiting: dict[str, _Request] = {}
        node.create_subscription(Skeleton, "plans", self._on_plan, qos.REPLIES)

    def can_plan(self, task: core.Task) -> bool:
        """Return whether the task lacks subtasks, and a planner is there to write some."""
        return not task.subtasks and self._requests.get_subscription_count() > 0

    def request(self, task: core.Task, seconds: float, then: Callable[[core.Task], None]) -> None:
        """Call `then` with the planned task, or with the task as it is if no plan comes in `seconds`."""
        key = uuid.uuid4().hex
        self._waiting[key] = _Request(task, time.monotonic() + seconds, then)
        self._requests.publish(Task(task_id=key, instruction=task.instruction))

    def advance(self, leaving: bool = False) -> None:
        """Give up on the plans that are overdue, or on all when the planner or this node is `leaving`."""
        hopeless = leaving or not self._requests.get_subscription_count()
        for key, request in list(self._waiting.items()):
            if hopeless or time.monotonic() > request.deadline:
                self._waiting.pop(key).then(request.task)

    def _on_plan(self, plan: Skeleton) -> None:
        if request := self._waiting.pop(plan.task_id, None):
            task = request.task
            with suppress(core.EgotsrError):  # A plan past the limits is no plan.
                task = core.Task(task.instruction, tuple(plan.subtasks))
            request.then(task)
