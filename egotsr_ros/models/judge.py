"""The judge that runs a local vision-language model."""

from collections.abc import Callable, Sequence

from egotsr_ros.core import Answers, Image, Task, Verdict
from egotsr_ros.models.language import Asked, Language
from egotsr_ros.models.vision import Look

FRAMES_PER_PASS = 4


class VlmJudge:
    """A `Judge` made of a way to see frames and a language model to ask."""

    def __init__(self, see: Callable[[Sequence[Image]], list[Look]], language: Language) -> None:
        self._see = see
        self._language = language

    def encode(self, images: Sequence[Image]) -> list[Look]:
        """Pass each image through the vision tower."""
        starts = range(0, len(images), FRAMES_PER_PASS)
        return [look for start in starts for look in self._see(images[start : start + FRAMES_PER_PASS])]

    def ask(
        self, task: Task, pairs: Sequence[tuple[Look, Look]] = (), finished: Sequence[Look] = ()
    ) -> Answers:
        """Put every question in one batch, each pair in both orders."""
        style = self._language.style
        questions: list[Asked] = []
        for first, second in pairs:
            questions += [
                (style.pair, (first.tokens, second.tokens)),
                (style.pair, (second.tokens, first.tokens)),
            ]
        count = len(questions)
        odds = self._language.ask(task, questions + [(style.finished, (look.tokens,)) for look in finished])
        return Answers(
            tuple(Verdict(odds[index], -odds[index + 1]) for index in range(0, count, 2)),
            tuple(odds[count:]),
            tuple(look.strangeness for look in finished if look.strangeness is not None),
        )
