"""py_trees behaviours over the client. They need `pip install py_trees`, and not py_trees_ros."""

from collections.abc import Callable
from typing import Any

from py_trees.behaviour import Behaviour
from py_trees.common import Status

from egotsr_ros.nodes.client import Answer, Call, Client

__all__ = ["CheckTask", "MonitorAttempt", "MonitorTask", "WaitForReset"]


class _Asking(Behaviour):
    """`RUNNING` until the judge answers, then `SUCCESS` if it saw what was asked for."""

    def __init__(self, name: str, ask: Callable[[], Call]) -> None:
        super().__init__(name)
        self.answer: Answer | None = None
        """Of the last run, for a recovery branch to read."""
        self._ask = ask
        self._call: Call

    def initialise(self) -> None:
        self.answer, self._call = None, self._ask()

    def update(self) -> Status:
        self.answer, progress = self._call.answer, self._call.progress
        self.feedback_message = (
            f"{progress.completion:.0%} {progress.subtask}".strip() if progress.valid else progress.status
        )
        if self.answer is None:
            return Status.RUNNING
        if self.answer.error:
            self.feedback_message = f"{self.answer.error.name}: {self.answer.message}"
        return Status.SUCCESS if self.answer else Status.FAILURE

    def terminate(self, new_status: Status) -> None:
        if self.status is Status.RUNNING:
            self._call.cancel()


class MonitorTask(_Asking):
    """Follows a task to its end, and cancels its goal when interrupted. `options` go to `Client.monitor`."""

    def __init__(self, name: str, client: Client, instruction: str, **options: Any) -> None:
        super().__init__(name, lambda: client.monitor(instruction, **options))


class MonitorAttempt(MonitorTask):
    """A `MonitorTask` that succeeds only on work that is done after it starts."""

    def __init__(self, name: str, client: Client, instruction: str, **options: Any) -> None:
        super().__init__(name, client, instruction, fresh=True, **options)


class WaitForReset(_Asking):
    """Succeeds once the scene shows the task's start. `options` go to `Client.wait_for_reset`."""

    def __init__(self, name: str, client: Client, instruction: str, **options: Any) -> None:
        super().__init__(name, lambda: client.wait_for_reset(instruction, **options))


class CheckTask(_Asking):
    """Succeeds if the scene shows the task finished now. `options` go to `Client.check`."""

    def __init__(self, name: str, client: Client, instruction: str, **options: Any) -> None:
        super().__init__(name, lambda: client.check(instruction, **options))
