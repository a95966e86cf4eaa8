"""Holds the one task being monitored, and turns callers' tasks into assignments."""

import uuid
from dataclasses import replace
from typing import Any

from egotsr_ros.core import EgotsrError, Task
from egotsr_ros.workflows.live.attempt import Attempt
from egotsr_ros.workflows.live.catalog import TaskCatalog
from egotsr_ros.workflows.live.watchdog import Assignment
from egotsr_ros.workflows.live.worker import Worker


class TaskQueue:
    """Keeps the worker on the monitored task, and on any that are being checked beside it."""

    def __init__(self, catalog: TaskCatalog, worker: Worker) -> None:
        self.catalog = catalog
        self._worker = worker
        self.current = Assignment()
        self.checked: list[Assignment] = []

    def accept(self, task: Any) -> Assignment:
        """Return an assignment for a `Task` message, or say why this judge cannot follow it."""
        asked = Task(task.instruction.strip(), tuple(task.subtasks))
        reference = self.catalog.reference(asked.instruction, task.reference)
        if not reference and (complaint := self.catalog.untaught(asked.instruction)):
            raise EgotsrError(complaint)
        attempt = Attempt(self.catalog.complete(asked), reference)
        return Assignment(_task_id(task), asked.instruction, attempt)

    def from_skeleton(self, skeleton: Any) -> Assignment:
        """Return the assignment that a planner's message asks for."""
        if not skeleton.instruction:
            return Assignment()
        try:
            task = Task(skeleton.instruction, tuple(skeleton.subtasks))
        except EgotsrError as error:
            return Assignment(skeleton.task_id, skeleton.instruction, refusal=str(error))
        attempt = Attempt(task, self.catalog.reference(task.instruction))
        return Assignment(skeleton.task_id, skeleton.instruction, attempt)

    def monitor(self, assignment: Assignment) -> None:
        """Make this the monitored task."""
        self.current = assignment
        self._update_worker()

    def add_check(self, assignment: Assignment) -> None:
        """Judge frames for this task too."""
        self.checked.append(assignment)
        self._update_worker()

    def remove_check(self, assignment: Assignment) -> None:
        """Undo `add_check`."""
        self.checked.remove(assignment)
        self._update_worker()

    def _update_worker(self) -> None:
        self._worker.follow([one.attempt for one in (self.current, *self.checked) if one.attempt])


def with_plan(assignment: Assignment, task: Task) -> Assignment:
    """Return the assignment as a fresh attempt at `task`, which has the planner's subtasks."""
    assert assignment.attempt
    return replace(assignment, attempt=Attempt(task, assignment.attempt.reference))


def refused(task: Any, error: EgotsrError) -> Assignment:
    """Return a `Task` message that cannot be followed, with the reason."""
    return Assignment(_task_id(task), task.instruction, refusal=str(error))


def _task_id(task: Any) -> str:
    return str(task.task_id or uuid.uuid4().hex[:12])
