"""Which instructions a live judge can follow, and with which subtasks and reference."""

from egotsr_ros.core import EgotsrError, Task
from egotsr_ros.core.task import task_key
from egotsr_ros.judges.card import Card
from egotsr_ros.tracking import TrackerConfig
from egotsr_ros.workflows.live.attempt import Monitor
from egotsr_ros.workflows.live.references import Reference, find_reference, launch_reference
from egotsr_ros.workflows.live.settings import JudgeSettings


class TaskCatalog:
    """The launch task is `task`, or else the checkpoint's first. Only a head refuses other tasks."""

    def __init__(self, card: Card, settings: JudgeSettings) -> None:
        self._card = card
        self._settings = settings
        self.launched = settings.task or (card.tasks[0].instruction if card.tasks else "")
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
        if self._card.takes_any_task or self._card.find(instruction) or self.reference(instruction):
            return ""
        return f"unknown task {instruction!r}: {self._card.unknown(instruction)}"

    def is_untested(self, instruction: str) -> bool:
        """Return whether, without a reference, the judge will count nothing of this task as finished."""
        entry = self._card.find(instruction)
        return not (self._settings.trust_untested or (entry and entry.tested))

    def complete(self, task: Task) -> Task:
        """Give a task that has no subtasks the launch argument's, else the taught ones."""
        launched = self._settings.subtasks if self._is_launched(task.instruction) else ()
        return Task(task.instruction, task.subtasks or launched or self._card.subtasks(task.instruction))

    def config(self, instruction: str) -> TrackerConfig:
        """Return the thresholds that were saved for a task, or else the defaults."""
        entry = self._card.find(instruction)
        return entry.config if entry else TrackerConfig()

    def prepare(self, monitor: Monitor) -> None:
        """Have the monitor read the launch task's reference, if it has one."""
        if reference := self.launched_reference:
            try:
                task = self.complete(Task(self.launched))
                monitor.start(task, **reference.keywords)
            except EgotsrError as error:
                raise EgotsrError(f"cannot use {reference}: {error}") from error

    def _is_launched(self, instruction: str) -> bool:
        return task_key(instruction) == task_key(self.launched)
