"""A judge and what it can compare frames with: what both `replay` and the judge node run."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from egotsr_ros.core import EgotsrError, Episode, Frame, Image, Judge, Outcome, SourceError, State, Task
from egotsr_ros.core.task import list_tasks
from egotsr_ros.data.images import decode_image
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.models.card import Card, find_card
from egotsr_ros.tracking import KeyframeTracker, Ladder, LadderTracker, Tracker, UnsureTracker
from egotsr_ros.tracking.goal import GoalTracker

if TYPE_CHECKING:
    from egotsr_ros.workflows.reference import Followed

__all__ = ["Monitor"]

MAX_REFERENCES = 5
MAX_REFERENCE_MINUTES = 10
MAX_PICTURE_BYTES = 100_000_000
NEAREST_GOAL, FURTHEST_GOAL = 0.15, 0.95
"""A goal image before the first is the task's start. One past the second has to be the finished task."""


class Monitor:
    """Hands out one tracker for each attempt at a task. Make one with `load`."""

    def __init__(self, name: str, card: Card | None, judge: Judge, ladders: Sequence[Ladder]) -> None:
        self.name = name
        self._card = card
        self._judge = judge
        self._ladders = ladders
        self._followed = lru_cache(maxsize=8)(self._learn)

    @classmethod
    def load(cls, judge: str | Path, device: str = "auto") -> "Monitor":
        """Load a checkpoint folder, or an untaught model's folder or name. Download what is not cached."""
        folder, card = Path(judge).expanduser(), find_card(judge)
        from egotsr_ros.models.checkpoint import load_checkpoint, load_untaught  # torch, after the card

        if card is None:
            return cls(str(judge), None, load_untaught(str(folder), device), ())
        return cls(str(judge), card, *load_checkpoint(folder, device))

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
        return LadderTracker(self._judge, self.tasks[index], self._ladders[index], task.subtasks)

    def _as_far_as(self, index: int, task: Task, goal: Image) -> Tracker:
        reader = self._taught(index, task)
        *_, found = (reader.update(Frame(second, goal)) for second in (0, 1))
        if found.state is State.UNSURE:
            raise EgotsrError(f"the goal image cannot be used: {found.status}")
        if found.completion < NEAREST_GOAL:
            raise EgotsrError("the goal image shows the task's start")
        if found.state is State.DONE or found.completion > FURTHEST_GOAL:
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
    try:
        with Path(path).expanduser().open("rb") as file:
            return decode_image(file.read(MAX_PICTURE_BYTES))
    except (OSError, SourceError) as error:
        raise SourceError(
            f"cannot read the goal image {path}: {getattr(error, 'strerror', error)}"
        ) from error


def _version(path: Path) -> float:
    """Return a number that changes when a recording is replaced."""
    return max((one.stat().st_mtime for one in (path, *path.rglob("*")) if one.exists()), default=0.0)
