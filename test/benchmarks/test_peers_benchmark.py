from dataclasses import asdict
from types import SimpleNamespace

import numpy as np
import pytest
from support.peers import FRAMES, RECORD, assert_causal, demonstrations, run

from benchmarks.cache import kept
from benchmarks.failures.trials import Truth, derived
from benchmarks.peers import __main__ as command
from benchmarks.peers import untrained
from benchmarks.peers.episodes import Reading, runs, thinned
from benchmarks.peers.features import stored
from benchmarks.peers.scores import Answer, answer, row
from benchmarks.real.datasets import Facts
from benchmarks.real.experiments import Experiment
from egotsr_ros.core import EgotsrError


def said(kind, score):
    return answer(Truth(kind, [None] * len(score), []), Reading(None, [np.array(score)]))


@pytest.mark.parametrize("learn", [untrained.length, untrained.nearest, untrained.transport])
def test_no_peer_sees_a_later_frame(learn):
    assert_causal(learn(demonstrations()))


@pytest.mark.parametrize("learn", [untrained.nearest, untrained.transport])
def test_a_peer_with_features_follows_a_run_there_and_back(learn):
    order = [*range(20), *range(20, -1, -1)]
    completion = learn(demonstrations())(run()[order]).completion
    assert np.abs(completion - np.array(RECORD.completion)[order]).mean() < 0.06


def test_sinkhorn_s_plan_has_the_masses_that_were_asked_for():
    kernel, masses = np.random.default_rng(0).random((2, 4, 3)), np.array([0.5, 0.3, 0.2])
    left, right = untrained.sinkhorn(kernel, masses, np.ones((2, 1, 4)), 50)
    for plan in left.swapaxes(1, 2) * kernel * right.swapaxes(1, 2):
        assert plan.sum(0) == pytest.approx(masses)
        assert plan.sum(1) == pytest.approx([0.25] * 4)


def test_each_set_gets_its_own_best_threshold_and_hold():
    blip = [said("good", [0, 5, 5, 5]), said("failed", [0, 9, 0, 0])]
    higher = [said("good", [20] * 4), said("good", [10] * 4), said("failed", [15] * 4)]
    assert row([blip, higher])["outcome errors"] == "1 of 5"


def test_a_peer_that_says_finished_at_once_is_wrong_only_on_cut_runs():
    found = row([[said(kind, [1] * 4) for kind in ("good", "cut short", "frozen")]])
    assert (found["outcome errors"], found["with cut runs"]) == ("0 of 1", "1 of 2")


def test_a_peer_may_call_nothing_finished():
    assert row([[said(kind, [1] * 4) for kind in ("good", "failed", "failed")]])["outcome errors"] == "1 of 3"


def test_the_length_tells_failures_that_ran_out_of_time():
    follow = untrained.length(demonstrations())
    answers = [
        answer(Truth(kind, [None] * count, []), follow(np.empty((count, 0))))
        for kind, count in (("good", 30), ("failed", 60))
    ]
    assert row([answers])["outcome errors"] == "0 of 2"


def test_the_head_gets_no_hindsight():
    answers = [Answer("good", [0, 1], [0.1, 0.7], (), False), Answer("frozen", [0.5], [1], (), True)]
    assert [*row([answers]).values()] == ["1 of 1", "1 of 1", "0.200", "0.300"]


def test_peers_get_the_head_s_runs():
    data = SimpleNamespace(truth=lambda _: RECORD, facts=Facts())
    (own,) = runs(Experiment("any", disturbs=1), data, [RECORD])
    images = [np.full((16, 16, 3), 20 + 5 * number, np.uint8) for number in range(FRAMES)]
    assert own == [
        (trial.truth, [round(frame.image.mean() / 5) - 4 for frame in trial.frames])
        for trial in derived(RECORD, images, ())
    ]


def test_thinning_keeps_the_whole_ending():
    assert thinned(RECORD, 1).tolist() == [*range(2, 24, 3), *range(25, FRAMES)]


def test_a_frame_is_encoded_once(tmp_path):
    seen = []

    def encode(images):
        seen.extend(images)
        return np.array([[10 * one] for one in images])

    def ask(*frames):
        return stored(tmp_path / "episode.npy", encode, lambda: range(9), frames)

    _, seconds = ask(0, 3)
    assert ask(3, 1, 0)[0].tolist() == [[30], [10], [0]]
    assert seen == [0, 3, 1]
    assert ask(0, 3)[1] == seconds


def test_kept_answers_are_refused_when_the_head_s_runs_have_changed(tmp_path, monkeypatch):
    own = Answer("good", [0, 1], [0, 1], [1])
    kept(tmp_path / "folds/set/0/evidence.npz", dict)
    kept(tmp_path / "peers/set/0/sarm.json", lambda: {"answers": [asdict(own)]})
    monkeypatch.setattr(command.head, "answers", lambda _: [own])
    assert command.compare("set", 1, ["sarm"], tmp_path, tmp_path)["sarm"] == [own]
    monkeypatch.setattr(command.head, "answers", lambda _: [own, own])
    with pytest.raises(EgotsrError, match="different runs of set"):
        command.compare("set", 1, ["sarm"], tmp_path, tmp_path)
