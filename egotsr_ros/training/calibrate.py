"""Sets each task's thresholds from what a judge of any kind reads in episodes that it did not learn from."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile, zip_longest
from statistics import fmean, median
from typing import Any

import numpy as np
from tqdm import tqdm

from egotsr_ros.core import Encoded, Image, Progress, State
from egotsr_ros.evaluation.pairs import Scored, judge_pairs, summarise
from egotsr_ros.models.judge import Model, Profile
from egotsr_ros.tracking import Evidence, Source, Tracker, TrackerConfig
from egotsr_ros.tracking.states import Mark
from egotsr_ros.tracking.stillness import still_seconds
from egotsr_ros.training.takes import FINISHED_FROM, Take, active_seconds, at_most

FALSE_YES = 0.02
"""The share of nearly finished, failed and wrongly instructed frames that may pass as finished."""
MARGIN = 1.0
"""In log-odds. Few endings are seen, so the bar keeps this far from those of other tasks."""
NEARLY = 0.6
LEAST_PATIENCE = 3.5
SLOWEST = 2.0
"""A robot this many times slower than the demonstrations does not count as stalled."""
IDLE_START = 2.0
"""The most seconds before a demonstration's first motion that count as waiting for its first gain."""
LINGER = (0.5, 1.0)
"""A recording stops at the task's end, where a camera would show it for these further seconds."""
PACE_EPISODES = 10
PAIRS = 300
ENDINGS = 3
"""The frames of each success's ending that are also asked about under the other tasks' instructions."""
KNOTS = 6
PRIOR_FRAMES = 5
"""With few frames near a certainty, confidence stays near that certainty."""
DOUBTS = 3
"""This many `UNSURE` frames, a second's worth, count as an alarm."""


@dataclass(frozen=True)
class Reading:
    """A judge's evidence for each of a take's frames. The tracker can run on it again at no cost."""

    take: Take
    evidence: Sequence[Evidence]
    still: Sequence[float] = ()
    """For how many seconds each frame's picture has stood still."""

    def follow(self, config: TrackerConfig) -> list[Progress]:
        """Return the estimates for the frames, and then for the last frame held."""
        tracker, times = Tracker(_Tape(), config), self.take.record.times
        shown = [*zip(times, self.evidence, self.still or [0.0] * len(times), strict=True)]
        shown += [(times[-1] + more, self.evidence[-1], shown[-1][2] + more) for more in LINGER]
        return [tracker.follow(now, [evidence], still=still) for now, evidence, still in shown]

    def errors(self, estimates: Sequence[Progress]) -> list[float]:
        """Return how far off each frame's completion was. That is unknown in a failed episode."""
        true = () if self.take.failed else self.take.record.completion
        return [abs(one.completion - value) for one, value in zip(estimates, true, strict=False)]


def usual_pace(successes: Sequence[Take]) -> TrackerConfig:
    """Return the thresholds that need no readings: the task's length, and how long its picture rests."""
    seconds = round(max(median(active_seconds(take.record) for take in successes), 1.0), 2)
    rests = []
    for take in at_most(successes, PACE_EPISODES):
        active = slice(take.record.first, take.record.last + 1)
        rests.append(max(still_seconds(take.record.times[active], take.shards.images(take.record)[active])))
    still_patience = round(max(LEAST_PATIENCE, SLOWEST * max(rests)), 2)
    return TrackerConfig(seconds, patience=max(LEAST_PATIENCE, seconds / 4), still_patience=still_patience)


def calibrate(
    judge: Model, profiles: Sequence[Profile], held: Sequence[Take], deadline: float = math.inf
) -> tuple[list[Profile], dict[str, Any]]:
    """Return the profiles with measured thresholds, and how the tracker then did on the `held` episodes.

    Tasks and outcomes take turns, so that each has had its share if `deadline` passes.
    """
    readings: list[Reading] = []
    scored: list[Scored] = []
    wrong_endings: dict[int, list[float]] = defaultdict(list)
    for take in tqdm(_in_turns(held), "calibrating", unit="episode", disable=None):
        if readings and time.monotonic() > deadline:
            break
        profile, images = profiles[take.task], take.shards.images(take.record)
        frames = judge.encode(images)
        tape = _Tape(judge.evidence(profile.task, profile))
        tracker = Tracker(tape, profile.config)
        for now, frame in zip(take.record.times, frames, strict=True):
            tracker.follow(now, [frame])
        readings.append(Reading(take, tape.recorded, still_seconds(take.record.times, images)))
        pairs = [pair for pair in take.shards.pairs(take.record) if pair.label == "img2"]
        asked = at_most(pairs, math.ceil(PAIRS / len(held)))
        scored += judge_pairs(judge, profile.task, dict(enumerate(frames)), asked, take.record.name)
        for index, other in enumerate(profiles):
            ending = list(filter(other.knows, at_most(frames[take.record.last :], ENDINGS)))
            if index != take.task and ending and not take.failed:
                wrong_endings[index] += judge.ask(other.task, finished=ending).finished
    configs = [
        fit_thresholds(one.config, [r for r in readings if r.take.task == index], wrong_endings[index])
        for index, one in enumerate(profiles)
    ]
    hits = fit_confidence(readings, configs)
    configs = [replace(config, hits=hits) for config in configs]
    calibrated = [replace(one, config=config) for one, config in zip(profiles, configs, strict=True)]
    return calibrated, {"pairs": summarise(scored), **tally(readings, configs)}


