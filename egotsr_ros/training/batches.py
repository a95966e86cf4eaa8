"""Draws the questions of a training step, with their answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from egotsr_ros.core import Task
from egotsr_ros.tracking.ladder import SPREAD
from egotsr_ros.training.demonstrations import Demonstration

PAIRS_WITHIN, PAIRS_ACROSS, FINISHED = 6, 10, 8
NEAR_TIE = 0.02
LADDER_SPAN = 0.2
DOUBTFUL = 0.6


@dataclass(frozen=True)
class Batch:
    """Questions under one prompt."""

    task: Task
    pairs: Tensor
    """Pairs x 2 x code. Each pair is there in both orders."""
    singles: Tensor
    """The codes for the finished question."""
    answers: Tensor
    """The chance that img1 is closer to completion, for each pair; then that each single is finished."""


class Questions:
    """All that can be asked about one task."""

    def __init__(
        self, task: Task, lesson: int, demos: Sequence[Demonstration], codes: Sequence[Tensor]
    ) -> None:
        """Each of `codes` is an episode's frames x tasks x code."""
        self._task = task
        self._codes = torch.cat(list(codes))[:, lesson]
        self._completion = torch.cat([demo.completion for demo in demos]).numpy()
        sizes = [len(demo.frames) for demo in demos]
        own = np.repeat([demo.lesson == lesson for demo in demos], sizes)
        failed = np.repeat([demo.failed for demo in demos], sizes)
        ended = torch.cat([demo.finished for demo in demos]).numpy()
        self._frames = np.flatnonzero(own & ~failed)
        self._finished = np.flatnonzero(own & ended)
        early = own & ~failed & torch.cat([demo.unfinished for demo in demos]).numpy()
        kinds = (early, early & (self._completion > 0.7), own & failed, ~own & ended)
        self._unfinished = [np.flatnonzero(kind) for kind in kinds if kind.any()]
        self._within: dict[str, list[tuple[int, int]]] = {"short": [], "long": []}
        for demo, start in zip(demos, np.cumsum([0, *sizes]).tolist(), strict=False):
            for pair in demo.pairs:
                if demo.lesson == lesson and pair.label == "img1":
                    self._within[pair.kind].append((start + pair.img1, start + pair.img2))

    def draw(self, long: bool, rng: np.random.Generator) -> Batch:
        """Return short pairs under the short prompt, or pairs of any length under the long one."""
        pool = self._within["long" if long else "short"]
        pairs = [pool[index] for index in rng.integers(len(pool), size=PAIRS_WITHIN)] if pool else []
        chances = [1.0] * len(pairs)
        for first in rng.choice(self._frames, PAIRS_ACROSS):
            gaps = self._completion[first] - self._completion[self._frames]
            span = 1.0 if long and rng.random() < 0.3 else LADDER_SPAN
            partners = np.flatnonzero((np.abs(gaps) >= NEAR_TIE) & (np.abs(gaps) <= span))
            second = rng.choice(partners) if len(partners) else rng.integers(len(gaps))
            pairs.append((first, self._frames[second]))
            chances.append(1 / (1 + np.exp(-gaps[second] / SPREAD)))
        yes = rng.choice(self._finished, FINISHED // 4).tolist()
        kinds = rng.integers(len(self._unfinished), size=FINISHED - len(yes) - 1)
        no = [rng.choice(self._unfinished[kind]) for kind in kinds]
        singles = self._codes[torch.tensor(yes + no + yes[:1])]
        # An ending in all but the code's own evidence for it, or the model would go by the stage alone.
        singles[-1, -1] = rng.uniform(0, DOUBTFUL)
        order = torch.tensor(pairs)
        answers = [*chances, *(1 - chance for chance in chances), *[1.0] * len(yes), *[0.0] * (len(no) + 1)]
        return Batch(
            self._task if long else Task(self._task.instruction),
            self._codes[torch.cat([order, order.flip(1)])],
            singles,
            torch.tensor(answers, dtype=torch.float32),
        )
