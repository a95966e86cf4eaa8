"""Parts, for a judge that compares frames and reads nothing but the robot's motion."""

from dataclasses import replace

import numpy as np
import pytest
from support.judges import Oracle
from support.recordings import write_video
from support.scenes import WIDTH, crossing, picture

from egotsr_ros.core import Frame, State
from egotsr_ros.data.shards import ShardConfig, write_shards
from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.models.card import WEIGHTS_FILE, Card, Design, read_card
from egotsr_ros.models.checkpoint import read_arrays, read_profiles
from egotsr_ros.models.judge import Features, Model
from egotsr_ros.models.load import Loaded
from egotsr_ros.tracking.parts import unit
from egotsr_ros.tracking.tracker import LACKING
from egotsr_ros.workflows.calibrate import save_calibrated
from egotsr_ros.workflows.monitor import Monitor


class MotionReader(Model):
    """Its patches are mean colours."""

    def __init__(self, patches):
        self._patches = patches

    def encode(self, images):
        return list(map(self._encode, images))

    def _encode(self, image):
        red = np.nonzero(image[..., 0] > 3 * image[..., 2].astype(int))[1]
        colours = unit(image.reshape(12, 10, 16, 10, 3).mean((1, 3))) if self._patches else None
        return Features((red.mean() - 10) / (WIDTH - 20) if len(red) else 1.0, np.zeros(1), patches=colours)

    def ask(self, task, pairs=(), finished=()):
        return Oracle().ask(task, [(a.values, b.values) for a, b in pairs], [one.values for one in finished])

    def store(self, values):
        return np.array([values])

    def restore(self, stored):
        return stored.item()


def attempt(moving, lands):
    """A green peg lands as the block arrives."""
    places = crossing(moving=moving, after=9)
    images = list(map(picture, places))
    for place, image in zip(places, images, strict=True):
        if lands and place > 0.95:
            image[20:50, 60:100] = (10, 250, 10)
    return images


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pegs")
    videos = [write_video(folder / f"{moving}.mp4", attempt(moving, True), 3) for moving in range(20, 26)]
    episodes = open_episodes(videos, Selection(task="place the peg"))
    return write_shards(episodes, folder / "shards", ShardConfig(validation=0, test=0, workers=1))


@pytest.mark.parametrize("patches", [True, False])
def test_only_patches_refuse_a_failure_that_moves_as_the_successes_do(tmp_path, shards, patches):
    loaded = Loaded(MotionReader(patches), Card("vlm", "none", Design()))
    said = save_calibrated(loaded, [shards], (), tmp_path)["trust"][-1]
    assert ("rests on 4 runs" if patches else "has no parts") in said
    card = read_card(tmp_path)
    with read_arrays(tmp_path / WEIGHTS_FILE, "none") as arrays:
        monitor = Monitor("", replace(loaded, card=card, profiles=read_profiles(card, arrays, loaded.judge)))
    success, failure = (
        list(
            monitor.start(card.tasks[0]).run(Frame(at / 3, one) for at, one in enumerate(attempt(22, lands)))
        )
        for lands in (True, False)
    )
    assert success[-1].state is State.DONE and State.UNSURE not in {one.state for one in success}
    assert (State.DONE in {one.state for one in failure}) is not patches
    assert (failure[-1].status == LACKING) is patches


def test_the_summary_says_when_no_run_could_set_the_test_on_parts(tmp_path, shards):
    learnt = [record.name for record in shards.episodes("all")]
    measured = save_calibrated(
        Loaded(MotionReader(True), Card("vlm", "none", Design())), [shards], learnt, tmp_path
    )
    assert "parts are not checked" in measured["trust"][-1]
