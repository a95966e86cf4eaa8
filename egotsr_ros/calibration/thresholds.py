"""Sets each task's thresholds from what a judge of any kind read in episodes that it did not learn from."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from statistics import fmean, median
from typing import Any

import numpy as np

from egotsr_ros.calibration.alarms import FALSE_ALARMS, fit_alarms
from egotsr_ros.calibration.bounds import upper_bound
from egotsr_ros.calibration.confidence import fit_confidence
from egotsr_ros.calibration.evidence import EpisodeEvidence
from egotsr_ros.core import Progress, State
from egotsr_ros.data.rests import Floats
from egotsr_ros.judges.base import Profile
from egotsr_ros.judges.landmarks import MOST, STAGES
from egotsr_ros.reports.curves import alarmed, ended
from egotsr_ros.reports.pairs import summarise
from egotsr_ros.tracking import TrackerConfig
from egotsr_ros.tracking.trust import Familiarity
from egotsr_ros.training.episodes import FINISHED_FROM, retreat

FALSE_YES = 0.02
"""The share of nearly finished, failed and wrongly instructed frames that may pass as finished."""
LATE_ENDS = 0.15
"""The share of successes whose robot may move on for so long that finished frames count as unfinished."""
MISSED_ENDS = 0.01
"""The share of successes whose ending may fall short of each test for `DONE`."""
MARGIN = 1.0
"""In log-odds. Few endings are seen, so the bar keeps this far from those of other tasks."""
NEARLY = 0.6
ODDS_SPREAD, MISSING_SPREAD = 1.5, 0.02
"""How much endings are expected to differ, before any are seen."""
FIRST_FRAMES = 3
"""`DONE` is due within this many finished frames, while the robot is still moving away."""
USUAL_FRAMES, LEAST_LACK = 0.9, 0.015
"""The share of good runs' frames that keep their confidence, and the least lack that costs any."""
REPLACING_RUNS = 10


def fit_thresholds(
    profiles: Sequence[Profile], episodes: Sequence[EpisodeEvidence], false_alarms: float = FALSE_ALARMS
) -> tuple[list[TrackerConfig], list[dict[str, Any]]]:
    """Return each task's thresholds, and the successes that set off those that the others alone give."""
    configs, alarms = [], []
    for index, profile in enumerate(profiles):
        own = [one for one in episodes if one.take.task == index]
        wrong = [odds for one in episodes for odds in one.as_others.get(index, ())]
        successes = [one for one in own if not one.take.failed]
        config = fit_done(profile.config, own, wrong).unscaled()
        config = fit_familiarity(config, successes)
        config, set_off = fit_alarms(config, successes, false_alarms)
        configs.append(replace(config, scale=profile.config.scale))
        alarms += set_off
    return fit_confidence(episodes, configs), alarms


def calibrate(
    profiles: Sequence[Profile], readings: Sequence[EpisodeEvidence], false_alarms: float = FALSE_ALARMS
) -> tuple[list[Profile], dict[str, Any]]:
    """Return the profiles with measured thresholds, and how the tracker then did on the readings."""
    configs, alarms = fit_thresholds(profiles, readings, false_alarms)
    tested = {one.take.task for one in readings if not one.take.failed}
    calibrated = [
        replace(one, config=config, tested=one.tested or index in tested)
        for index, (one, config) in enumerate(zip(profiles, configs, strict=True))
    ]
    return calibrated, {
        "pairs": summarise([pair for one in readings for pair in one.pairs]),
        **tally(readings, configs),
        "false_alarms_asked": false_alarms,
        "false_alarms_when_left_out": len(alarms),
        "alarmed_when_left_out": alarms,
    }


