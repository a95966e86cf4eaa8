"""Sets a task's alarm thresholds, so that a chosen share of good runs sets one off."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import Any, NamedTuple

from egotsr_ros.core import EgotsrError, ModelError, State
from egotsr_ros.evaluation.curves import first_alarm
from egotsr_ros.models.card import CARD_FILE, Card
from egotsr_ros.models.judge import Profile
from egotsr_ros.tracking import TrackerConfig
from egotsr_ros.tracking.stillness import still_seconds
from egotsr_ros.tracking.symptoms import Symptoms
from egotsr_ros.training.bounds import upper_bound
from egotsr_ros.training.readings import Reading
from egotsr_ros.training.takes import Take, active_seconds, at_most

FALSE_ALARMS = 0.05
LEAST_RATE, MOST_RATE = 0.001, 0.5
SLOWEST = 2
"""A robot this many times slower than the demonstrations still makes a good run."""
LEAST_PATIENCE = 3.5
LEAST_FALL, MOST_FALL = 0.12, 0.5
FALL_HOLD = 0.5
LEAST_LOSSES, RARER = 3, 3
"""In good runs, each further loss in a row is about this many times rarer."""
IDLE_START = 2.0
"""The most seconds before a demonstration's first motion that count as waiting for its first gain."""
PACE_EPISODES = 10
SHARES = 4
"""There are four symptoms, and each may use up an equal share of the rate."""
PHASES = tuple(tenth / 10 for tenth in range(11))
PHASE_REACH = 0.15
"""A phase's patience covers the pauses that begin within this much completion of it."""
PHASE_SHARES = 3
"""So many phases do not overlap. They divide the share that pauses have."""
MOST_STRAYS = 0.2
LOG_SPREAD = 0.25
"""How much the logarithm of a symptom is expected to differ between runs, before any are seen."""


class Worst(NamedTuple):
    """A run's worst of each symptom: seconds, but for `fallen`, in completion, and the count of `losses`."""

    start: float = 0.0
    waited: float = 0.0
    fallen: float = 0.0
    still: float = 0.0
    losses: int = 0
    reset: float = 0.0
    """If it starts with an earlier result in view, which is then undone: the time of the next gain."""
    waits: tuple[float, ...] = (0.0,) * len(PHASES)
    """What `waited` is, for the gains around each of the `PHASES` alone."""

    def worse(self, other: "Worst") -> "Worst":
        """Return the worse of the two in each symptom."""
        return Worst._make([*map(max, self[:-1], other[:-1]), tuple(map(max, self.waits, other.waits))])


def choose_rate(rate: float | None, card: Card | None) -> float:
    """Return the share of false alarms to aim for: the one given, else the judge's own, else the default."""
    if rate is None:
        rate = (
            (card.calibration if card else {}).get("validation", {}).get("false_alarms_asked", FALSE_ALARMS)
        )
        if not isinstance(rate, int | float):
            raise ModelError(f"the judge's {CARD_FILE} is damaged: false_alarms_asked is {rate!r}")
    if not LEAST_RATE <= rate <= MOST_RATE:
        raise EgotsrError(
            f"--false-alarms is a share from {LEAST_RATE} to {MOST_RATE}, such as 0.05 for 5%, not {rate:g}"
        )
    return rate


def usual_pace(successes: Sequence[Take]) -> TrackerConfig:
    """Return the thresholds that need no readings: the task's length, and how long its picture rests."""
    seconds = round(max(median(active_seconds(take.record) for take in successes), 1.0), 2)
    rests = []
    for take in at_most(successes, PACE_EPISODES):
        active = slice(take.record.first, take.record.last + 1)
        rests.append(max(still_seconds(take.record.times[active], take.shards.images(take.record)[active])))
    still_patience = round(max(LEAST_PATIENCE, SLOWEST * max(rests)), 2)
    return TrackerConfig(
        seconds,
        patience=max(LEAST_PATIENCE, seconds / 4),
        still_patience=still_patience,
        slowest=SLOWEST,
        fall_hold=FALL_HOLD,
    )


def late(profile: Profile) -> Profile:
    """Return the profile with alarms that are late rather than wrong. A frozen robot is still noticed."""
    patience = max(LEAST_PATIENCE, profile.config.seconds)
    config = replace(profile.config, patience=patience, least_patience=patience, fall=MOST_FALL)
    return replace(profile, config=config)