def fit_thresholds(
    config: TrackerConfig, readings: Sequence[Reading], wrong_endings: Sequence[float] = ()
) -> TrackerConfig:
    """Return one task's `config` with the bar for `DONE` and the patience that its readings call for."""
    yes, no = [], []
    for reading in readings:
        take, odds = reading.take, np.array([one.finished for one in reading.evidence])
        done, usable = np.array(take.record.completion), np.isfinite(odds)
        yes += odds[usable & (done >= FINISHED_FROM)].tolist()
        no += odds[usable & take.unfinished & ((done > NEARLY) | take.failed)].tolist()
    bars = [0.0 if yes else config.finished_above]
    if yes and no and max(no) + 2 * MARGIN < median(yes) <= 0:  # It tells endings apart, but leans toward no.
        bars = [(max(no) + median(yes)) / 2]
    bars += [float(np.quantile(no, 1 - FALSE_YES))] if no else []
    bars += [float(np.quantile(wrong_endings, 1 - FALSE_YES)) + MARGIN] if wrong_endings else []
    config = replace(config, finished_above=round(max(bars), 3))
    if waits := [found for one in readings if not one.take.failed and len(found := _waits(one, config)) > 1]:
        start, pause = (
            max(wait for one in waits for wait in one[part]) for part in (slice(1), slice(1, None))
        )
        patience = max(LEAST_PATIENCE, SLOWEST * pause)
        config = replace(config, patience=round(patience, 2), start_patience=round(SLOWEST * start, 2))
    return config


def _waits(reading: Reading, config: TrackerConfig) -> list[float]:
    """Return the seconds that a success waits for its first gain, for each next one, and for its end."""
    mark, record, estimates = Mark(config), reading.take.record, reading.follow(config)
    shown = (one.time for one in estimates if one.confirming)
    end = min(record.times[record.last], next(shown, math.inf))
    gains = [
        e.time
        for e in estimates
        if mark.passed(e.completion) and e.completion > config.started and e.time < end
    ]
    begin = max(record.times[0], record.times[record.first] - IDLE_START)
    return [max(later - earlier, 0.0) for earlier, later in pairwise([begin, *gains, end])]


def fit_confidence(readings: Sequence[Reading], configs: Sequence[TrackerConfig]) -> tuple[float, ...]:
    """Return how often the tracker was right at each certainty, never falling as that rises."""
    found = []
    for reading in readings:
        config = replace(configs[reading.take.task], hits=(0.0, 1.0))
        estimates = reading.follow(config)
        errors = reading.errors(estimates)
        found += [(e.confidence, error <= config.near) for e, error in zip(estimates, errors, strict=False)]
    if not found:
        return TrackerConfig.hits
    certainty, right = np.transpose(found)
    knots = np.linspace(0, 1, KNOTS)
    weights = np.clip(1 - np.abs(knots[:, None] - certainty) * (KNOTS - 1), 0, None)
    shares = (weights @ right + PRIOR_FRAMES * knots) / (weights.sum(1) + PRIOR_FRAMES)
    return tuple(np.minimum.accumulate(shares[::-1])[::-1].round(3).tolist())


def tally(readings: Sequence[Reading], configs: Sequence[TrackerConfig]) -> dict[str, Any]:
    """Count what an executor would have been told."""
    errors: list[float] = []
    successes: list[list[State]] = []
    failures: list[list[State]] = []
    for reading in readings:
        estimates = reading.follow(configs[reading.take.task])
        errors += reading.errors(estimates)
        (failures if reading.take.failed else successes).append([one.state for one in estimates])
    return {
        "completion_error": round(fmean(errors), 3) if errors else None,
        "unsure": round(fmean(one is State.UNSURE for run in successes for one in run), 3)
        if errors
        else None,
        "successes": len(successes),
        "ends_recognised": sum(State.DONE in states for states in successes),
        "false_alarms": sum(map(_alarmed, successes)),
        "failures": len(failures),
        "failures_called_done": sum(State.DONE in states for states in failures),
        "failures_noticed": sum(map(_alarmed, failures)),
    }


def _alarmed(states: Sequence[State]) -> bool:
    before = list(takewhile(lambda state: state is not State.DONE, states))
    return State.STALLED in before or State.REGRESSING in before or before.count(State.UNSURE) >= DOUBTS


def _in_turns(takes: Sequence[Take]) -> list[Take]:
    groups = defaultdict(list)
    for take in takes:
        groups[take.failed, take.task].append(take)
    return [take for turn in zip_longest(*(groups[key] for key in sorted(groups))) for take in turn if take]


class _Tape(Source):
    """Records a source's evidence. Without a source it plays back: its frames are evidence already."""

    def __init__(self, source: Source | None = None) -> None:
        self._source = source
        self.recorded: list[Evidence] = []

    def encode(self, images: Sequence[Image]) -> list[Encoded]:
        return list(images)

    def read(self, frames: Sequence[Encoded], near: float | None) -> list[Evidence]:
        views = self._source.read(frames, near) if self._source else list(frames)
        self.recorded.append(views[0])
        return views
