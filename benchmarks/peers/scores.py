"""Scores the head by its own DONE, and a peer by the best rule that hindsight finds for each set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..failures.trials import Truth
from .episodes import Reading

HOLDS = (1, 2, 4)
"""For how many frames in a row a peer's score may be asked to pass its threshold."""
SUCCESSES = ("good", "retried")
RECORDED = (*SUCCESSES, "failed")


@dataclass(frozen=True)
class Answer:
    """What a method made of one run."""

    kind: str
    truth: Sequence[float | None]
    completion: Sequence[float] | None
    peaks: Sequence[float]
    """For each of a peer's rules, the highest threshold at which it calls the run finished."""
    done: bool | None = None
    """The head's own word."""


def answer(truth: Truth, reading: Reading) -> Answer:
    peaks = [sliding_window_view(score, hold).min(1).max() for score in reading.finished for hold in HOLDS]
    peaks += [score[-1] for score in reading.succeeded]
    completion = None if reading.completion is None else reading.completion.astype(float).round(4).tolist()
    return Answer(truth.kind, truth.completion, completion, list(map(float, peaks)))


def outcome_errors(answers: Sequence[Answer], kinds: Sequence[str]) -> tuple[int, int]:
    """Return how many of one set's runs of these kinds are called wrongly, and how many there are."""
    chosen = [one for one in answers if one.kind in kinds]
    good = np.array([one.kind in SUCCESSES for one in chosen])
    if chosen[0].done is not None:
        return int(np.sum(good != [one.done for one in chosen])), len(chosen)
    peaks = np.transpose([one.peaks for one in chosen])
    called = peaks[:, None] >= peaks[..., None]  # Rules x thresholds x runs.
    return int(min((called != good).sum(2).min(), good.sum())), len(chosen)


def completion_error(answers: Sequence[Answer]) -> str | None:
    """Return the mean over the frames that have a truth."""
    errors = [
        abs(said - true)
        for one in answers
        if one.completion
        for said, true in zip(one.completion, one.truth, strict=True)
        if true is not None
    ]
    return f"{np.mean(errors):.3f}" if errors else None


def row(sets: Sequence[Sequence[Answer]]) -> dict[str, Any]:
    """Pool a method's answers on these sets."""

    def wrong(*kinds: str) -> str:
        return "{} of {}".format(*np.sum([outcome_errors(own, kinds) for own in sets], axis=0))

    every = [one for own in sets for one in own]
    return {
        "outcome errors": wrong(*RECORDED),
        "with cut runs": wrong(*RECORDED, "cut short"),
        "completion error": completion_error([one for one in every if one.kind in RECORDED]),
        "with made runs": completion_error(every),
    }
