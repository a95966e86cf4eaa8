"""Every threshold of the tracker. A checkpoint saves one set for each task."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

CURVES = ("scale", "patience_shares", "usual_missing", "hits", "hit_odds")
POSITIVE = ("seconds", "patience", "patience_shares", "slowest", "hit_odds", "near", "least_step")
SHARES = ("scale", "patience_shares", "hits")


@dataclass(frozen=True)
class TrackerConfig:
    """The defaults serve a judge that was never calibrated. Sizes without a unit are in completion."""

    # Measured by calibration.
    seconds: float = 30.0
    """A demonstration's usual length. It bounds how fast completion moves, in either direction."""
    scale: tuple[float, ...] = (0.0, 1.0)
    """The completion that the judge's reading stands for, at evenly spaced readings from 0 to 1."""
    finished_above: float = 2.0
    """The finished question's log-odds above which its answer is yes."""
    patience: float = 7.5
    """The seconds without a gain that make a stall."""
    patience_shares: tuple[float, ...] = (1.0, 1.0)
    """The share of `patience` that holds at evenly spaced completions from 0 to 1."""
    least_patience: float = 0.0
    """A stall takes at least these seconds in which completion rose by no more than a `gain`."""
    start_patience: float = 0.0
    """The seconds that the first gain may take, if that is more than `patience` times `slowest`."""
    still_patience: float = 0.0
    """The seconds without a change in the picture that make a stall sooner; 0 leaves that to `patience`."""
    slowest: float = 1.0
    """In an attempt that runs slower than the demonstrations, `patience` grows by up to this factor."""
    fall: float = 0.15
    fall_hold: float = 0.0
    """Completion that stays `fall` below its recent height for these seconds is regressing."""
    losses: int = 0
    """A `Slide` of so many losses is regressing even short of `fall`. 0 turns that off."""
    usual_missing: tuple[float, ...] = (0.0, 0.0)
    """By how much a good run lacks the demonstrations' parts, at evenly spaced completions from 0 to 1."""
    missing_above: float = 2.0
    """Frames that lack them by this much more lose confidence. 2 turns that off."""
    missing_at_end_above: float = 2.0
    """A frame that lacks their endings' parts by more than this does not show the task finished."""
    hits: tuple[float, ...] = (0.0, 0.5)
    """How often completion was right to within `near`, at evenly spaced certainties from 0 to 1."""
    hit_odds: tuple[float, ...] = (1.0, 1.0)
    """What the odds of such a hit are multiplied by, at evenly spaced completions from 0 to 1."""

    # The filter.
    near: float = 0.1
    pace: float = 4.0
    """The standard deviation of the task's speed, in units of the demonstrations' speed."""
    least_step: float = 0.015
    jump: float = 0.005
    """The chance, per frame, that the scene changed to any other completion at once."""
    outlier: float = 0.03
    """The chance that a frame's evidence is simply wrong."""
    unsure_below: float = 0.3
    widen_below: float = 0.7
    """Certainties. Under the second, and after `widen_after` seconds without a frame, all rungs are asked."""
    widen_after: float = 2.0

    # The states.
    started: float = 0.05
    gain: float = 0.04
    dip: float = 0.04
    """Losing this much halves the patience."""
    done_from: float = 0.85
    hold: float = 0.5
    """The seconds for which `DONE` or a finished subtask must show before it counts."""
    subtask_margin: float = 0.1
    """In subtasks. An arm that stops where a subtask ends reads as a little before that as often as after."""
    subtask_slack: float = 0.2
    """In subtasks: how far completion must fall back before a finished subtask is current again."""
    goal_short_by: float = 0.03
    goal_past_by: float = 0.15
    """A frame matches a goal image when it is at most this far short of it, or past it."""
    least_goal: float = 0.15
    """A goal image nearer to the task's start is refused."""
    last_stretch: float = 0.5
    """In subtasks. A goal image nearer to the task's end stands for the whole task."""

    # Keyframes. A leaning is tanh(log-odds / 2), from -1 to 1.
    apart: float = 1.5
    """The log-odds from which two frames count as different."""
    clash: float = 0.2
    """A pair's two orders clash when the product of their leanings is below minus this."""
    misfit: float = 0.5
    """A verdict contradicts the others when its leaning is this far from the fitted one."""
    done_trust: float = 2.0
    """The log-odds that the judge is not guessing, from which it may say `DONE`."""
    done_doubt: float = 0.5
    """How many of a frame's verdicts may contradict the rest, if that frame is to count toward `DONE`."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name in CURVES and not (isinstance(value, Sequence) and len(value) >= 2):
                raise ValueError(f"the tracker's {name} must be a list of two or more numbers")
            for one in value if name in CURVES else [value]:
                if not (isinstance(one, Real) and math.isfinite(one)):
                    raise ValueError(f"the tracker's {name} holds {one!r}, which is no number")
                if name in POSITIVE and float(one) <= 0:
                    raise ValueError(f"the tracker's {name} must be above 0")
                if name in SHARES and not 0 <= float(one) <= 1:
                    raise ValueError(f"the tracker's {name} are shares, from 0 to 1")
        if list(self.scale) != sorted(self.scale):
            raise ValueError("the tracker's scale must never fall")

    def unscaled(self) -> "TrackerConfig":
        """Return these thresholds for a tracker whose completion is the judge's own reading."""
        return replace(self, scale=TrackerConfig.scale)

    def reading(self, completion: float) -> float:
        """Return the reading that stands for this completion. The thresholds are in readings."""
        return float(np.interp(completion, self.scale, np.linspace(0, 1, len(self.scale))))

    def confidence(self, certainty: float, completion: float) -> float:
        """Return the chance that this completion is right, when the filter is this certain of it."""
        hit, factor = read_curve(self.hits, certainty), read_curve(self.hit_odds, completion)
        return hit * factor / (hit * factor + 1 - hit)

    @property
    def longest_start(self) -> float:
        """The seconds without a first gain that make a stall. A policy may idle longer than a person did."""
        return max(self.patience * self.slowest, self.start_patience)

    def patience_at(self, completion: float) -> float:
        """Return the seconds without a gain that make a stall, when the last gain came to this completion."""
        return self.patience * read_curve(self.patience_shares, completion)


def read_curve(values: Sequence[float], at: float) -> float:
    """Interpolate between values that are evenly spaced from 0 to 1."""
    return float(np.interp(at, np.linspace(0, 1, len(values)), values))


@dataclass(frozen=True)
class Overrides:
    """A user's changes to a task's thresholds. 0 leaves one as it was calibrated."""

    patience: float = 0.0
    """Stands for all of the calibrated times to a stall, whatever the attempt's pace."""
    fall: float = 0.0
    done_margin: float = 0.0
    """Is added to `finished_above`."""

    def apply(self, config: TrackerConfig) -> TrackerConfig:
        """Return `config` with these changes."""
        if self.patience:
            config = replace(config, patience=self.patience, patience_shares=(1.0, 1.0))
            config = replace(config, least_patience=0, start_patience=0, still_patience=0, slowest=1)
        if self.fall:
            config = replace(config, fall=self.fall, losses=0)
        return replace(config, finished_above=config.finished_above + self.done_margin)