def fit_done(
    config: TrackerConfig, readings: Sequence[EpisodeEvidence], wrong_endings: Sequence[float] = ()
) -> TrackerConfig:
    """Return one task's `config` with the tests for `DONE` that its readings call for."""
    yes, best, lacks = [], [], []
    failed: list[Floats] = []
    unfinished: list[Floats] = []
    for reading in readings:
        take, odds = reading.take, np.array([one.finished for one in reading.evidence])
        done, usable = np.array(take.record.completion), np.isfinite(odds)
        nearly = (done > NEARLY) & (
            bool(take.record.subtasks) | (np.arange(len(done)) <= retreat(take.record))
        )
        if len(early := odds[usable & take.unfinished & (nearly | take.failed)]):
            (failed if take.failed else unfinished).append(early)
        if ending := list(compress(reading.evidence, usable & (done >= FINISHED_FROM))):
            yes += [one.finished for one in ending]
            best.append(median(one.finished for one in ending))
            if late := [one.missing_at_end for one in ending if abs(one.missing_at_end) < MOST]:
                lacks.append(max(median(late), min(late[:FIRST_FRAMES])))
    unfinished.sort(key=np.max)
    no = [odds for run in failed + unfinished[: round((1 - LATE_ENDS) * len(unfinished))] for odds in run]
    bars = [0.0 if yes else config.finished_above]
    if yes and no and max(no) + 2 * MARGIN < median(yes) <= 0:  # It tells endings apart, but leans toward no.
        bars = [(max(no) + median(yes)) / 2]
    if best:  # A failure that goes through the same motion often reads as finished, but less surely.
        bars.append(min(-upper_bound([-odds for odds in best], MISSED_ENDS, ODDS_SPREAD), median(best) / 2))
    bars += [float(np.quantile(no, 1 - FALSE_YES))] if no else []
    bars += [float(np.quantile(wrong_endings, 1 - FALSE_YES)) + MARGIN] if wrong_endings else []
    config = replace(config, finished_above=round(max(bars), 3))
    if not _enough(len(lacks), config.missing_at_end_above):
        return config
    bar = max(upper_bound(lacks, MISSED_ENDS, MISSING_SPREAD), 0.0)
    return replace(config, missing_at_end_above=round(bar, 3))


def fit_familiarity(config: TrackerConfig, successes: Sequence[EpisodeEvidence]) -> TrackerConfig:
    """Return one task's `config` with how much good runs lack the demonstrations' landmarks.

    Each run is held against what is usual in the others, as a new one will be.
    """
    followed = (zip(one.follow(config), one.evidence, strict=False) for one in successes)
    found = (
        [(e.time, e.completion, v.missing) for e, v in run if np.isfinite(v.missing)] for run in followed
    )
    runs, lacks = list(filter(None, found)), []
    if not _enough(len(runs), config.missing_above):
        return config
    config = _with_usual(config, runs)
    for run in runs:
        others = [one for one in runs if one is not run]
        familiarity, last = Familiarity(_with_usual(config, others) if others else config), 0.0
        for time, *frame in run:
            familiarity.update(time - last, *frame)
            lacks.append(familiarity.lack)
            last = time
    return replace(config, missing_above=round(max(float(np.quantile(lacks, USUAL_FRAMES)), LEAST_LACK), 3))


def _with_usual(config: TrackerConfig, runs: Sequence[Sequence[tuple[float, float, float]]]) -> TrackerConfig:
    _, completion, missing = np.transpose([frame for run in runs for frame in run])
    gaps = np.abs(np.linspace(0, 1, STAGES + 1)[:, None] - completion)
    usual = [np.median(missing[row <= row.min() + 0.75 / STAGES]) for row in gaps]
    return replace(config, usual_missing=tuple(np.round(usual, 3).tolist()))


def _enough(runs: int, bar: float | None) -> bool:
    """Return whether so many runs may set a bar on landmarks. A few must not replace a measured one."""
    return runs >= (1 if bar is None else REPLACING_RUNS)


def tally(readings: Sequence[EpisodeEvidence], configs: Sequence[TrackerConfig]) -> dict[str, Any]:
    """Count what an executor would have been told."""
    errors: list[float] = []
    successes: list[list[Progress]] = []
    failures: list[list[Progress]] = []
    for reading in readings:
        estimates = reading.follow(configs[reading.take.task])
        errors += reading.errors(estimates)
        (failures if reading.take.failed else successes).append(estimates)
    return {
        "completion_error": round(fmean(errors), 3) if errors else None,
        "unsure": round(fmean(one.state is State.UNSURE for run in successes for one in run), 3)
        if errors
        else None,
        "successes": len(successes),
        "ends_recognised": sum(map(ended, successes)),
        "false_alarms": sum(map(alarmed, successes)),
        "failures": len(failures),
        "failures_called_done": sum(map(ended, failures)),
        "failures_noticed": sum(map(alarmed, failures)),
    }
