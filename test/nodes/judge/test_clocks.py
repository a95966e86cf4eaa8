import pytest

from egotsr_ros.workflows.live.clocks import Delays, TaskClock
from egotsr_ros.workflows.live.views import Arrival

START = 1e9


def times(stamps):
    """Frames arrive ten times a second."""
    clock = TaskClock()
    return [clock.advance(Arrival(0, "cam", None, stamp, n / 10, None)) for n, stamp in enumerate(stamps)]


@pytest.mark.parametrize("jump", [2, 30, 3600, -2, -30, -3600])
def test_a_jump_in_the_stamps_is_no_time_of_the_task_s(jump):
    assert times([START + n / 10 + jump * (n >= 3) for n in range(6)])[-1] == pytest.approx(0.5, abs=1e-3)


def test_a_fast_simulation_keeps_its_own_time():
    assert times([START + 5 * n for n in range(6)])[-1] == pytest.approx(20.1)
    assert times([START + 1.1 * n + 0.05 * (n % 2) for n in range(11)])[-1] > 9.9


def test_a_clock_that_is_set_back_is_another_s_until_it_is_set_right():
    delays, errors = Delays(), [0.25, 0.25, 30, 30, 0.25]
    measured = [delays.measure(START + n - error, START + n) for n, error in enumerate(errors)]
    assert measured == [0.25, 0.25, None, None, 0.25]


def test_a_backlog_is_a_delay_and_so_is_a_simulation_s_after_its_reset():
    backlog, reset = Delays(), Delays()
    assert [backlog.measure(START + n, START + 10 * n) for n in range(4)] == [0, 9, 18, 27]
    assert [reset.measure(now - 0.5, now) for now in (100, 101, 1, 2)] == [0.5] * 4
