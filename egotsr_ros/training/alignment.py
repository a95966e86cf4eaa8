"""Makes completion mean the same in every demonstration, and finds those that contradict the rest."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from egotsr_ros.evaluation.curves import spearman
from egotsr_ros.models.connector import STAGES, sharpen
from egotsr_ros.training.demonstrations import Demonstration
from egotsr_ros.training.ridge import Ridge

CENTRES = torch.linspace(0, 1, STAGES)
GRID_WEIGHT, PENALTY = 0.3, 0.3
CONTRADICTS_BELOW = -0.2
MIN_WITNESSES = 4
ROUNDS = 2


def stage_targets(completion: Tensor) -> Tensor:
    """Spread each completion over the stages around it."""
    return torch.softmax(-0.5 * ((completion[:, None] - CENTRES) * (STAGES - 1)) ** 2, dim=1)


def read_completion(scores: Tensor) -> Tensor:
    """Return the mean stage of each row of scores."""
    return sharpen(scores)[:, :STAGES] @ CENTRES


def contradicting(successes: Sequence[Demonstration]) -> list[Demonstration]:
    """Return the episodes that run backwards by the others' account, as a recorded reset does.

    The worst go first and the rest are tried again, since a reset also makes good episodes look wrong.
    """
    kept = list(successes)
    found: list[Demonstration] = []
    while True:
        guesses = _held_out(kept, Ridge([demo.features for demo in kept], GRID_WEIGHT, PENALTY))
        counts = Counter(demo.lesson for demo in kept)
        scores = [spearman(guess, demo.completion) for guess, demo in zip(guesses, kept, strict=True)]
        worst = []
        for index in sorted(range(len(kept)), key=scores.__getitem__):
            if scores[index] < CONTRADICTS_BELOW and counts[kept[index].lesson] > MIN_WITNESSES:
                counts[kept[index].lesson] -= 1
                worst.append(index)
        if not worst:
            return found
        found += [kept.pop(index) for index in sorted(worst[: 1 + len(worst) // 4], reverse=True)]


def align(successes: Sequence[Demonstration]) -> list[Demonstration]:
    """Warp each episode's completion toward what the others call its frames; order is kept.

    Annotated episodes keep theirs, which their subtasks define.
    """
    ridge = Ridge([demo.features for demo in successes], GRID_WEIGHT, PENALTY)
    aligned = list(successes)
    counts = Counter(demo.lesson for demo in successes)
    for _ in range(ROUNDS):
        for index, guess in enumerate(_held_out(aligned, ridge)):
            demo = successes[index]
            if not demo.record.subtasks and counts[demo.lesson] >= MIN_WITNESSES:
                aligned[index] = replace(demo, completion=_warp(demo.completion, guess))
    return aligned


def _held_out(demos: Sequence[Demonstration], ridge: Ridge) -> tuple[Tensor, ...]:
    scores = ridge.held_out(stage_targets(torch.cat([demo.completion for demo in demos])))
    return torch.split(read_completion(scores), [len(demo.frames) for demo in demos])


def _warp(by_time: Tensor, guess: Tensor) -> Tensor:
    """Blend the clock with the guesses made monotone. The ends stay at 0 and 1."""
    rising = guess.sort().values
    start, end = rising[by_time <= by_time.min()].max(), rising[by_time >= by_time.max()].min()
    if end - start < 0.5:
        return by_time
    return 0.3 * by_time + 0.7 * ((rising - start) / (end - start)).clamp(0, 1)
