"""Runs the live tracker over recorded episodes."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from egotsr_ros.core import EgotsrError, Episode, SourceError, Task
from egotsr_ros.core.output import require_free
from egotsr_ros.core.task import list_tasks
from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.models.card import Card, read_card
from egotsr_ros.workflows.monitor import Monitor
from egotsr_ros.workflows.report import Run, write_replay

__all__ = ["replay"]

DEFAULT_RATE = 3.0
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
) -> dict[str, Any]:
    """Judge `rate` frames a second of each episode, write the report to `out`, and return its metrics."""
    if not 0 < rate < math.inf:
        raise EgotsrError(f"--rate must be a positive number, not {rate}")
    source, out, selection = Path(source), Path(out), selection or Selection()
    require_free(out)
    card = read_card(Path(judge).expanduser())
    episodes = _open(source, selection, card.camera)
    tasks = [_task(episode, card, selection.task, tuple(subtasks)) for episode in episodes]
    monitor = Monitor.load(judge, device)
    runs, skipped = [], []
    for episode, task in zip(episodes, tasks, strict=True):
        tracker = monitor.start(task)
        try:
            total = math.ceil(episode.seconds * rate)
            frames = tqdm(episode.frames(rate), episode.name, total, leave=False, disable=None, unit="frame")
            estimates = [tracker.update(frame) for frame in frames]
            if not estimates:
                raise SourceError(f"{episode.name} has no frames")
            runs.append(Run(episode, task, estimates))
        except SourceError as error:
            skipped.append((episode.name, str(error)))
    if not runs:
        raise SourceError(f"no episode could be read: {skipped[0][1]}")
    for name, reason in skipped:
        log.warning("skipped %s: %s", name, reason)
    return write_replay(out, monitor.name, runs, skipped)


def _open(source: Path, selection: Selection, taught_camera: str) -> list[Episode]:
    """Open the camera that the judge was taught on, unless another is chosen or it is absent."""
    if selection.camera is None:
        try:
            return open_episodes([source], replace(selection, camera=taught_camera))
        except SourceError:
            pass  # Any fault but the camera's name is raised again below.
    return open_episodes([source], selection)


def _task(episode: Episode, card: Card, given: str | None, subtasks: tuple[str, ...]) -> Task:
    """Take `--task`, else the recording's instruction if it was taught, else the only taught task."""
    instruction = given or episode.task
    index = card.find(instruction)
    known = list_tasks(card.tasks)
    if index is None and not given and len(card.tasks) == 1:
        index = 0
        if instruction:
            log.warning("%s is recorded as %r; judging it as %s", episode.name, instruction, known)
    if index is not None:
        return Task(card.tasks[index].instruction, subtasks or card.tasks[index].subtasks)
    if not instruction:
        raise EgotsrError(f"{episode.name} names no task: pass --task with one of {known}")
    log.warning("%s: the judge was taught %s, not %r, so it is UNSURE", episode.name, known, instruction)
    return Task(instruction, subtasks)
