import threading
from types import SimpleNamespace

import pytest

from egotsr_ros.training.head import fit


def shares(monkeypatch, costs):
    """Return the shares of 100 steps that have 100 s, and take these seconds each."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(fit, "time", clock)
    found = []
    for share, cost in zip(fit.pace(100, 100.0, threading.Event(), lambda _: None), costs, strict=False):
        found.append(share)
        clock.now += cost
    return found, clock.now


@pytest.mark.parametrize("costs", [[0.01] * 200, [0.99] * 200, [45] + [0.3] * 200])
def test_a_run_that_fits_its_time_is_the_same_at_any_speed(monkeypatch, costs):
    assert shares(monkeypatch, costs)[0] == [step / 100 for step in range(100)]


def test_a_run_that_does_not_fit_skips_steps_and_still_reaches_its_end(monkeypatch):
    found, seconds = shares(monkeypatch, [4] * 200)
    assert seconds == 100 and found[-1] > 0.9 and found == sorted(set(found))
