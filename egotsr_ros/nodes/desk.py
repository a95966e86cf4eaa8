"""Holds the one task being monitored, and turns callers' tasks into assignments."""

import uuid
from typing import Any

from egotsr_ros.core import EgotsrError, Task
from egotsr_ros.core.task import list_tasks, task_key
from egotsr_ros.models.card import Card
from egotsr_ros.nodes.readings import Assignment
from egotsr_ros.nodes.settings import Settings
from egotsr_ros.nodes.worker import Attempt, Worker


class Desk:
    """Keeps the worker on the monitored task, and on any that are being checked beside it."""

    def __init__(self, card: Card, settings: Settings, worker: Worker) -> None:
        self._card = card
        self._worker = worker
        self._launched = settings.task or card.tasks[0].instruction
        self._launched_subtasks = settings.subtasks
        self.current = Assignment()
        self.asides: list[Assignment] = []

    def accept(self, task: Any) -> Assignment:
        """Return an assignment for a `Task` message, or say why this judge cannot follow it."""
        instruction = task.instruction.strip()
        Task(instruction, tuple(task.subtasks))
        if task.reference:
            raise EgotsrError("this judge takes no reference: it compares with the frames that it was taught")
        index = self._card.find(instruction)
        if index is None:
            raise EgotsrError(self.untaught(instruction))
        launched = self._launched_subtasks if task_key(instruction) == task_key(self._launched) else ()
        subtasks = tuple(task.subtasks) or launched or self._card.tasks[index].subtasks
        return Assignment(_task_id(task), instruction, Attempt(Task(instruction, subtasks)))

    def untaught(self, instruction: str) -> str:
        """Return a complaint that lists the taught tasks, or nothing if this is one of them."""
        if self._card.find(instruction) is not None:
            return ""
        return f"unknown task {instruction!r}: this judge was taught {list_tasks(self._card.tasks)}"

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


def from_skeleton(skeleton: Any) -> Assignment:
    """Return the assignment that a planner's message asks for."""
    if not skeleton.instruction:
        return Assignment()
    try:
        task = Task(skeleton.instruction, tuple(skeleton.subtasks))
    except EgotsrError as error:
        return Assignment(skeleton.task_id, skeleton.instruction, refusal=str(error))
    return Assignment(skeleton.task_id, skeleton.instruction, Attempt(task))


def refused(task: Any, error: EgotsrError) -> Assignment:
    """Return a `Task` message that cannot be followed, with the reason."""
    return Assignment(_task_id(task), task.instruction, refusal=str(error))


def _task_id(task: Any) -> str:
    return str(task.task_id or uuid.uuid4().hex[:12])
