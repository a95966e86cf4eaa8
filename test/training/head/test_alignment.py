from dataclasses import replace

import numpy as np
import pytest
import torch
from support.takes import take

from egotsr_ros.training.head.alignment import align, contradicting, end_early, reconcile
from egotsr_ros.training.head.dataset import Demonstration, Views
from egotsr_ros.training.head.ridge import Ridge

COUNT = 40
CLOCK = torch.linspace(0, 1, COUNT)
WAVES = torch.randn(2, 4, 16, generator=torch.Generator().manual_seed(0)) * 4


def demo(name, truth=CLOCK, **fields):
    """An episode labelled by the clock, whose features show `truth`."""
    noise = torch.randn(COUNT, 4, 16, generator=torch.Generator().manual_seed(name)) / 20
    features = torch.sin(truth[:, None, None] * WAVES[0] + WAVES[1]) + noise
    views = Views(range(COUNT), features, torch.empty(0))
    return Demonstration(take(CLOCK, name, **fields), views, views, CLOCK)


def test_held_out_predictions_ignore_the_episode_s_own_labels():
    ridge = Ridge([demo(number).plain.cells for number in range(6)], 0.3, 0.1)
    targets = CLOCK.repeat(6)[:, None]
    flipped = torch.cat([1 - targets[:COUNT], targets[COUNT:]])
    assert ridge.held_out(flipped)[:COUNT] == pytest.approx(ridge.held_out(targets)[:COUNT], abs=1e-4)
    assert (ridge.held_out(targets) - targets).abs().mean() < 0.03


def test_an_episode_that_runs_backwards_is_found():
    demos = [demo(number) for number in range(8)]
    assert contradicting(demos) == []
    assert [found.take.record.name for found in contradicting([*demos, demo(8, 1 - CLOCK)])] == ["8"]


def test_alignment_sees_through_a_pause_but_leaves_annotated_episodes_alone():
    paused = torch.tensor(np.interp(CLOCK, [0, 0.1, 0.6, 1], [0, 0.2, 0.2, 1]), dtype=torch.float32)
    others = [demo(number) for number in range(8)]
    aligned = align([demo(9, paused), *others])[0].completion
    assert (aligned - paused).abs().mean() < 0.5 * (CLOCK - paused).abs().mean()
    assert (aligned.diff() >= 0).all() and (aligned[0], aligned[-1]) == (0, 1)
    assert torch.equal(align([demo(9, paused, subtasks=("a",)), *others])[0].completion, CLOCK)


def test_an_extra_camera_takes_its_completion_and_its_fate_from_the_first():
    demos = [demo(number) for number in range(8)] + [demo(8, 1 - CLOCK)]
    extra = [replace(one, take=replace(one.take, camera=1), completion=CLOCK**3) for one in demos]
    kept, backwards = reconcile(demos + extra)
    assert backwards == ["8"] and len(kept) == 16
    assert kept[8].completion == pytest.approx(kept[0].completion)


def test_an_episode_is_finished_from_the_last_big_change_unless_its_subtasks_say_when():
    settled = torch.where(torch.arange(COUNT) < 36, 0.7 * CLOCK, 1)
    early = end_early(demo(0, settled))
    assert early.finished.nonzero()[0] == 36 and early.unfinished[:36].all()
    assert early.take.record.completion[35:37] == pytest.approx((0.94, 1), abs=0.01)
    assert torch.equal(end_early(demo(0, settled, subtasks=("a",))).completion, CLOCK)
