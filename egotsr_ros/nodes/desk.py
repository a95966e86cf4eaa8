"""Holds the one task being monitored, and turns callers' tasks into assignments."""

import uuid
from typing import Any

from egotsr_ros.core import EgotsrError, Task
from egotsr_ros.nodes.attempt import Attempt
from egotsr_ros.nodes.readings import Assignment
from egotsr_ros.nodes.repertoire import Repertoire
from egotsr_ros.nodes.worker import Worker


class Desk:
    """Keeps the worker on the monitored task, and on any that are being checked beside it."""

    def __init__(self, repertoire: Repertoire, worker: Worker) -> None:
        self._repertoire = repertoire
        self._worker = worker
        self.current = Assignment()
        self.asides: list[Assignment] = []

    def accept(self, task: Any) -> Assignment:
        """Return an assignment for a `Task` message, or say why this judge cannot follow it."""
        asked = Task(task.instruction.strip(), tuple(task.subtasks))
        reference = self._repertoire.reference(asked.instruction, task.reference)
        if not reference and (complaint := self._repertoire.untaught(asked.instruction)):
            raise EgotsrError(complaint)
        attempt = Attempt(self._repertoire.complete(asked), reference)
        return Assignment(_task_id(task), asked.instruction, attempt)

    def from_skeleton(self, skeleton: Any) -> Assignment:
        """Return the assignment that a planner's message asks for."""
        if not skeleton.instruction:
            return Assignment()
        try:
            task = Task(skeleton.instruction, tuple(skeleton.subtasks))
        except EgotsrError as error:
            return Assignment(skeleton.task_id, skeleton.instruction, refusal=str(error))
        attempt = Attempt(task, self._repertoire.reference(task.instruction))
        return Assignment(skeleton.task_id, skeleton.instruction, attempt)

    def monitor(self, assignment: Assignment) -> None:
        """Make this the monitored task."""
        self.current = assignment
        self._brief()

    def add_aside(self, assignment: Assignment) -> None:
        """Judge frames for this task too."""
        self.asides.append(assignment)
        self._brief()

    def remove_aside(self, assignment: Assignment) -> None:
        """Undo `add_aside`."""
        self.asides.remove(assignment)
        self._brief()

    def _brief(self) -> None:
        self._worker.follow([one.attempt for one in (self.current, *self.asides) if one.attempt])


def refused(task: Any, error: EgotsrError) -> Assignment:
    """Return a `Task` message that cannot be followed, with the reason."""
    return Assignment(_task_id(task), task.instruction, refusal=str(error))


def _task_id(task: Any) -> str:
    return str(task.task_id or uuid.uuid4().hex[:12])
