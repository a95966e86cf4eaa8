"""The planner node: turns each instruction into a skeleton."""

import uuid
from typing import Any

from std_msgs.msg import String

from egotsr_ros.core import Planner, Task
from egotsr_ros.core.task import list_tasks, task_key
from egotsr_ros.models.planner import TaughtPlanner
from egotsr_ros.msg import Skeleton
from egotsr_ros.nodes import qos
from egotsr_ros.nodes.base import BaseNode


class PlannerNode(BaseNode):
    """Subscribes to `task` and publishes `skeleton`, with given subtasks or else taught ones."""

    def __init__(self, **options: Any) -> None:
        super().__init__("planner", required="judge", **options)
        taught = TaughtPlanner(self.settings.judge)
        self._planner: Planner = taught
        self._first = self.settings.task or _only_instruction(taught.tasks)
        self._skeletons = self.create_publisher(Skeleton, "skeleton", qos.LATEST)
        tasks = self.create_subscription(String, "task", lambda message: self._plan(message.data), qos.EVENTS)
        if self._first:
            self._plan(self._first, standing=True)
        else:
            known = list_tasks(taught.tasks) or "nothing"
            self.get_logger().info(f"waiting for an instruction on {tasks.topic_name}; taught: {known}")

    def _plan(self, text: str, standing: bool = False) -> None:
        skeleton = Skeleton(instruction=text.strip(), standing=standing)
        skeleton.header.stamp = self.get_clock().now().to_msg()
        if skeleton.instruction:
            skeleton.task_id = uuid.uuid4().hex[:12]
            if self.settings.subtasks and task_key(text) == task_key(self._first):
                skeleton.subtasks, skeleton.source = list(self.settings.subtasks), Skeleton.GIVEN
            else:
                skeleton.subtasks = list(self._planner.plan(skeleton.instruction))
                skeleton.source = Skeleton.TAUGHT
            self.get_logger().info(f"task {skeleton.instruction!r}, subtasks {skeleton.subtasks}")
        else:
            self.get_logger().info("the task is stopped")
        self._skeletons.publish(skeleton)


def _only_instruction(tasks: tuple[Task, ...]) -> str:
    return tasks[0].instruction if len(tasks) == 1 else ""
