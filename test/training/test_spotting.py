"""Frames of patches in which a toy is one marked patch: on the table, or in the bin."""

import math

import pytest
import torch

from egotsr_ros.core import Outcome, Progress, State, Task
from egotsr_ros.data.shards import EpisodeRecord
from egotsr_ros.models.spotter import completion
from egotsr_ros.training import calibration, trust
from egotsr_ros.training.demonstrations import Demonstration
from egotsr_ros.training.spotting import ceilings, fit_spotter, new_spotter

TOYS = 3


def frames(*states):
    """Each state says which toys are in the bin. The others lie anywhere on the left."""
    patches = torch.randn(len(states), 6, 16, 8) / 20
    for frame, state in zip(patches, states, strict=True):
        for toy, done in enumerate(state):
            row, column = (toy * 2, 15) if done else (torch.randint(6, ()), torch.randint(6, ()))
            frame[row, column, toy] += 3
    return patches


def demo(patches, curve, outcome=Outcome.SUCCESS, lesson=0):
    times = tuple(range(len(curve)))
    record = EpisodeRecord("one", "tidy", "top", "train", outcome, (), times, 0, len(times) - 1, curve, times)
    return Demonstration(
        record, lesson, times, torch.empty(0), patches, torch.tensor(curve, dtype=torch.float32)
    )


def test_a_toy_left_out_holds_completion_back_though_only_successes_were_taught():
    torch.manual_seed(0)
    steps = [[toy < done for toy in range(TOYS)] for done in range(TOYS + 1)] * 40
    patches = frames(*steps)
    spotter = new_spotter(patches, 1)
    fit_spotter(spotter, [demo(spotter.reduce(patches), [sum(s) / TOYS for s in steps])], 1, math.inf, 200)
    with torch.no_grad():
        odds = spotter(spotter.reduce(frames([1, 1, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1])))[:, 0]
    assert completion(odds).tolist() == pytest.approx([1, 2 / 3, 1 / 3, 0], abs=0.1)
    assert (odds[:, -1] > 0).tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    ("curve", "most"),
    [
        ([0, 0.1, 0.2, 0.2, 0.2, 0.2, 0.6, 0.9], 0.27),
        ([0, 0.2, 0.4, 0.5, 0.1, 0.7], 0.37),
        ([0, 0, 0, 0, 0, 0.2, 0.4], 0.95),
    ],
)
def test_a_failure_gets_no_further_than_where_it_stopped_and_a_late_start_is_no_stop(curve, most):
    found = ceilings(range(len(curve)), torch.tensor(curve))
    assert found[0] == pytest.approx(0.95) and found[-1] == pytest.approx(most)


def test_patience_covers_a_pause_that_demonstrations_make():
    steady = torch.linspace(0, 1, 11).tolist()
    assert calibration.pace([demo(None, steady)]).patience == calibration.LEAST_PATIENCE
    assert calibration.pace([demo(None, steady[:5] + [0.4] * 4 + steady[5:])]).patience == 10


def rehearsal(states, outcome=Outcome.SUCCESS, errors=(0.0,)):
    estimates = [Progress(0, 0.5 + errors[at % len(errors)], 1.0, state) for at, state in enumerate(states)]
    return calibration.Rehearsal(demo(None, [0.5] * len(states), outcome), estimates)


def test_confidence_is_no_higher_than_the_share_of_hits():
    hits = calibration.hits([rehearsal([State.ADVANCING] * 400, errors=(0.0, 0.05, 0.3, -0.2))])
    assert hits[-1] == pytest.approx(0.5, abs=0.01) and list(hits) == sorted(hits)
    assert calibration.hits([]) == (0, 0.5)


def test_the_user_is_told_of_a_failure_that_passed_as_done():
    good = rehearsal([State.ADVANCING, State.DONE, State.REGRESSING])
    bad = [rehearsal([State.ADVANCING, last], Outcome.FAILURE) for last in (State.STALLED, State.DONE)]
    found = {"pairs": {"long": {"accuracy": 99}}, **calibration.tally([good, *bad])}
    assert trust.trust(found)[1:] == [
        "DONE came in 1 of 1 successes, and a needless alarm in 0.",
        "Of 2 failures, 1 raised an alarm and 1 passed as DONE.",
    ]
    assert any("do not act on DONE" in line for line in trust.warnings(found, 400, [good.demo] * 10))
    advice = trust.advice(found, [Task("tidy")], [good.demo] * 12 + [bad[0].demo] * 2)
    assert advice[0].startswith("3 failed attempts at 'tidy'") and "end much like a success" in advice[1]
    assert "under 95%" in trust.trust(calibration.tally([good, bad[0]]))[-1]
