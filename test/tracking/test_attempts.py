"""The causal cutter, on curves whose attempts are known."""

import numpy as np
import pytest

from egotsr_ros.core import Progress, State
from egotsr_ros.tracking import TrackerConfig
from egotsr_ros.tracking.attempts import Attempts, Phase

CONFIG = TrackerConfig(seconds=10)
GOOD = [(0, 0), (2, 0), (12, 1), (15, 1), (20, 0)]
BAD = [(0, 0), (2, 0), (8, 0.6), (15, 0.6), (20, 0)]


def cut(*cycles, rate=3):
    corners = [(20 * place + time, value) for place, cycle in enumerate(cycles) for time, value in cycle]
    times, cutter = np.arange(0, corners[-1][0] + 2, 1 / rate), Attempts(CONFIG)
    found = [
        cutter.update(Progress(time, at, 1, State.DONE if at > 0.99 else State.ADVANCING, reading=at))
        for time, at in zip(times, np.interp(times, *zip(*corners, strict=True)), strict=True)
    ]
    return list(filter(None, found)), cutter


@pytest.mark.parametrize("rate", [1, 3, 30])
def test_each_attempt_of_a_shift_ends_once(rate):
    found, cutter = cut(GOOD, BAD, GOOD, rate=rate)
    assert [one.done for one in found] == [True, False, True] and cutter.phase is Phase.READY
    assert [one.start for one in found] == pytest.approx([2, 22, 42], abs=0.5)
    assert found[0].end == pytest.approx(12, abs=0.5) and found[1].furthest == pytest.approx(0.6)


def test_a_retry_is_part_of_its_attempt():
    (found,), _ = cut([(0, 0), (2, 0), (7, 0.5), (9, 0.2), (17, 1)])
    assert found.done and found.start == pytest.approx(2, abs=0.5)


@pytest.mark.parametrize("hidden", [0.0, 0.5])
def test_a_hand_over_the_finished_scene_makes_no_second_part(hidden):
    found, _ = cut([*GOOD[:4], (15.1, hidden), (19, hidden), (19.1, 1), (22, 1)])
    assert len(found) == 1


def test_a_scene_that_is_finished_from_the_first_frame_is_no_attempt():
    found, cutter = cut([(0, 1), (5, 1)])
    assert not found and cutter.phase is Phase.RESETTING and cutter.close() is None


def test_a_task_that_was_partly_done_can_be_finished():
    (found,), _ = cut([(0, 0.4), (2, 0.4), (8, 1)])
    assert found.done


def test_closing_gives_the_attempt_that_is_running():
    found, cutter = cut(BAD[:4])
    assert not found and cutter.close().furthest == pytest.approx(0.6) and cutter.current is None
