"""Measures a trained judge on the episodes that were kept from it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile, zip_longest
from statistics import fmean, median
from typing import Any, cast

import numpy as np
from torch import Tensor

from egotsr_ros.core import Frame, Image, Progress, State
from egotsr_ros.evaluation.pairs import judge_pairs, summarise
from egotsr_ros.models.judge import TaughtJudge, VlmJudge
from egotsr_ros.tracking import Calibration, Ladder, LadderTracker
from egotsr_ros.tracking.belief import NEAR
from egotsr_ros.tracking.states import Mark
from egotsr_ros.training.demonstrations import Demonstration

FALSE_YES = 0.02
"""The share of nearly finished, failed and wrongly instructed frames that may pass as finished."""
NEARLY = 0.6
LEAST_PATIENCE = 3.5
SLOWEST = 2.0
"""A robot this many times slower than the demonstrations does not count as stalled."""
LINGER = (0.5, 1.0)
"""A recording stops at the task's end, where a camera would show it for these further seconds."""
KNOTS = 6
UNCALIBRATED = (0.0, 0.5)
DOUBTS = 3
"""This many `UNSURE` frames, a second's worth, count as an alarm."""
PRIOR_FRAMES = 5
"""With few frames near a certainty, confidence stays near that certainty."""


@dataclass(frozen=True)
class Rehearsal:
    """The tracker's estimates for a kept-back episode's frames, and then for its last frame held."""

    demo: Demonstration
    estimates: Sequence[Progress]

    @property
    def done(self) -> bool:
        """Whether `DONE` came at all."""
        return any(estimate.state is State.DONE for estimate in self.estimates)

    @property
    def alarmed(self) -> bool:
        """Whether an alarm came before any `DONE`."""
        states = list(takewhile(lambda state: state is not State.DONE, (e.state for e in self.estimates)))
        return State.STALLED in states or State.REGRESSING in states or states.count(State.UNSURE) >= DOUBTS

    @property
    def errors(self) -> list[float]:
        """How far off each frame's completion was. That is unknown in a failed episode."""
        true = [] if self.demo.failed else self.demo.completion.tolist()
        return [
            abs(estimate.completion - value) for estimate, value in zip(self.estimates, true, strict=False)
        ]


def pace(successes: Sequence[Demonstration]) -> Calibration:
    """Return one task's usual length, and how long it may go without a gain."""
    lengths, pauses = [], []
    for demo in successes:
        mark, record = Mark(), demo.record
        gains = [
            now for now, value in zip(demo.times, demo.completion.tolist(), strict=True) if mark.passed(value)
        ]
        pauses.append(max((later - earlier for earlier, later in pairwise(gains)), default=0.0))
        lengths.append(record.times[record.last] - record.times[record.first])
    patience = max(LEAST_PATIENCE, SLOWEST * median(pauses))
    return Calibration(round(max(median(lengths), 1.0), 2), 0.0, round(patience, 2))


class Examiner:
    """Holds the kept-back episodes as the judge sees them."""

    def __init__(self, judge: TaughtJudge, demos: Sequence[Demonstration], codes: Sequence[Tensor]) -> None:
        self._tasks = judge.tasks
        self._demos = demos
        self._looks = [judge.connector.looks(code, d.cells) for d, code in zip(demos, codes, strict=True)]
        self._judge = judge

    def bar(self, lesson: int, questions: int) -> float:
        """Return log-odds for the finished question that few unfinished frames clear."""
        hard = [
            looks[index]
            for demo, looks in zip(self._demos, self._looks, strict=True)
            for index in _hard_negatives(demo, lesson).nonzero()[:, 0].tolist()
        ]
        if not hard:
            return 0.0
        odds = self._judge.ask(self._tasks[lesson], finished=hard[:: 1 + len(hard) // questions]).finished
        return round(max(float(np.quantile(odds, 1 - FALSE_YES)), 0.0), 3)

    def pairs(self, questions: int) -> dict[str, Any]:
        """Return the accuracy on at most about `questions` pairs."""
        stride = 1 + sum(len(demo.pairs) for demo in self._demos) // 2 // questions
        scored = []
        for demo, looks in zip(self._demos, self._looks, strict=True):
            pairs = [pair for pair in demo.pairs if pair.label == "img2"][::stride]
            scored += judge_pairs(self._judge, self._tasks[demo.lesson], dict(enumerate(looks)), pairs)
        return summarise(scored)

    def rehearse(self, ladders: Sequence[Ladder], deadline: float) -> list[Rehearsal]:
        """Run the tracker over episodes until `deadline`, taking tasks and outcomes in turn."""
        groups: dict[tuple[bool, int], list[int]] = {}
        for index, demo in enumerate(self._demos):
            groups.setdefault((demo.failed, demo.lesson), []).append(index)
        turns = zip_longest(*(groups[key] for key in sorted(groups)))
        rehearsals: list[Rehearsal] = []
        for index in (index for turn in turns for index in turn if index is not None):
            if rehearsals and time.monotonic() > deadline:
                break
            demo, looks = self._demos[index], self._looks[index]
            tracker = LadderTracker(_Seen(self._judge), self._tasks[demo.lesson], ladders[demo.lesson])
            shown = [
                *zip(demo.times, looks, strict=True),
                *((demo.times[-1] + more, looks[-1]) for more in LINGER),
            ]
            rehearsals.append(
                Rehearsal(demo, [tracker.update(Frame(now, cast(Image, look))) for now, look in shown])
            )
        return rehearsals


def hits(rehearsals: Sequence[Rehearsal]) -> tuple[float, ...]:
    """Return how often the uncalibrated tracker was right at each certainty, never falling as that rises."""
    found = [
        (e.confidence, error <= NEAR)
        for one in rehearsals
        for e, error in zip(one.estimates, one.errors, strict=False)
    ]
    if not found:
        return UNCALIBRATED
    certainty, right = np.transpose(found)
    knots = np.linspace(0, 1, KNOTS)
    weights = np.clip(1 - np.abs(knots[:, None] - certainty) * (KNOTS - 1), 0, None)
    shares = (weights @ right + PRIOR_FRAMES * knots) / (weights.sum(1) + PRIOR_FRAMES)
    return tuple(np.minimum.accumulate(shares[::-1])[::-1].round(3).tolist())


def tally(rehearsals: Sequence[Rehearsal]) -> dict[str, Any]:
    """Count what an executor would have been told."""
    successes = [one for one in rehearsals if not one.demo.failed]
    failures = [one for one in rehearsals if one.demo.failed]
    errors = [error for one in successes for error in one.errors]
    return {
        "completion_error": round(fmean(errors), 3) if errors else None,
        "unsure": round(fmean(e.state is State.UNSURE for one in successes for e in one.estimates), 3)
        if errors
        else None,
        "successes": len(successes),
        "ends_recognised": sum(one.done for one in successes),
        "false_alarms": sum(one.alarmed for one in successes),
        "failures": len(failures),
        "failures_called_done": sum(one.done for one in failures),
        "failures_noticed": sum(one.alarmed for one in failures),
    }


class _Seen:
    """A `Judge` whose images have been encoded already."""

    def __init__(self, judge: VlmJudge) -> None:
        self.ask = judge.ask

    def encode(self, images: Sequence[Image]) -> list[Image]:
        return list(images)


def _hard_negatives(demo: Demonstration, lesson: int) -> Tensor:
    if demo.lesson != lesson:
        return demo.finished
    return demo.unfinished & ((demo.completion > NEARLY) | demo.failed)
