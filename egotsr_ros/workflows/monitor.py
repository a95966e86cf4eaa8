"""A taught judge with its ladders: what both `replay` and the judge node run."""

from collections.abc import Sequence
from pathlib import Path

from egotsr_ros.core import Judge, Task
from egotsr_ros.core.task import list_tasks
from egotsr_ros.models.card import Card, read_card
from egotsr_ros.tracking import Ladder, LadderTracker, Tracker, UnsureTracker

__all__ = ["Monitor"]


class Monitor:
    """Hands out one tracker for each attempt at a task. Make one with `load`."""

    def __init__(self, name: str, card: Card, judge: Judge, ladders: Sequence[Ladder]) -> None:
        self.name = name
        self._card = card
        self._judge = judge
        self._ladders = ladders

    @classmethod
    def load(cls, judge: str | Path, device: str = "auto") -> "Monitor":
        """Load a checkpoint folder, and download its base model if that is not cached."""
        folder = Path(judge).expanduser()
        card = read_card(folder)
        from egotsr_ros.models.checkpoint import load_checkpoint  # torch, once the folder is known good

        return cls(str(judge), card, *load_checkpoint(folder, device))

    @property
    def tasks(self) -> tuple[Task, ...]:
        """The tasks that the judge was taught."""
        return self._card.tasks

    def start(self, task: Task) -> Tracker:
        """Return a fresh tracker. For a task that was not taught, it only ever says `UNSURE`."""
        index = self._card.find(task.instruction)
        if index is None:
            return UnsureTracker(f"unknown task: this judge was taught {list_tasks(self.tasks)}")
        return LadderTracker(self._judge, self.tasks[index], self._ladders[index], task.subtasks)
