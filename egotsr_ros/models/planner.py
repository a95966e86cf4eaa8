"""The planner that needs no model: it recalls the skeletons that a checkpoint was taught."""

from pathlib import Path

from egotsr_ros.core import Image, Task
from egotsr_ros.models.card import read_card


class TaughtPlanner:
    """A `Planner` over one checkpoint."""

    def __init__(self, judge: str) -> None:
        self._card = read_card(Path(judge).expanduser())

    @property
    def tasks(self) -> tuple[Task, ...]:
        """The taught tasks."""
        return self._card.tasks

    def plan(self, instruction: str, image: Image | None = None) -> tuple[str, ...]:
        """Return the taught subtasks, or none when the instruction is unknown or had none."""
        index = self._card.find(instruction)
        return () if index is None else self.tasks[index].subtasks