def fit_alarms(
    config: TrackerConfig, successes: Sequence[Reading], rate: float
) -> tuple[TrackerConfig, list[dict[str, Any]]]:
    """Return the thresholds, and the runs that set off those that the other runs alone give.

    Each such run has its `name`, and its alarm's `state` and `time`, in seconds of the recording.
    """
    if not successes:
        return config, []
    config = replace(config, losses=0)
    falls = [max(_worst(one, config, speed).fallen for speed in (1, SLOWEST)) for one in successes]
    config = replace(config, fall=_fit(config, [Worst(fallen=fall) for fall in falls], rate).fall)
    runs = [_worst(one, config, 1).worse(_worst(one, config, SLOWEST)) for one in successes]
    alarms = []
    for index, one in enumerate(successes):
        blind = _fit(config, [*runs[:index], *runs[index + 1 :]] or runs, rate)
        for slowness in (1, SLOWEST):
            if alarm := first_alarm(one.follow(blind, slowness)):
                time = round(alarm.time / slowness, 1)
                alarms.append({"name": one.take.name, "state": alarm.state.name, "time": time})
                break
    return _fit(config, runs, rate), alarms


def resets(config: TrackerConfig, successes: Sequence[Reading]) -> dict[str, float]:
    """Return the runs that start with a reset, and for each the second at which its task is under way."""
    found = {one.take.name: _worst(one, config.unscaled(), 1).reset for one in successes}
    return {name: time for name, time in found.items() if time}


def _fit(config: TrackerConfig, runs: Sequence[Worst], rate: float) -> TrackerConfig:
    """Each symptom's worst is taken to be log-normal over runs, and gets its share of the rate.

    One demonstration with a missed grasp would make every alarm too late to be of use. So runs that are far
    worse than the rest are set aside: as many as the rate allows among so few, and one standard deviation.
    """
    allowed = rate * (len(runs) + 1)
    usual = len(runs) - int(min(allowed + allowed**0.5, MOST_STRAYS * len(runs)))

    def bound(values: Sequence[float], offset: float, share: float = rate / SHARES) -> float:
        logs = sorted(math.log(value + offset) for value in values)
        reach = upper_bound(logs[:usual], share, LOG_SPREAD)
        logs = [*logs[:usual], *(one for one in logs[usual:] if one <= reach)]
        return round(math.exp(upper_bound(logs, share, LOG_SPREAD)) - offset, 3)

    start, waited, fallen, still, losses, _, waits = zip(*runs, strict=True)
    fall = min(max(bound(fallen, 0.1), LEAST_FALL), MOST_FALL)
    # A run that `fall` alarms would be spared nothing by more `losses`.
    slid = max((count for count, depth in zip(losses, fallen, strict=True) if depth <= fall), default=0)
    longest = bound(waited, 1.0)
    patience = max(longest, LEAST_PATIENCE)
    phases = [bound(one, 1.0, rate / SHARES / PHASE_SHARES) for one in zip(*waits, strict=True)]
    return replace(
        config,
        start_patience=bound(start, 1.0),
        patience=patience,
        patience_shares=tuple(round(min(one, longest) / patience, 3) for one in phases),
        least_patience=LEAST_PATIENCE,
        still_patience=max(bound(still, 1.0), LEAST_PATIENCE),
        fall=fall,
        losses=max(slid + 1, math.ceil(-math.log(rate, RARER)), LEAST_LOSSES),
    )


def _worst(reading: Reading, config: TrackerConfig, slowness: int) -> Worst:
    """Return a success's worst symptoms, up to its end.

    A reset is left out: no threshold could spare so deep a fall, and few runs may be set aside.
    """
    record, symptoms, worst, highest = reading.take.record, Symptoms(config), Worst(), 0.0
    begin = slowness * max(record.times[0], record.times[record.first] - IDLE_START)
    for frame, one in enumerate(reading.follow(config, slowness)[: slowness * (record.last + 1)]):
        if one.state is State.DONE and symptoms.started:
            break
        if one.time < begin or one.state is State.UNSURE:
            continue
        symptoms.update(one.time, one.completion, reading.evidence[frame // slowness].consistency)
        highest = max(highest, symptoms.reached)
        # So deep a fall, from a height that the run never gained, is a reset.
        if symptoms.gained and highest < MOST_FALL < worst.fallen:
            symptoms, worst = Symptoms(config), Worst(reset=one.time / slowness)
        now = Worst(start=symptoms.waited, fallen=symptoms.fallen)
        if symptoms.started:
            still = slowness * reading.still[frame // slowness] if reading.still else 0.0
            waited = 0.0 if one.confirming else symptoms.waited
            waits = tuple(waited * (abs(symptoms.reached - phase) <= PHASE_REACH) for phase in PHASES)
            now = Worst(0.0, waited, symptoms.fallen, still, symptoms.slide.losses, waits=waits)
        worst = worst.worse(now)
    return worst
