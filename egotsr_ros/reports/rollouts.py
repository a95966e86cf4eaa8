"""Decides how a policy's rollout ended."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from egotsr_ros.core import Outcome, Progress, State
from egotsr_ros.judges.landmarks import MOST
from egotsr_ros.tracking import Evidence, TrackerConfig
from egotsr_ros.tracking.attempts import BEGUN_BELOW

NARROW_LACK, NARROW_ODDS = 0.04, 2.0
"""An ending that misses a test for `DONE` by less than this is left to a person."""


@dataclass(frozen=True)
class Ruling:
    """Without an outcome, the judge is unsure."""

    outcome: Outcome | None
    reason: str
    furthest: float | None = None
    """The greatest completion, if any frame could be read."""
    finished: Progress | None = None
    """The estimate at which it became `DONE`."""
    stopped: Progress | None = None
    """The estimate from which it got no further."""
    doubt: float = 1.0
    """From 0 to 1: the higher, the sooner a person should look at it."""

    @property
    def judged(self) -> str:
        """success, failure or unsure."""
        return self.outcome.value if self.outcome else "unsure"


def rule(
    estimates: Sequence[Progress],
    views: Sequence[Sequence[Evidence]],
    config: TrackerConfig,
    tested: bool = True,
) -> Ruling:
    """Take estimates with hindsight, whose last frame was held, and the evidence for each.

    A judge that was not `tested` on the task often misses a good ending, so it calls nothing a failure.
    """
    seen = [one for one, frame in zip(estimates, views, strict=True) if frame]
    if not seen:
        return Ruling(None, estimates[-1].status)
    begun = min(seen, key=lambda one: (one.completion >= BEGUN_BELOW, one.time))
    since = [one for one in seen if one.time >= begun.time]
    furthest = max(one.completion for one in since)
    stopped = next(one for one in since if one.completion >= furthest - config.gain)
    finished = next((one for one in since if one.state is State.DONE), None)
    if begun.completion >= BEGUN_BELOW:
        outcome, reason = (
            None,
            f"it is at {begun.completion:.0%} from its start, so the task is never seen done",
        )
    else:
        outcome, reason = _ending(estimates[-1], views[-1], finished, furthest, config)
    if outcome is Outcome.FAILURE and not tested:
        outcome, reason = None, f"{reason}, but this judge was never tested on the task"
    return Ruling(
        outcome, reason, furthest, finished, stopped, _doubt(outcome, estimates[-1], views[-1], config)
    )


def _doubt(
    outcome: Outcome | None, last: Progress, views: Sequence[Evidence], config: TrackerConfig
) -> float:
    """Unsure rollouts come first, and then those whose ending speaks most against their ruling."""
    if not views:
        return 1.0
    margins = [
        (config.reading(last.completion) - config.done_from) / config.near,
        (views[0].finished - config.finished_above) / NARROW_ODDS,
    ]
    if config.missing_at_end_above is not None:
        margins.append((config.missing_at_end_above - views[0].missing_at_end) / NARROW_LACK)
    finished = fmean(map(math.tanh, margins))
    if outcome is None:
        return 1 - abs(finished) / 2
    return (1 - finished if outcome is Outcome.SUCCESS else 1 + finished) / 4


def _ending(
    last: Progress,
    views: Sequence[Evidence],
    finished: Progress | None,
    furthest: float,
    config: TrackerConfig,
) -> tuple[Outcome | None, str]:
    high = bool(views) and config.reading(last.completion) >= config.done_from
    bar = MOST if config.missing_at_end_above is None else config.missing_at_end_above + NARROW_LACK
    lacks = high and bar < views[0].missing_at_end < MOST
    if high and views[0].damaged:
        return Outcome.FAILURE, "the scene has changed where the demonstrations leave it alone"
    if finished and high and not lacks:
        return Outcome.SUCCESS, "it became DONE"
    if finished:
        return None, f"it was DONE at {finished.time:.1f} s, but its last frame does not show that"
    if lacks:
        return Outcome.FAILURE, "its ending lacks something that the demonstrations' endings show"
    if high and views[0].finished > config.finished_above - NARROW_ODDS:
        return None, "its ending comes close to DONE"
    if last.state is State.UNSURE:
        return None, f"its ending cannot be judged: {last.status}"
    if config.reading(furthest) - config.reading(last.completion) > config.fall:
        return Outcome.FAILURE, f"it reached {furthest:.0%}, and fell back to {last.completion:.0%}"
    return Outcome.FAILURE, f"it got no further than {furthest:.0%}, and was never DONE"
