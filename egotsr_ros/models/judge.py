"""The judges that run a local vision-language model."""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import torch

from egotsr_ros.core import Answers, Image, Task, Verdict
from egotsr_ros.core.task import task_key
from egotsr_ros.models.connector import Connector
from egotsr_ros.models.devices import memory_advice
from egotsr_ros.models.language import Asked, Language
from egotsr_ros.models.vision import Look, Tower
from egotsr_ros.tracking.keyframes import is_blank

FRAMES_PER_PASS = 4
REMEMBERED = 20_000
Shown = tuple[Look, ...]
"""A question's frames: two to compare, or one that may be finished."""


class VlmJudge:
    """A `Judge` made of a way to see frames and a language model to ask."""

    def __init__(
        self,
        see: Callable[[Sequence[Image]], list[Look]],
        language: Language,
        side: int,
        reasons: bool = False,
    ) -> None:
        """It sees `side` pixels across. One that `reasons` was trained to write before it names a frame."""
        self.side = side
        self._see = see
        self.language = language
        self._reasons = reasons

    @torch.no_grad()
    @memory_advice()
    def encode(self, images: Sequence[Image]) -> list[Look]:
        """Pass each image through the vision tower."""
        starts = range(0, len(images), FRAMES_PER_PASS)
        return [look for start in starts for look in self._see(images[start : start + FRAMES_PER_PASS])]

    @memory_advice()
    def ask(
        self, task: Task, pairs: Sequence[tuple[Look, Look]] = (), finished: Sequence[Look] = ()
    ) -> Answers:
        """Put every question in one batch, each pair in both orders."""
        ordered = [shown for pair in pairs for shown in (pair, pair[::-1])]
        odds = self._odds(*self._brief(task), [*ordered, *((look,) for look in finished)])
        return Answers(
            tuple(Verdict(odds[index], -odds[index + 1]) for index in range(0, len(ordered), 2)),
            tuple(odds[len(ordered) :]),
            tuple(look.strangeness for look in finished if look.strangeness is not None),
        )

    @memory_advice()
    def explain(self, task: Task, first: Look, second: Look) -> str:
        """Return the model's own words on where things are in the two frames."""
        prompt, lesson = self._brief(task)
        return self.language.reason(prompt, [self._asked((first, second), lesson)])[0][0]

    @memory_advice()
    def write_plan(self, instruction: str, image: Image) -> str:
        """Return the model's subtasks for a first frame, unchecked."""
        return self.language.plan(instruction, self.encode([image])[0].under(0))

    def _odds(self, prompt: Task, lesson: int, shown: Sequence[Shown]) -> list[float]:
        questions = [self._asked(looks, lesson) for looks in shown]
        reasoned = sum(len(looks) == 2 for looks in shown) if self._reasons else 0
        first = [odds for _, odds in self.language.reason(prompt, questions[:reasoned])]
        return first + self.language.ask(prompt, questions[reasoned:])

    def _asked(self, looks: Shown, lesson: int) -> Asked:
        style = self.language.style
        return style.pair if len(looks) == 2 else style.finished, [look.under(lesson) for look in looks]

    def _brief(self, task: Task) -> tuple[Task, int]:
        """Return the task to put in the prompt, and which of a look's tokens go with it."""
        return task, 0


class TaughtJudge(VlmJudge):
    """Sees through a connector. A task that it was not taught is seen as the first that it was.

    Its codes are rounded, so the same questions come again and again, and it remembers the answers.
    """

    def __init__(
        self,
        tower: Tower,
        connector: Connector,
        language: Language,
        tasks: Sequence[Task],
        plain: bool = False,
    ) -> None:
        """A `plain` judge neither rounds nor remembers: it is what the quick one is tested against."""
        super().__init__(self._look, language, tower.size[0])
        self.tower = tower
        self.connector = connector
        self.tasks = tasks
        self._plain = plain
        self._answers: OrderedDict[Hashable, float] = OrderedDict()

    def forget(self) -> None:
        """Drop the remembered answers."""
        self._answers.clear()

    def _look(self, images: Sequence[Image]) -> list[Look]:
        sight = self.tower(images)
        looks = self.connector.looks(self.connector.codes(sight), sight.cells, self._plain)
        # A covered lens can look to the tower like a dim scene that was taught.
        return [
            replace(look, strangeness=math.inf) if is_blank(image) else look
            for look, image in zip(looks, images, strict=True)
        ]

    def _odds(self, prompt: Task, lesson: int, shown: Sequence[Shown]) -> list[float]:
        if self._plain:
            return super()._odds(prompt, lesson, shown)
        keys = [(prompt, *(look.key(lesson) for look in looks)) for looks in shown]
        new = {key: looks for key, looks in zip(keys, shown, strict=True) if key not in self._answers}
        self._answers.update(zip(new, super()._odds(prompt, lesson, list(new.values())), strict=True))
        odds = [self._answers[key] for key in keys]
        while len(self._answers) > REMEMBERED:
            self._answers.popitem(last=False)
        return odds

    def _brief(self, task: Task) -> tuple[Task, int]:
        keys = [task_key(known.instruction) for known in self.tasks]
        return task, keys.index(task_key(task.instruction)) if task_key(task.instruction) in keys else 0


class BorrowedJudge(TaughtJudge):
    """Lends a taught language model to a connector for another task.

    The model learnt to compare tokens under its own tasks' prompts, so it is asked under the first of them.
    """

    def _brief(self, task: Task) -> tuple[Task, int]:
        return self.tasks[0], 0
