import numpy as np
import pytest

from egotsr_ros.core import Progress, State
from egotsr_ros.reports import cuts
from egotsr_ros.tracking import TrackerConfig

CONFIG = TrackerConfig(seconds=10)
# Seconds, the reading, and whether the robot moves from then on. It moves before and after the reading does.
GOOD = [(0, 0, 0), (3, 0, 1), (5, 0, 1), (13, 1, 1), (16, 1, 0), (19, 1, 1), (25, 0, 0)]
BAD = [(0, 0, 0), (3, 0, 1), (9, 0.6, 1), (14, 0.5, 0), (19, 0.5, 1), (25, 0, 0)]


def frames(cycles, idle=0):
    corners = [(30 * place + time, *rest) for place, cycle in enumerate(cycles) for time, *rest in cycle]
    knots, readings, moving = zip(*corners, strict=True)
    for time in np.arange(3 * (30 * len(cycles) + idle)) / 3:
        at, change = np.interp(time, knots, readings), moving[np.searchsorted(knots, time - 0.1) - 1]
        state = State.DONE if at == 1 else State.ADVANCING
        yield cuts.Seen(Progress(time, at, 1, state, reading=at), (), 1 + 60.0 * change)


def spans(found):
    return [one.frames[end].estimate.time for one in found for end in (0, -1)]


def test_an_attempt_runs_from_rest_to_rest():
    assert spans(cuts.cut(frames([GOOD, BAD, GOOD]), CONFIG)) == pytest.approx(
        [3, 16, 33, 44, 63, 76], abs=0.5
    )


def test_where_nothing_ever_rests_the_curve_decides():
    busy = (one._replace(change=50.0) for one in frames([GOOD, BAD]))
    assert spans(cuts.cut(busy, CONFIG)) == pytest.approx([5, 13, 33, 39], abs=0.7)


def test_a_clip_of_one_attempt_stays_whole():
    (found,) = cuts.cut(frames([GOOD]), CONFIG)
    assert found.whole and len(found.frames) == 90


def test_a_long_wait_is_forgotten_and_each_cut_comes_soon(monkeypatch):
    monkeypatch.setattr(cuts, "KEPT", 60)
    stream = frames([GOOD], idle=300)
    found = next(cuts.cut(stream, CONFIG))
    assert not found.whole and spans([found]) == pytest.approx([3, 16], abs=0.5)
    assert next(stream).estimate.time < 62
