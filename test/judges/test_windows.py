"""The judge for models that read a window of frames, around a model whose answers are known."""

import json
import sys

import numpy as np
import pytest
from support.commands import egotsr
from support.recordings import write_video

from egotsr_ros.core import EgotsrError, Frame, ModelError, State, Task
from egotsr_ros.data.sources import Selection
from egotsr_ros.judges.card import Card, Served, find_card
from egotsr_ros.judges.lerobot.judge import WindowJudge
from egotsr_ros.judges.lerobot.window import KEPT, LastSeconds, Reading, WholeAttempt
from egotsr_ros.judges.load import Loaded
from egotsr_ros.workflows.calibrate import calibrate
from egotsr_ros.workflows.monitor import Monitor

TASK = Task("push the block")


def picture(share, noise=0):
    image = np.full((96, 256, 3), 60, np.uint8)
    image[30:60, (left := round(share * 220)) : left + 36] = 230
    return image + np.random.default_rng(noise).integers(0, 4, image.shape, np.uint8)


class Scripted:
    """Sees where the block is, and answers with a function of the window's places."""

    engine = precision = "none"

    def __init__(self, answer):
        self.answer, self.windows = answer, []

    def prepare(self, images):
        return [int(np.argmax(one[len(one) // 2, :, 0] > 150)) / one.shape[1] * 256 / 220 for one in images]

    def past(self):
        return WholeAttempt(4)

    def read(self, instruction, window):
        self.windows.append(window)
        return Reading(self.answer(window), 0.99 if window[-1] > 0.97 else 0.01)


def monitor(model, **options):
    return Monitor("", Loaded(WindowJudge(model), Card("lerobot", "model", Served())), **options)


def follow(judge, shares):
    return list(
        map(judge.start(TASK).update, (Frame(n / 3, picture(share, n)) for n, share in enumerate(shares)))
    )


@pytest.mark.parametrize("past", [lambda: WholeAttempt(4), lambda: LastSeconds(9)])
def test_a_frozen_picture_gains_nothing_even_from_a_model_that_trusts_its_past(past):
    model = Scripted(np.mean)  # It would creep up as the frozen frame filled the window.
    model.past = past
    estimates = follow(monitor(model), [*np.linspace(0, 0.6, 15), *[0.6] * 200])
    assert all(window == model.windows[14] for window in model.windows[14:])
    assert estimates[-1].completion < estimates[20].completion + 0.005
    assert estimates[-1].state is State.STALLED


def test_a_model_that_stays_low_until_the_end_raises_no_early_stall():
    estimates = follow(monitor(Scripted(lambda window: window[-1] ** 40)), np.linspace(0, 1, 90))
    assert State.STALLED not in {one.state for one in estimates}


def test_the_window_reaches_from_the_start_to_now_in_bounded_memory():
    past = WholeAttempt(4)
    for frame in range(5000):
        window, even = past.window(frame), np.linspace(0, frame, 4, dtype=int)
        assert np.abs(window - even).max() <= (frame > KEPT) * 2 * frame / KEPT and window[-1] == frame
        past.add(frame)
    assert len(past._frames) <= KEPT


def test_the_last_seconds_begin_with_the_first_frame():
    past = LastSeconds(4)
    windows = [(past.window(frame), past.add(frame))[0] for frame in range(20)]
    assert (windows[0], windows[4], windows[19]) == ([0] * 4, [0, 0, 1, 4], [10, 13, 16, 19])


def test_an_attempt_after_a_reset_is_read_without_the_last_one():
    model = Scripted(lambda window: window[-1])
    follow(monitor(model), [*np.linspace(0, 1, 12), 0.5, *np.linspace(0, 0.3, 5)])
    assert model.windows[-1] == sorted(model.windows[-1])


def test_only_a_trusted_model_says_done_before_it_is_calibrated():
    shares = [*np.linspace(0, 1, 20), *[1] * 8]
    wary, trusting = (
        follow(monitor(Scripted(lambda window: window[-1]), trust_untested=trust), shares)[-1]
        for trust in (False, True)
    )
    assert (wary.state, trusting.state) == (State.UNSURE, State.DONE) and "never tested" in wary.status


def test_a_covered_lens_is_unsure_and_never_enters_the_window():
    model = Scripted(lambda window: window[-1])
    frames = [picture(0.2), np.zeros((96, 256, 3), np.uint8), picture(0.3), picture(0.4)]
    estimates = list(map(monitor(model).start(TASK).update, map(Frame, range(4), frames)))
    assert estimates[1].state is State.UNSURE and min(model.windows[-1]) > 0.1


def test_an_answer_that_is_no_number_or_a_goal_image_is_refused():
    with pytest.raises(ModelError, match="not a number"):
        follow(monitor(Scripted(lambda window: np.nan)), [0.5])
    with pytest.raises(EgotsrError, match="no goal image"):
        monitor(Scripted(np.mean)).start(TASK, goal_image="goal.png")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/config.json").write_text(json.dumps({"type": "robometer"}))
    return tmp_path / "model"


def calibrated(folder, monkeypatch, answer):
    monkeypatch.setattr(
        "egotsr_ros.judges.lerobot.judge.load_lerobot", lambda card, *_: (WindowJudge(Scripted(answer)), card)
    )
    monkeypatch.setattr("egotsr_ros.workflows.calibrate._with_backbone", lambda loaded, _: (loaded, None))
    (demos := folder.with_name("demos")).mkdir()
    for n in range(6):
        write_video(demos / f"{n}.mp4", [picture(at, n) for at in (*np.linspace(0, 1, 24 + n), 1, 1, 1)], 3)
    calibrate(demos, folder, folder.with_name("judge"), selection=Selection(task=TASK.instruction))
    return Monitor.load(folder.with_name("judge"))


def test_calibration_gives_a_model_the_tasks_scale_and_grounds_for_done(folder, monkeypatch):
    judge = calibrated(folder, monkeypatch, lambda window: 0.2 + 0.4 * (window[-1] - window[0]) ** 2)
    good, short = (follow(judge, [*np.linspace(0, end, 25), *[end] * 8])[-1] for end in (1, 0.5))
    assert judge.loaded.card.calibration["validation"]["pairs"]["long"]["accuracy"] == 100
    assert good.state is State.DONE and short.state is not State.DONE
    assert short.completion == pytest.approx(0.5, abs=0.08)


def test_a_model_that_sees_no_progress_is_not_calibrated(folder, monkeypatch):
    with pytest.raises(ModelError, match="sees no progress"):
        calibrated(folder, monkeypatch, lambda window: 0.9)
    assert not folder.with_name("judge").exists()


def test_lerobots_models_are_told_by_their_config(folder, monkeypatch):
    assert find_card(folder).kind == find_card("topreward").kind == "lerobot"
    monkeypatch.chdir(folder.parent)
    (folder.parent / "lerobot").mkdir()
    assert find_card("lerobot/Robometer-4B").base == "lerobot/Robometer-4B"
    (folder / "config.json").write_text(json.dumps({"type": "act"}))
    with pytest.raises(ModelError, match="type 'act'"):
        find_card(folder)


def test_without_lerobot_a_model_on_the_hub_names_the_extra(folder, monkeypatch, capsys):
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: folder)
    monkeypatch.setitem(sys.modules, "egotsr_ros.judges.lerobot.models", None)
    video = write_video(folder / "a.mp4", [picture(0), picture(1)], 1)
    words = ("--judge", "lab/model", "--task", "push", "--out", folder.with_name("out"))
    assert egotsr("replay", video, *words) == 2 and 'pip install ".[lerobot]"' in capsys.readouterr().err
