"""Which instructions a judge node can follow, and with which subtasks and reference. It needs no ROS."""

from egotsr_ros.core import EgotsrError, Task
from egotsr_ros.core.task import list_tasks, task_key
from egotsr_ros.models.card import Card
from egotsr_ros.nodes.references import Reference, find_reference, launch_reference
from egotsr_ros.nodes.settings import Settings


class Repertoire:
    """The launch task is `task`, or else the checkpoint's first. A judge with no card takes any task."""

    def __init__(self, card: Card | None, settings: Settings) -> None:
        self._card = card
        self._settings = settings
        self.launched = settings.task or (card.tasks[0].instruction if card else "")
        self.launched_reference = launch_reference(settings)
        for name in ("subtasks", "reference", "goal_image"):
            if getattr(settings, name) and not self.launched:
                raise EgotsrError(f"{name} needs task:=TEXT, because this judge was taught no task")

    def reference(self, instruction: str, name: str = "") -> Reference | None:
        """Return the reference that a caller named, else the launch task's if this is that task."""
        if name:
            return find_reference(self._settings.references, name)
        return self.launched_reference if self._is_launched(instruction) else None

    def untaught(self, instruction: str) -> str:
        """Return a complaint that lists the taught tasks, or nothing if the instruction can be followed."""
        if self._card is None or self._card.find(instruction) is not None or self.reference(instruction):
            return ""
        return f"unknown task {instruction!r}: this judge was taught {list_tasks(self._card.tasks)}"

    def complete(self, task: Task) -> Task:
        """Give a task that has no subtasks the launch argument's, else the taught ones."""
        launched = self._settings.subtasks if self._is_launched(task.instruction) else ()
        index = self._card.find(task.instruction) if self._card else None
        taught = self._card.tasks[index].subtasks if self._card and index is not None else ()
        return Task(task.instruction, task.subtasks or launched or taught)

    def _is_launched(self, instruction: str) -> bool:
        return task_key(instruction) == task_key(self.launched)
