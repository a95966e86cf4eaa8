"""The checks run in another process, so that the simulator's OpenGL library stays out of this one."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from ctypes.util import find_library
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(
    not (find_spec("mujoco") and find_library("OSMesa")), reason="the simulator needs mujoco and libosmesa6"
)


def frames_have_their_coming_poses():
    from benchmarks.policy.cloning import demonstrate
    from benchmarks.policy.demonstrations import POOR, episodes

    played = episodes(0, 12)
    assert [one.mishap for one in played[1::2]] == list(POOR) and not any(one.mishap for one in played[::2])
    shown = demonstrate(played[0])
    heights, rises = shown.states[:, 0], shown.chunks[:, 2]
    assert heights[1:] == pytest.approx((heights + rises)[:-1]) and shown.completion[-1] == 1


def a_gain_has_full_weight_a_loss_none_and_a_pause_some():
    from benchmarks.policy.demonstrations import rabc_weights

    weights = rabc_weights([np.array([0, 0.2, 0.2, 0.1]), np.array([np.nan, 0.9])], chunk=1)
    pause = 0.5 - 0.02 / (4 * np.std([0.2, 0, -0.1, 0, 0]))
    assert weights == pytest.approx([1, pause, 0, pause, 1, pause])


def frames_without_weight_teach_nothing_and_standing_still_places_nothing():
    cloning = import_module("benchmarks.policy.cloning")
    cloning.STEPS = 60
    chunks = np.repeat([[-0.01], [0.01], [0.02], [0.03], *[[-0.05]] * 9], 5 * cloning.CHUNK, axis=1)
    policy = cloning.clone(np.zeros((13, 10)), chunks, np.repeat([1.0, 0], [4, 9]), seed=0)
    assert policy(np.zeros(10)).mean() == pytest.approx(0.015, abs=0.007)
    assert cloning.roll_out(lambda _: np.zeros((cloning.CHUNK, 5)), 0, 0) == 0


def gains_are_paired_by_seed():
    from benchmarks.policy.__main__ import BASELINE, table

    printed = table({BASELINE: [[0, 0], [3, 0], [3, 2]], "better": [[3, 0], [3, 3], [3, 3]]})
    assert "| better | 83% (44 to 97) | 50, 100, 100 | +50 (+50 to +50) | 2.50 |" in printed


@pytest.fixture(scope="module")
def elsewhere():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize(
    "check",
    [
        frames_have_their_coming_poses,
        a_gain_has_full_weight_a_loss_none_and_a_pause_some,
        frames_without_weight_teach_nothing_and_standing_still_places_nothing,
        gains_are_paired_by_seed,
    ],
)
def test_the_benchmark(elsewhere, check):
    elsewhere.submit(check).result()
