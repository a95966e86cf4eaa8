"""The judges that run a local vision-language model."""

from collections.abc import Callable, Sequence

import torch

from egotsr_ros.core import Answers, Image, Task, Verdict
from egotsr_ros.core.task import task_key
from egotsr_ros.models.connector import Connector
from egotsr_ros.models.language import Asked, Language
from egotsr_ros.models.vision import Look, Tower

FRAMES_PER_PASS = 4


class VlmJudge:
    """A `Judge` made of a way to see frames and a language model to ask."""

    def __init__(self, see: Callable[[Sequence[Image]], list[Look]], language: Language) -> None:
        self._see = see
        self.language = language

    def encode(self, images: Sequence[Image]) -> list[Look]:
        """Pass each image through the vision tower."""
        starts = range(0, len(images), FRAMES_PER_PASS)
        return [look for start in starts for look in self._see(images[start : start + FRAMES_PER_PASS])]

    def ask(
        self, task: Task, pairs: Sequence[tuple[Look, Look]] = (), finished: Sequence[Look] = ()
    ) -> Answers:
        """Put every question in one batch, each pair in both orders."""
        style, (prompt, lesson) = self.language.style, self._brief(task)
        questions: list[Asked] = []
        for first, second in pairs:
            shown = first.under(lesson), second.under(lesson)
            questions += [(style.pair, shown), (style.pair, shown[::-1])]
        count = len(questions)
        questions += [(style.finished, (look.under(lesson),)) for look in finished]
        odds = self.language.ask(prompt, questions)
        return Answers(
            tuple(Verdict(odds[index], -odds[index + 1]) for index in range(0, count, 2)),
            tuple(odds[count:]),
            tuple(look.strangeness for look in finished if look.strangeness is not None),
        )

    def _brief(self, task: Task) -> tuple[Task, int]:
        """Return the task to put in the prompt, and which of a look's tokens go with it."""
        return task, 0


class TaughtJudge(VlmJudge):
    """Sees through a connector. A task that it was not taught is seen as the first that it was."""

    def __init__(self, tower: Tower, connector: Connector, language: Language, tasks: Sequence[Task]) -> None:
        super().__init__(self._look, language)
        self.tower = tower
        self.connector = connector
        self.tasks = tasks

    @torch.no_grad()
    def _look(self, images: Sequence[Image]) -> list[Look]:
        sight = self.tower(images)
        return self.connector.looks(self.connector.codes(sight), sight.cells)

    def _brief(self, task: Task) -> tuple[Task, int]:
        keys = [task_key(known.instruction) for known in self.tasks]
        return task, keys.index(task_key(task.instruction)) if task_key(task.instruction) in keys else 0


class BorrowedJudge(TaughtJudge):
    """Lends a taught language model to a connector for another task.

    The model learnt to compare tokens under its own tasks' prompts, so it is asked under the first of them.
    """

    def _brief(self, task: Task) -> tuple[Task, int]:
        return self.tasks[0], 0
