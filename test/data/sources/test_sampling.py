import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from egotsr_ros.core import SourceError
from egotsr_ros.data.sources.sampling import sample


@pytest.mark.parametrize("fps", [7, 10, 15, 29.97, 30])
def test_the_mean_rate_is_kept(fps):
    assert len(sample(np.arange(int(100 * fps)) / fps, 3)) == 300


def test_30_hz_gives_every_tenth_frame_despite_jitter():
    times = np.arange(300) / 30 + np.random.default_rng(0).uniform(-0.003, 0.003, 300)
    assert sample(times, 3).tolist() == list(range(0, 300, 10))
    assert len(sample(times, 30)) == len(sample(times, None)) == 300


def test_a_gap_is_not_made_up_for():
    times = np.concatenate([np.arange(20), 100 + np.arange(20)]) / 10
    assert times[sample(times, 1)].tolist() == [0, 1, 10, 11]


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(st.floats(0, 2), min_size=1, max_size=60), st.floats(0.1, 50))
def test_samples_rise_and_never_exceed_the_rate(steps, rate):
    times = np.cumsum(steps)
    chosen = sample(times, rate)
    assert chosen[0] == 0 and (np.diff(times[chosen]) > 0).all()
    assert len(chosen) <= (times[-1] - times[0]) * rate + 1.26


@pytest.mark.parametrize("rate", [0, -1, float("nan")])
def test_an_impossible_rate_is_refused(rate):
    with pytest.raises(SourceError, match="rate"):
        sample(np.arange(3.0), rate)
