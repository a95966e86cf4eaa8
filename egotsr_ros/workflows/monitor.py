"""A judge and what it can compare frames with: what both `replay` and the judge node run."""

import logging
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from egotsr_ros.core import EgotsrError, Episode, Frame, Image, Outcome, SourceError, State, Task
from egotsr_ros.core.task import list_tasks
from egotsr_ros.data.images import read_image
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.models.loading import Loaded, load_judge
from egotsr_ros.models.runtime import Runtime
from egotsr_ros.tracking import KeyframeTracker, LadderTracker, Tracker, UnsureTracker
from egotsr_ros.tracking.goal import GoalTracker
from egotsr_ros.tracking.scouting import ScoutedTracker

if TYPE_CHECKING:
    from egotsr_ros.workflows.reference import Followed

__all__ = ["Monitor"]

log = logging.getLogger(__name__)

MAX_REFERENCES = 5
MAX_REFERENCE_MINUTES = 10
NEAREST_GOAL = 0.15
LAST_STRETCH = 0.5
"""In subtasks."""


class Monitor:
    """Hands out one tracker for each attempt at a task. Make one with `load`."""

    def __init__(self, name: str, loaded: Loaded) -> None:
        self.name = name
        self._card, self._judge, self._ladders = loaded.card, loaded.judge, loaded.ladders
        self._scout = loaded.scout
        self._followed = lru_cache(maxsize=8)(self._learn)

    @classmethod
    def load(
        cls,
        judge: str | Path,
        device: str = "auto",
        *,
        precision: str = "auto",
        model: str = "",
        scout: bool = True,
    ) -> "Monitor":
        """Load a checkpoint, a model or an endpoint's `model`. Download what is not cached."""
        return cls(str(judge), load_judge(judge, Runtime(device, precision, model, scout)))

    @property
    def tasks(self) -> tuple[Task, ...]:
        """The tasks that the judge was taught."""
        return self._card.tasks if self._card else ()

    def start(
        self, task: Task, *, reference: str | Path | None = None, goal_image: str | Path | None = None
    ) -> Tracker:
        """Return a fresh tracker. A taught judge with another task and no `reference` says only `UNSURE`.

        `reference` is a recording of the task done well, and `goal_image` a picture of where to stop.
        """
        if reference and goal_image:
            raise EgotsrError("give a reference or a goal image, not both")
        if reference:
            if self._card and self._card.find(task.instruction) is not None:
                log.warning("%r was taught, and is followed far better without a reference", task.instruction)
            path = Path(reference).expanduser().resolve()
            found = self._followed(path, _version(path))
            return LadderTracker(found.judge, task, found.ladder, task.subtasks or found.subtasks)
        goal = read_goal(goal_image) if goal_image else None
        if self._card is None:
            return KeyframeTracker(self._judge, task, goal)
        index = self._card.find(task.instruction)
        if index is not None:
            return self._taught(index, task) if goal is None else self._as_far_as(index, task, goal)
        taught = f"this judge was taught {list_tasks(self.tasks)}"
        if goal is not None:
            raise EgotsrError(
                f"{taught}. One picture cannot teach it another task: give a reference recording"
            )
        return UnsureTracker(f"unknown task: {taught}")

    def _taught(self, index: int, task: Task) -> Tracker:
        judged = LadderTracker(self._judge, self.tasks[index], self._ladders[index], task.subtasks)
        return ScoutedTracker(judged, partial(self._scout.glimpse, index)) if self._scout else judged

    def _as_far_as(self, index: int, task: Task, goal: Image) -> Tracker:
        reader = self._taught(index, task)
        *_, found = (reader.update(Frame(second, goal)) for second in (0, 1))
        if found.state is State.UNSURE:
            raise EgotsrError(f"the goal image cannot be used: {found.status}")
        if found.completion < NEAREST_GOAL:
            raise EgotsrError("the goal image shows the task's start, or another task")
        # Near the end, a goal is taken for the whole task, so that DONE keeps its own evidence.
        furthest = 1 - LAST_STRETCH / max(len(self.tasks[index].subtasks), 3)
        if found.state is State.DONE or found.completion > furthest:
            return self._taught(index, task)
        return GoalTracker(self._taught(index, task), self._ladders[index].calibration, found.completion)

    def _learn(self, path: Path, _: float) -> "Followed":
        episodes = open_reference(path)
        from egotsr_ros.workflows.reference import learn_reference

        try:
            return learn_reference(self._judge, episodes)
        except SourceError as error:
            raise SourceError(f"the reference {path}: {' '.join(str(error).split())}") from error


def open_reference(path: str | Path) -> list[Episode]:
    """Return a reference's successful episodes, or refuse it before any work."""
    episodes = [one for one in open_episodes(Path(path).expanduser()) if one.outcome is Outcome.SUCCESS]
    minutes = sum(episode.seconds for episode in episodes) / 60
    if not 1 <= len(episodes) <= MAX_REFERENCES or minutes > MAX_REFERENCE_MINUTES:
        raise SourceError(
            f"a reference holds 1 to {MAX_REFERENCES} successes and at most {MAX_REFERENCE_MINUTES} minutes, "
            f"and {path} has {len(episodes)} and {minutes:.0f}: `egotsr teach` learns from more"
        )
    return episodes


def read_goal(path: str | Path) -> Image:
    """Read a goal image."""
    return read_image(path, "goal image")


def _version(path: Path) -> float:
    """Return a number that changes when a recording is replaced."""
    return max((one.stat().st_mtime for one in (path, *path.rglob("*")) if one.exists()), default=0.0)
