"""Runs the live tracker over recorded episodes."""

import logging
import math
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from tqdm import tqdm

from egotsr_ros.core import EgotsrError, Episode, Outcome, SourceError, State, Task
from egotsr_ros.core.output import require_free
from egotsr_ros.core.task import list_tasks, task_key
from egotsr_ros.data.signatures import is_among, signature, warn_of_learnt
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.catalog import open_preferring
from egotsr_ros.data.sources.extra_cameras import fused, through
from egotsr_ros.evaluation.worth_adding import worth_adding
from egotsr_ros.models.card import Card, find_card
from egotsr_ros.workflows.monitor import Monitor, read_goal
from egotsr_ros.workflows.reference import open_reference
from egotsr_ros.workflows.report import Run, write_replay

__all__ = ["replay"]

DEFAULT_RATE = 3.0
UNCALIBRATED = "the scale is coarse, DONE is not calibrated, and a strange scene goes unnoticed"
log = logging.getLogger(__name__)


def replay(
    source: str | Path,
    judge: str | Path,
    out: str | Path,
    *,
    selection: Selection | None = None,
    rate: float = DEFAULT_RATE,
    subtasks: Sequence[str] = (),
    device: str = "auto",
    reference: str | Path | None = None,
    goal_image: str | Path | None = None,
    extra_cameras: Sequence[str] | None = None,
    precision: str = "auto",
    model: str = "",
    scout: bool = True,
) -> dict[str, Any]:
    """Judge `rate` frames a second of each episode, write the report to `out`, and return its metrics.

    Without `extra_cameras`, those that the judge was taught on are used, unless `selection` names a camera.
    """
    if not 0 < rate < math.inf:
        raise EgotsrError(f"--rate must be a positive number, not {rate}")
    source, out, selection = Path(source), Path(out), selection or Selection()
    require_free(out)
    card = find_card(judge)
    episodes = open_preferring([source], selection, card.camera)
    taught = card.extra_cameras if selection.camera is None else ()
    cameras = [_cameras(episode, extra_cameras, taught, card.camera) for episode in episodes]
    tasks = [
        _task(episode, card, selection.task, tuple(subtasks))
        if card.tasks and not reference
        else _any_task(episode, reference, tuple(subtasks))
        for episode in episodes
    ]
    if reference:
        open_reference(reference)
    if goal_image:
        read_goal(goal_image)
    monitor = Monitor.load(judge, device, precision=precision, model=model, scout=scout)
    runs, skipped, learnt = [], [], []
    for (episode, *views), task in zip(cameras, tasks, strict=True):
        tracker = monitor.start(task, reference=reference, goal_image=goal_image)
        try:
            total = math.ceil(episode.seconds * rate)
            frames = tqdm(
                fused(episode, views, rate), episode.name, total, leave=False, disable=None, unit="frame"
            )
            stream = iter(frames)
            if (first := next(stream, None)) is None:
                raise SourceError(f"{episode.name} has no frames")
            if is_among(signature(episode.seconds, first.image), monitor.loaded.learnt):
                learnt.append(episode.name)
            estimates = list(tracker.run(chain([first], stream)))
            if all(one.state is State.UNSURE for one in estimates):
                log.warning("%s is UNSURE throughout: %s", episode.name, estimates[-1].status)
            runs.append(Run(episode, task, estimates, rate))
        except SourceError as error:
            skipped.append((episode.name, str(error)))
    if not runs:
        raise SourceError(f"no episode could be read: {skipped[0][1]}")
    for name, reason in skipped:
        log.warning("skipped %s: %s", name, reason)
    warn_of_learnt(learnt, judge, "expect it to do worse on new episodes")
    teachable = card.kind == "head" and not (reference or goal_image)
    known = [run for run in runs if teachable and card.find(run.task.instruction)]
    new = {run.episode.name: run.estimates for run in known if run.episode.name not in learnt}
    failures = {run.episode.name for run in known if run.episode.outcome is Outcome.FAILURE}
    return write_replay(out, monitor.name, runs, skipped, worth_adding(new, failures))


def _cameras(
    episode: Episode, named: Sequence[str] | None, taught: Sequence[str], first: str
) -> list[Episode]:
    """Return the episode through each camera. The calibrated one, `first`, leads if it is among them."""
    if named is None:
        named = [name for name in taught if name in episode.cameras and name != episode.camera]
    views = [episode, *(through(episode, named) if episode.seconds else [])]
    return sorted(views, key=lambda view: view.camera != first)


def _any_task(episode: Episode, reference: str | Path | None, subtasks: tuple[str, ...]) -> Task:
    if not (episode.task or reference):
        raise EgotsrError(f"{episode.name} names no task: say what the robot does with --task")
    return Task(episode.task or "do as in the reference", subtasks)


def _task(episode: Episode, card: Card, given: str | None, subtasks: tuple[str, ...]) -> Task:
    """Take `--task`, else the recording's instruction if the judge can follow it, else its only task."""
    instruction, known = given or episode.task, list_tasks(card.tasks)
    entry = card.find(instruction)
    if not (entry or given or (instruction and card.takes_any_task)) and len(card.tasks) == 1:
        entry = card.entries[0]
        if instruction:
            log.warning("%s is recorded as %r; judging it as %s", episode.name, instruction, known)
    if entry:
        reworded = card.find(instruction) and task_key(instruction) != task_key(entry.task.instruction)
        return Task(instruction if reworded else entry.task.instruction, subtasks or entry.task.subtasks)
    if not instruction:
        raise EgotsrError(f"{episode.name} names no task: pass --task with one of {known}")
    outcome = UNCALIBRATED if card.takes_any_task else "it is UNSURE"
    log.warning("Warning: %s: the judge knows %s, not %r, so %s", episode.name, known, instruction, outcome)
    return Task(instruction, subtasks)
