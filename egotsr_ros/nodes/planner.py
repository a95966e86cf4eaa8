"""The planner node: turns each instruction into a skeleton."""

import uuid
from collections.abc import Callable
from typing import Any

from std_msgs.msg import String

from egotsr_ros.core import Planner, Task
from egotsr_ros.core.task import list_tasks, task_key
from egotsr_ros.judges.card import find_card
from egotsr_ros.judges.planner import OFF, UntaughtPlanner, default_planner, load_planner, or_instruction
from egotsr_ros.msg import Skeleton
from egotsr_ros.msg import Task as TaskMessage
from egotsr_ros.nodes import qos
from egotsr_ros.nodes.base import BaseNode
from egotsr_ros.nodes.feeds import Feeds
from egotsr_ros.nodes.plan_writer import Plan, PlanWriter
from egotsr_ros.nodes.settings import Settings

CAMERA_SEARCH_PERIOD = 0.5
COLLECTION_PERIOD = 0.1


def _load(settings: Settings) -> Planner:
    if settings.planner:
        return load_planner(settings.planner, settings.runtime)
    return UntaughtPlanner(settings.judge, settings.runtime)


class PlannerNode(BaseNode):
    """Subscribes to `task` and publishes `skeleton` at once, with given subtasks or else taught ones.

    If there are neither, the model `planner` writes some, and they follow under the same `task_id`. It
    also answers the judge's `plan_requests`, for goals and checks, on `plans`.

    Without `planner`, the default model does so, but only for a judge that reads instructions and only
    for those that it was not taught. Where that model has no plan, the task goes on undisturbed.
    """

    def __init__(self, load: Callable[[Settings], Planner] = _load, **options: Any) -> None:
        super().__init__("planner", required="judge", **options)
        self._card = find_card(self.settings.judge)
        self._first = self.settings.task or _only_instruction(self._card.tasks)
        self._skeletons = self.create_publisher(Skeleton, "skeleton", qos.LATEST)
        self._current = Skeleton()
        self._named = self.settings.planner not in ("", OFF)
        self._default = not self.settings.planner and self._card.takes_any_task and bool(default_planner())
        self._writer = PlanWriter(lambda: load(self.settings), looks=self._named)
        if self._named:
            self.repeat(CAMERA_SEARCH_PERIOD, Feeds(self, self.settings, self._card, self._on_frame).refresh)
        if self._named or self._default:
            self._plans = self.create_publisher(Skeleton, "plans", qos.REPLIES)
            self.create_subscription(TaskMessage, "plan_requests", self._on_request, qos.EVENTS)
            self.repeat(COLLECTION_PERIOD, self._collect)
        tasks = self.create_subscription(String, "task", lambda message: self._plan(message.data), qos.EVENTS)
        if self._first:
            self._plan(self._first, standing=True)
        else:
            known = list_tasks(self._card.tasks) or "nothing"
            self.get_logger().info(f"waiting for an instruction on {tasks.topic_name}; taught: {known}")

    def _plan(self, text: str, standing: bool = False) -> None:
        skeleton = Skeleton(instruction=text.strip(), standing=standing)
        if skeleton.instruction:
            skeleton.task_id = uuid.uuid4().hex[:12]
            if self.settings.subtasks and task_key(text) == task_key(self._first):
                skeleton.subtasks, skeleton.source = list(self.settings.subtasks), Skeleton.GIVEN
            else:
                skeleton.subtasks = list(self._card.subtasks(skeleton.instruction))
                skeleton.source = Skeleton.TAUGHT
        self._writer.drop(self._current.task_id)
        if skeleton.instruction and not skeleton.subtasks and self._writes(skeleton.instruction):
            self._writer.want(skeleton.task_id, skeleton.instruction)
        self._publish(skeleton)

    def _writes(self, instruction: str) -> bool:
        return self._named or (self._default and not self._card.find(instruction))

    def _on_request(self, request: TaskMessage) -> None:
        if self._writes(request.instruction):
            self._writer.want(request.task_id, request.instruction)
        else:
            self._deliver(Plan(request.task_id, request.instruction, ()))

    def _on_frame(self, camera: int, _: str, message: Any) -> None:
        if camera == 0:
            self._writer.offer(message)

    def _collect(self) -> None:
        if plan := self._writer.take():
            self._deliver(plan)

    def _deliver(self, plan: Plan) -> None:
        steps = list(or_instruction(plan.subtasks, plan.instruction) if self._named else plan.subtasks)
        if plan.problem:
            self.get_logger().warning(f"the instruction stands as one subtask: {plan.problem}")
        if plan.key != self._current.task_id:
            reply = Skeleton(task_id=plan.key, instruction=plan.instruction, subtasks=steps)
            reply.source, reply.header.stamp = Skeleton.GENERATED, self.get_clock().now().to_msg()
            self._plans.publish(reply)
        elif steps:
            self._current.subtasks, self._current.source = steps, Skeleton.GENERATED
            self._publish(self._current)

    def _publish(self, skeleton: Skeleton) -> None:
        self._current, skeleton.header.stamp = skeleton, self.get_clock().now().to_msg()
        said = f"task {skeleton.instruction!r}, subtasks {skeleton.subtasks}"
        self.get_logger().info(said if skeleton.instruction else "the task is stopped")
        self._skeletons.publish(skeleton)


def _only_instruction(tasks: tuple[Task, ...]) -> str:
    return tasks[0].instruction if len(tasks) == 1 else ""
