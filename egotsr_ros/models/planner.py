"""The planner that needs no model: it recalls the skeletons that a checkpoint was taught."""

from egotsr_ros.core import Image, Task
from egotsr_ros.models.card import find_card


class TaughtPlanner:
    """A `Planner` over one checkpoint. An untaught judge has nothing to recall."""

    def __init__(self, judge: str) -> None:
        self._card = find_card(judge)

    @property
    def tasks(self) -> tuple[Task, ...]:
        """The taught tasks."""
        return self._card.tasks if self._card else ()

    def plan(self, instruction: str, image: Image | None = None) -> tuple[str, ...]:
        """Return the taught subtasks, or none when the instruction is unknown or had none."""
        index = self._card.find(instruction) if self._card else None
        return () if index is None else self.tasks[index].subtasks
