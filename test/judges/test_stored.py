"""A stored checkpoint of each format version, on its real base model, with an episode that it never saw."""

import json

import numpy as np
import pytest
from support.cards import STORED, copy_stored

from egotsr_ros.assets import DEMO_EPISODE
from egotsr_ros.core import Frame, State, Task
from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.judges.card import CARD_FILE, read_card
from egotsr_ros.judges.migrations.cards import FORMAT_VERSION
from egotsr_ros.workflows.alias import add_alias
from egotsr_ros.workflows.calibrate import calibrate
from egotsr_ros.workflows.monitor import Monitor

EPISODES = {
    1: (STORED / "version1" / "episode.mp4", (5.56, 10.75, 15.86)),
    **dict.fromkeys((2, 3, 4, 5), (DEMO_EPISODE, (4.77, 8.72, 12.55))),
}
"""With the times at which the simulator saw each toy lie in the bin."""
WITHIN = {1: 0.06, 2: 0.04}


def curve(name):
    return json.loads((STORED / name / "curve.json").read_text())


def assert_as_before(estimates, name, within=0.02):
    before = curve(name)
    assert [one.completion for one in estimates] == pytest.approx(before["completion"], abs=within)
    assert [one.state is State.DONE for one in estimates] == [one == "DONE" for one in before["state"]]


def run(folder, rate, episode=DEMO_EPISODE):
    monitor = Monitor.load(folder, "cpu")
    return list(map(monitor.start(monitor.tasks[0]).update, open_episodes(episode)[0].frames(rate)))


@pytest.fixture(scope="module", params=EPISODES)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def follow(version, tmp_path_factory):
    monitor = Monitor.load(copy_stored(f"version{version}", tmp_path_factory.mktemp("head") / "judge"), "cpu")

    def follow(frames):
        tracker = monitor.start(monitor.tasks[0])
        return [tracker.update(frame) for frame in frames]

    return follow


@pytest.fixture(scope="module")
def frames(version):
    (episode,) = open_episodes(EPISODES[version][0])
    return list(episode.frames(rate=1))


def test_a_stored_checkpoint_follows_the_true_progress(version, follow, frames):
    landings, estimates = EPISODES[version][1], follow(frames)
    truth = np.interp([frame.time for frame in frames], (1, *landings), np.linspace(0, 1, 4))
    assert [estimate.completion for estimate in estimates] == pytest.approx(truth, abs=0.08)
    done = [estimate.time for estimate in estimates if estimate.state is State.DONE]
    assert done[0] == pytest.approx(landings[-1], abs=2) and done[-1] == frames[-1].time


@pytest.mark.parametrize("grey", [8, 128, 250])
def test_a_covered_lens_is_unsure_and_the_judge_recovers(follow, frames, grey):
    last = frames[-1].image
    cover = np.random.default_rng(0).normal(grey, 3, last.shape).clip(0, 255).astype(np.uint8)
    estimates = follow(Frame(time, image) for time, image in enumerate([last, cover, last, last]))
    assert [estimates[1].state, estimates[3].state] == [State.UNSURE, State.DONE]


def test_each_version_gives_the_curve_that_it_gave(version, follow, frames):
    assert_as_before(follow(frames), f"version{version}", WITHIN.get(version, 0.02))


@pytest.mark.parametrize("number", range(6, FORMAT_VERSION + 1))
def test_a_head_with_a_scale_gives_the_curve_that_it_gave(tmp_path, number):
    """These versions hold the same weights, from ten successes without subtasks."""
    assert_as_before(run(copy_stored(f"version{number}", tmp_path / "judge"), 1), "version6")


def test_stored_stages_name_the_subtasks(tmp_path):
    estimates = run(copy_stored("version10", tmp_path / "judge"), 3)
    changed = [next(one for one in estimates if one.subtask == f"step {n} of 3").completion for n in (2, 3)]
    assert changed == pytest.approx([0.3, 0.65], abs=0.08) and estimates[-1].finished_subtasks == 3


def test_a_stored_backdrop_and_the_landmarks_places_are_read(tmp_path):
    (profile,) = Monitor.load(copy_stored("version11", tmp_path / "judge"), "cpu").loaded.profiles
    assert profile.landmarks.places.shape == (*profile.landmarks.usual.shape, 2)
    assert 0.3 < profile.landmarks.backdrop.any(2).mean() < 1


@pytest.mark.parametrize("number", [1, 2])
def test_calibrating_a_head_that_had_a_language_model_converts_it(tmp_path, number):
    name, episode, out = f"version{number}", EPISODES[number][0], tmp_path / "out"
    calibrate(episode, STORED / name, out, selection=Selection(task="put the toys in the bin"))
    assert json.loads((out / CARD_FILE).read_text())["version"] == FORMAT_VERSION
    assert read_card(out).calibration["validation"]["ends_recognised"] == 1
    found = [one.completion for one in run(out, 0.25, episode)]
    assert found == pytest.approx(curve(name)["completion"][::4], abs=WITHIN[number])


def test_an_alias_converts_a_version_2_head_with_its_bar(tmp_path):
    folder = copy_stored("version2", tmp_path / "judge")
    unconverted = read_card(folder).entries[0].config.finished_above
    add_alias(folder, "tidy up")
    assert read_card(folder).find("tidy up").config.finished_above != unconverted
    assert_as_before(run(folder, 1), "version2", WITHIN[2])


@pytest.mark.parametrize("name", ["version3-vlm", "version5-vlm"])
def test_a_vlm_judge_gives_the_curve_that_it_gave(tmp_path, name):
    assert_as_before(run(copy_stored(name, tmp_path / "judge"), 0.5), name, 0.03)


def test_a_trained_json_gives_the_answers_and_the_curve_that_it_gave():
    before, monitor = curve("trained1"), Monitor.load(STORED / "trained1", "cpu", precision="fp32")
    frames, task, judge = (
        list(open_episodes(DEMO_EPISODE)[0].frames(0.25)),
        Task("put the toys in the bin"),
        monitor.loaded.judge,
    )
    encoded = judge.encode([frame.image for frame in frames])
    answers = judge.ask(task, [(one, encoded[0]) for one in encoded[1:]], encoded)
    odds = [*(value for one in answers.verdicts for value in (one.forward, one.inverse)), *answers.finished]
    assert odds == pytest.approx(before["odds"], abs=0.02) and monitor.tasks == ()
    assert_as_before(list(map(monitor.start(task).update, frames)), "trained1", 0.04)
