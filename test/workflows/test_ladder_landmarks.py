"""Landmarks, for a judge that compares frames and reads nothing but the robot's motion."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from support.cards import STORED
from support.judges import Oracle
from support.recordings import write_video
from support.scenes import WIDTH, crossing, picture
from support.server import Server

from egotsr_ros.core import Frame, ModelError, State
from egotsr_ros.data.shards import ShardConfig, write_shards
from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.judges.base import Features, Model
from egotsr_ros.judges.card import WEIGHTS_FILE, Card, Design, read_card
from egotsr_ros.judges.checkpoint import read_arrays, read_profiles
from egotsr_ros.judges.head.weights import BACKBONE_FILE
from egotsr_ros.judges.landmarks import unit
from egotsr_ros.judges.load import Loaded
from egotsr_ros.judges.patch_reader import PatchReader
from egotsr_ros.tracking.tracker import LACKING
from egotsr_ros.workflows.calibrate import calibrate, save_calibrated
from egotsr_ros.workflows.monitor import Monitor


class MotionReader(Model):
    """Its patches are mean colours."""

    def encode(self, images):
        return list(map(self._encode, images))

    def _encode(self, image):
        red = np.nonzero(image[..., 0] > 3 * image[..., 2].astype(int))[1]
        colours = unit(image.reshape(12, 10, 16, 10, 3).mean((1, 3)))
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


SELECTION = Selection(task="place the peg")
OWN_PATCHES = Loaded(MotionReader(), Card("vlm", "none", Design(vision="patches")))


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pegs")
    return [write_video(folder / f"{moving}.mp4", attempt(moving, True), 3) for moving in range(20, 26)]


@pytest.fixture(scope="module")
def shards(videos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pegs") / "shards"
    return write_shards(
        open_episodes(videos, SELECTION), folder, ShardConfig(validation=0, test=0, workers=1)
    )


@pytest.fixture(scope="module")
def endpoint(videos, tmp_path_factory):
    """The checkpoint of a server that sees only the block."""
    out = tmp_path_factory.mktemp("endpoint") / "judge"
    with Server() as server:
        calibrate(videos[:3], server.url, out, selection=SELECTION)
        yield out


@pytest.fixture
def offline(monkeypatch):
    def fail(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)


def follow(monitor, lands):
    """The frames come raw, where the demonstrations were videos."""
    frames = (Frame(at / 3, one) for at, one in enumerate(attempt(22, lands)))
    return list(map(monitor.start(monitor.tasks[0]).update, frames))


def assert_only_the_success_is_done(monitor):
    success, failure = (follow(monitor, lands) for lands in (True, False))
    assert success[-1].state is State.DONE and State.UNSURE not in {one.state for one in success}
    assert State.DONE not in {one.state for one in failure} and failure[-1].status == LACKING


def test_a_judge_s_own_patches_refuse_a_failure_that_moves_as_the_successes_do(tmp_path, shards, offline):
    assert "rests on 4 runs" in save_calibrated(OWN_PATCHES, [shards], (), tmp_path)["trust"][-1]
    card = read_card(tmp_path)
    with read_arrays(tmp_path / WEIGHTS_FILE, "none") as arrays:
        profiles = read_profiles(card, arrays, OWN_PATCHES.judge, None)
    assert_only_the_success_is_done(Monitor("", replace(OWN_PATCHES, card=card, profiles=profiles)))


def test_an_endpoint_refuses_it_too_and_its_checkpoint_needs_no_download(endpoint, offline):
    assert_only_the_success_is_done(Monitor.load(endpoint))


def test_without_a_network_an_endpoint_is_calibrated_without_landmarks(
    tmp_path, videos, server, offline, caplog
):
    measured = calibrate(videos[:2], server.url, tmp_path / "out", selection=SELECTION)
    assert "has no landmarks" in measured["trust"][-1] and "facebook/dinov2-small" in caplog.text
    assert follow(Monitor.load(tmp_path / "out"), False)[-1].state is State.DONE
    added = calibrate(videos[5], tmp_path / "out", tmp_path / "more", selection=Selection(task="park"))
    assert any(f"no landmarks for {SELECTION.task!r}" in warning for warning in added["warnings"])


def test_another_task_leaves_the_first_one_s_landmarks_as_they_were(tmp_path, endpoint, videos, offline):
    calibrate(videos[5], endpoint, tmp_path / "out", selection=Selection(task="park"))
    monitor = Monitor.load(tmp_path / "out")
    first, second = monitor.loaded.profiles
    assert not np.array_equal(first.reader.basis, second.reader.basis)
    assert_only_the_success_is_done(monitor)


def test_a_stored_endpoint_of_version_6_tells_them_apart_with_a_downloaded_backbone(server):
    assert_only_the_success_is_done(Monitor.load(STORED / "version6-endpoint"))


def test_a_damaged_backbone_is_named_and_so_is_one_that_is_gone(tmp_path, endpoint, offline):
    copy = shutil.copytree(endpoint, tmp_path / "copy")
    (copy / BACKBONE_FILE).write_bytes(b"cut short")
    with pytest.raises(ModelError, match=f"{BACKBONE_FILE} is damaged"):
        Monitor.load(copy)
    (copy / BACKBONE_FILE).unlink()
    with pytest.raises(ModelError, match=f"has no {BACKBONE_FILE}"):
        Monitor.load(copy)


def test_a_fast_camera_s_patches_are_found_about_three_times_a_second(endpoint, monkeypatch):
    monitor, read, original = Monitor.load(endpoint), [], PatchReader.__call__
    monkeypatch.setattr(PatchReader, "__call__", lambda *given: read.append(1) or original(*given))
    list(map(monitor.start(monitor.tasks[0]).update, (Frame(at / 16, picture(0.4)) for at in range(16))))
    assert len(read) == 4


def test_the_summary_says_when_no_run_could_set_the_test_on_landmarks(tmp_path, shards):
    learnt = [record.name for record in shards.episodes("all")]
    assert (
        "landmarks are not checked" in save_calibrated(OWN_PATCHES, [shards], learnt, tmp_path)["trust"][-1]
    )
