"""Telling two kinds of ending apart, on patches that are made up."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from egotsr_ros.training.head import screening
from egotsr_ros.training.head.leftovers import Leftovers
from egotsr_ros.training.head.screening import Kinds, sort_endings

RNG = np.random.default_rng(0)
TABLE, (SHUT, OPEN) = RNG.normal(size=(12, 16, 32)), RNG.normal(size=(2, 32))


def episode(name, ending):
    """A tin lies anywhere, and is shut at the start."""
    rng = np.random.default_rng(list(name.encode()))
    frames, (row, column) = np.stack([TABLE, TABLE]), rng.integers(10, size=2)
    frames[:, row : row + 2, column : column + 2] = np.array([SHUT, ending])[:, None, None]
    patches = torch.from_numpy(frames + rng.normal(0, 0.2, frames.shape))
    return SimpleNamespace(take=SimpleNamespace(name=name), plain=SimpleNamespace(patches=patches))


def tins(opened, shut):
    return [episode(f"open {n}", OPEN) for n in range(opened)] + [
        episode(f"shut {n}", SHUT) for n in range(shut)
    ]


@pytest.mark.parametrize(("opened", "shut"), [(18, 2), (11, 9), (8, 12)])
def test_the_tins_that_stay_shut_have_the_most_left_over_however_many_they_are(opened, shut):
    left = Leftovers(tins(opened, shut)).unaided(0)
    assert left[opened:].min() > left[:opened].max()


OPENED, STAYED = ["open 0", "open 1", "open 2"], ["shut 0", "shut 1", "shut 2"]


@pytest.mark.parametrize(
    ("certain", "successes", "failures", "expected"),
    [
        (False, [], [], Kinds(OPENED, STAYED, False)),
        (False, ["open 1"], [], Kinds(OPENED, STAYED)),
        (False, ["shut 1"], [], Kinds(STAYED, OPENED)),
        (False, ["open 1", "shut 1"], [], Kinds(OPENED + STAYED, [])),
        (False, [], [SHUT], Kinds(OPENED, STAYED)),
        (False, [], [OPEN], Kinds(STAYED, OPENED)),
        (False, [], [OPEN, SHUT], Kinds(OPENED, STAYED, False)),
        (True, ["shut 1"], [OPEN], Kinds(OPENED, STAYED)),
    ],
)
def test_a_stated_outcome_settles_an_open_question(monkeypatch, certain, successes, failures, expected):
    monkeypatch.setattr(screening, "_two_kinds", lambda *_: Kinds(OPENED, STAYED, certain))
    failed = [episode(f"failure {n}", ending) for n, ending in enumerate(failures)]
    assert sort_endings(tins(3, 3), failed, successes, 0) == expected
