"""Cuts a long recording into attempts as it is followed, and holds at most an hour of it."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from egotsr_ros.core import Progress
from egotsr_ros.core.spool import Spooled
from egotsr_ros.data.rests import FULL_REST, Floats, quiet, stretches
from egotsr_ros.tracking import Evidence, TrackerConfig
from egotsr_ros.tracking.attempts import AT_START, Attempt, Attempts

KEPT = 3600.0
"""Seconds."""
NEARBY = 0.5
"""A rest within this share of the task's usual length can be an attempt's start, or a success's end."""
UNDER_PEAK = 0.3
"""A failure can end in any rest from when the reading first came this near to its highest."""
SHOWN = 0.5
"""The seconds of its last rest that an attempt keeps, to show its result."""


class Seen(NamedTuple):
    """One frame."""

    estimate: Progress
    evidence: Sequence[Evidence]
    change: float
    """Of its picture since the frame before."""
    jpeg: Spooled = bytes
    """Returns its picture."""


class Cut(NamedTuple):
    """The frames of an attempt, or of a `whole` recording."""

    frames: Sequence[Seen]
    whole: bool = False


def cut(frames: Iterable[Seen], config: TrackerConfig) -> Iterator[Cut]:
    """Yield each attempt. A recording of at most an hour and one attempt comes whole, as it is a clip."""
    cutter, kept = Attempts(config), deque[Seen]()
    pending: deque[Attempt] = deque()
    whole = True
    for frame in frames:
        kept.append(frame)
        now = frame.estimate.time
        if ended := cutter.update(frame.estimate):
            pending.append(ended)
        whole = whole and len(pending) < 2 and now - kept[0].estimate.time <= KEPT
        while (
            pending and not whole and (len(pending) > 1 or now > pending[0].end + config.seconds + FULL_REST)
        ):
            yield _take(kept, pending.popleft(), pending[0] if pending else cutter.current, config)
        while now - kept[0].estimate.time > KEPT:
            kept.popleft()
    pending.extend(filter(None, [cutter.close()]))
    if whole and len(pending) < 2:
        yield Cut(list(kept), whole=True)
        return
    while pending:
        yield _take(kept, pending.popleft(), pending[0] if pending else None, config)


def _take(kept: deque[Seen], attempt: Attempt, following: Attempt | None, config: TrackerConfig) -> Cut:
    """Move an attempt's ends to the rests around it, and drop the frames up to its end."""
    until = following.start if following else np.inf
    frames = [one for one in kept if one.estimate.time <= max(until, attempt.end)] or [kept[0]]
    times = np.array([one.estimate.time for one in frames])
    readings = np.array([config.reading(one.estimate.completion) for one in frames])
    pauses = stretches(quiet(np.array([one.change for one in frames[1:]])))
    start, end = np.searchsorted(times, (attempt.start, attempt.end)).clip(max=len(times) - 1).tolist()
    first = _first(times, readings, pauses, start, config)
    last = _last(times, readings, pauses, (start, end), attempt.done, config)
    for _ in range(min(last + 1, len(kept) - 1)):
        kept.popleft()
    return Cut(frames[first : last + 1])


def _first(
    times: Floats, readings: Floats, pauses: Sequence[tuple[int, int]], start: int, config: TrackerConfig
) -> int:
    """The robot moves before the reading does, so it began at the end of the last good rest."""
    rising = start + int(np.argmax(readings[start:] > readings[start] + 1.5 * config.gain))
    apart = (readings[:start] > readings[start] + config.near) | (
        times[start] - times[:start] > NEARBY * config.seconds
    )
    earliest = max(np.flatnonzero(apart).tolist(), default=0)
    found = [(min(times[b] - times[a], FULL_REST), b) for a, b in pauses if earliest <= b <= rising]
    usual = max(int(np.searchsorted(times, times[start] - config.gain * config.seconds)), earliest)
    return max(found, default=(0, usual))[1]


def _last(
    times: Floats,
    readings: Floats,
    pauses: Sequence[tuple[int, int]],
    span: tuple[int, int],
    done: bool,
    config: TrackerConfig,
) -> int:
    """It ends in the first good rest before the scene is reset."""
    start, end = span
    if done:
        earliest, usual = int(np.searchsorted(times, times[end] - config.hold)), end
        over = (readings[end:] < config.done_from) | (times[end:] - times[end] > NEARBY * config.seconds)
    else:
        climb = readings[start : end + 1]
        earliest = start + int(np.argmax(climb >= climb.max() - UNDER_PEAK))
        usual, over = start + int(climb.argmax()), readings[end:] < AT_START
    latest = end + int(np.argmax([*over, True]))
    found = [(-min(times[b] - times[a], FULL_REST), a, b) for a, b in pauses if b >= earliest and a < latest]
    _, rest, woken = min(found, default=(0, usual, usual))
    return max(
        min(int(np.searchsorted(times, times[rest] + SHOWN, "right")) - 1, woken), end if done else start
    )
