"""Chooses the task and the cameras by which a recorded episode is followed."""

import logging
from collections.abc import Sequence
from pathlib import Path

from egotsr_ros.core import EgotsrError, Episode, Task
from egotsr_ros.core.task import list_tasks, task_key
from egotsr_ros.data.sources.extra_cameras import through
from egotsr_ros.judges.card import Card

UNCALIBRATED = (
    "the scale is coarse and DONE is untested, until you run `egotsr calibrate` or give --reference"
)
log = logging.getLogger(__name__)


def choose_cameras(
    episode: Episode, named: Sequence[str] | None, taught: Sequence[str], first: str
) -> list[Episode]:
    """Return the episode through each camera. The calibrated one, `first`, leads if it is among them."""
    if named is None:
        named = [name for name in taught if name in episode.cameras and name != episode.camera]
    views = [episode, *(through(episode, named) if episode.seconds else [])]
    return sorted(views, key=lambda view: view.camera != first)


def any_task(episode: Episode, reference: str | Path | None, subtasks: tuple[str, ...]) -> Task:
    """Return the task for a judge that knows none, or that follows a reference."""
    if not (episode.task or reference):
        raise EgotsrError(f"{episode.name} names no task: say what the robot does with --task")
    return Task(episode.task or "do as in the reference", subtasks)


def choose_task(episode: Episode, card: Card, given: str | None, subtasks: tuple[str, ...]) -> Task:
    """Take `--task`, else the recording's instruction if the judge can follow it, else its only task."""
    instruction, known = given or episode.task, list_tasks(card.tasks)
    entry = card.find(instruction)
    if not (entry or given or (instruction and card.takes_any_task)) and len(card.tasks) == 1:
        entry = card.entries[0]
        if instruction:
            log.warning("%s is recorded as %r; judging it as %s", episode.name, instruction, known)
    if entry:
        reworded = card.find(instruction) and task_key(instruction) != task_key(entry.task.instruction)
        return Task(instruction if reworded else entry.task.instruction, subtasks or entry.subtasks)
    if not instruction:
        raise EgotsrError(f"{episode.name} names no task: pass --task with one of {known}")
    outcome = UNCALIBRATED if card.takes_any_task else "it is UNSURE"
    log.warning("Warning: %s: the judge knows %s, not %r, so %s", episode.name, known, instruction, outcome)
    return Task(instruction, subtasks)
