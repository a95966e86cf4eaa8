"""LeRobot's real classes with tiny random weights: our numbers are its own."""

import shutil

import numpy as np
import pytest

pytest.importorskip("lerobot")

import torch
from lerobot import rewards
from lerobot.datasets import LeRobotDataset
from support.commands import egotsr
from support.lerobots import CAMERA, REPO_ID, write_clip, write_dataset, write_qwen
from support.outputs import rows
from support.toys import TOYS, toys

from egotsr_ros.core import ModelError, Task
from egotsr_ros.judges.base import Profile
from egotsr_ros.judges.load import load_judge
from egotsr_ros.judges.runtime import Runtime
from egotsr_ros.tracking import TrackerConfig

EXACT = {"torch_dtype": "float32", "device": "cpu"}


@pytest.fixture(scope="module")
def images():
    """Each differs from the last, as only such frames enter our window."""
    return [np.ascontiguousarray(one[::3, ::3]) for one in toys()[1:14]]


@pytest.fixture(scope="module")
def dataset(images, tmp_path_factory):
    return LeRobotDataset(REPO_ID, write_dataset(tmp_path_factory.mktemp("data") / "toys", [images], TOYS, 3))


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    return str(write_qwen(tmp_path_factory.mktemp("qwen")))


@pytest.fixture(scope="module")
def robometer(qwen, tmp_path_factory):
    model = rewards.make_reward_model(
        rewards.RobometerConfig(pretrained_path=None, base_model_id=qwen, **EXACT)
    )
    model.save_pretrained(folder := tmp_path_factory.mktemp("robometer"))
    return folder, model.eval()


def ours(name, images, task=TOYS, **runtime):
    judge = load_judge(name, Runtime("cpu", "fp32", **runtime)).judge
    source, frames = (
        judge.evidence(Task(task), Profile(Task(task), TrackerConfig(), ())),
        judge.encode(images),
    )
    for frame in frames:
        source.read([frame], None)
    return np.transpose([[*vars(frame.values.readings[task]).values()] for frame in frames])


def test_robometer_reads_each_frame_as_lerobots_scorer_does(robometer, dataset, images, capsys):
    own = rewards.make_frame_scorer(robometer[1]).score_episode(dataset, 0).signals
    progress, success = ours(robometer[0], images)
    assert np.ptp(progress) > 1e-3 and not capsys.readouterr().out
    assert progress == pytest.approx(own["robometer.progress"], abs=1e-5)
    assert success == pytest.approx(own["robometer.success_probability"], abs=1e-5)


def test_an_instruction_stays_text_and_a_camera_may_change_its_size(robometer, images):
    mixed = [images[0], images[5][::2, ::2], np.tile(images[9], (9, 9, 1))]
    assert np.isfinite(ours(robometer[0], mixed, "fold <|image_pad|> {it}")).all()


def test_topreward_gives_lerobots_chance_without_stretching_it(qwen, dataset, images, tmp_path):
    config = rewards.TOPRewardConfig(vlm_name=qwen, max_frames=len(images), num_samples=2, **EXACT)
    model = rewards.make_reward_model(config)
    model.save_pretrained(tmp_path)
    own, compute = [], model.compute_log_probability
    model.compute_log_probability = lambda batch: own.append(compute(batch)) or own[-1]
    rewards.make_frame_scorer(model).score_episode(dataset, 0)
    progress, _ = ours(tmp_path, images)
    assert np.log(progress[-1]) == pytest.approx(own[-1].item(), abs=1e-4) and progress.max() < 0.5
    assert ours("topreward", images[:2], model=qwen).max() < 0.5


def test_sarm_gives_lerobots_progress_for_the_last_seconds(dataset, images, tmp_path, monkeypatch):
    monkeypatch.chdir(write_clip(tmp_path))
    config = rewards.SARMConfig(
        hidden_dim=32, num_heads=2, num_layers=1, n_obs_steps=4, max_rewind_steps=0, device="cpu"
    )
    model = rewards.make_reward_model(config).eval()
    model.save_pretrained("sarm")
    process, _ = rewards.make_reward_pre_post_processors(config)
    process.steps[-2].eval()
    video = torch.stack([dataset[at][CAMERA] for at in range(0, 13, 3)])[None]
    keys = {"index": torch.tensor([0]), "episode_index": torch.tensor([0]), "task": TOYS}
    own = model.predict_progress(process({CAMERA: video, "observation.state": torch.zeros(1, 5, 2), **keys}))
    assert ours("./sarm", [images[0], toys()[5]]).shape == (2, 2)  # Pictures of two sizes.
    progress, _ = ours("./sarm", images)
    assert np.ptp(progress) > 1e-4 and progress[-1] == pytest.approx(own.progress[0, -1].item(), abs=1e-6)


@pytest.mark.parametrize("command", ["replay", "score", "label"])
def test_the_offline_commands_take_one_and_it_never_says_done(command, robometer, dataset, tmp_path):
    assert egotsr(command, dataset.root, "--judge", robometer[0], "--rate", 1, "--out", tmp_path / "out") == 0
    table = rows(next(one for one in (tmp_path / "out").glob("*.csv") if one.stem != "review"))
    assert table and not {"DONE", "success", "failure"} & {cell for row in table for cell in row.values()}


def test_a_model_that_cannot_be_loaded_gets_one_message(robometer, tmp_path):
    with pytest.raises(ModelError, match="not in 4bit"):
        load_judge(robometer[0], Runtime(precision="4bit"))
    shutil.copy(robometer[0] / "config.json", tmp_path)
    with pytest.raises(ModelError, match="cannot download or read"):
        load_judge(tmp_path, Runtime())
