"""Our labels and our strategy, in LeRobot's own commands."""

import json
import shlex
import shutil
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO

import numpy as np
import pytest

pytest.importorskip("lerobot")

import pyarrow.parquet as pq
from lerobot.datasets import LeRobotDataset
from lerobot.robots import Robot, RobotConfig
from support.commands import egotsr
from support.lerobots import CHUNK, JOINTS, REPO_ID, run, train_with_rabc, write_clip, write_dataset
from support.outputs import rows
from support.scenes import contents
from support.toys import TOYS, toys

from egotsr_ros.assets import DEMO_EPISODE, DEMO_JUDGE
from egotsr_ros.core import OutputError
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.judges.card import read_card
from egotsr_ros.workflows.label import label

FPS, LIMIT = 5, 20
"""Of a rollout, and its most seconds."""


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """A success, and an episode that undoes its work. Returns the folder, and the printed commands' flags."""
    home, printed = tmp_path_factory.mktemp("home"), StringIO()
    root = write_dataset(home / REPO_ID, [toys() + toys()[-1:], toys()[:9] + toys()[7::-1]], TOYS, 1)
    words = (
        "--judge",
        DEMO_JUDGE,
        "--no-split",
        "--write-scores",
        "--write-subtasks",
        "--out",
        home / "labels",
    )
    with redirect_stdout(printed):
        assert egotsr("label", root, *words) == 0
    lines = (shlex.split(line)[1:-1] for line in printed.getvalue().splitlines() if "lerobot-train" in line)
    return home, *(dict(word[2:].split("=") for word in line) for line in lines)


@pytest.fixture(scope="module")
def trained(labelled):
    home, flags, _ = labelled
    return train_with_rabc(home / "policy", flags | {"steps": 3, "batch_size": 6})


def test_rabc_weighs_each_row_by_our_progress(labelled, trained):
    labels = rows(labelled[0] / "labels" / "labels.csv")
    for index, weight in trained.items():
        ahead = [
            row for row in labels[index : index + CHUNK + 1] if row["episode"] == labels[index]["episode"]
        ]
        gain = float(ahead[-1]["progress"]) - float(ahead[0]["progress"])
        assert weight == pytest.approx(float(gain > 0), abs=1e-5) or 0 <= gain <= 0.01
    assert {0, 1} <= {round(weight, 4) for weight in trained.values()}


def test_sarm_trains_on_our_subtasks_and_is_then_a_judge(labelled, tmp_path, monkeypatch):
    home, _, flags = labelled
    names = list(read_card(DEMO_JUDGE).tasks[0].subtasks)
    good, undone = open_episodes(home / REPO_ID)
    assert [one.text for one in good.subtasks] == names and not undone.subtasks
    assert [one.end for one in good.subtasks] == pytest.approx([5, 10, 14], abs=1.5)
    monkeypatch.chdir(write_clip(tmp_path))
    model = {"hidden_dim": 32, "num_heads": 2, "num_layers": 1, "frame_gap": 1, "device": "cpu"}
    flags = flags | {f"reward_model.{name}": value for name, value in model.items()}
    run("train", flags | {"steps": 2, "batch_size": 2, "output_dir": "sarm"})
    saved = tmp_path / "sarm/checkpoints/last/pretrained_model"
    config = json.loads((saved / "config.json").read_text())
    assert config["sparse_subtask_names"] == config["dense_subtask_names"] == names
    assert config["sparse_temporal_proportions"] == pytest.approx([1 / 3] * 3, abs=0.1)
    assert egotsr("replay", home / REPO_ID, "--judge", saved, "--episodes", 0, "--out", "replay") == 0


def test_our_subtasks_may_be_written_again_but_a_datasets_own_are_kept(labelled, tmp_path):
    root = shutil.copytree(labelled[0] / REPO_ID, tmp_path / "toys")
    label(root, DEMO_JUDGE, tmp_path / "again", write_subtasks=True, subtasks=("a", "b", "c"), rate=1)
    assert LeRobotDataset(REPO_ID, root).meta.episodes[0]["dense_subtask_names"] == ["a", "b", "c"]
    (table,) = root.glob("meta/episodes/*/*")
    pq.write_table(pq.read_table(table).replace_schema_metadata(None), table)
    before = contents(root)
    with pytest.raises(OutputError, match="subtasks of its own"):
        label(root, DEMO_JUDGE, tmp_path / "refused", write_subtasks=True, write_scores=True)
    assert contents(root) == before


@RobotConfig.register_subclass("player")
@dataclass
class PlayerConfig(RobotConfig):
    pass


class Player(Robot):
    """Shows the next picture of the episode at each action, and then stays on its last."""

    config_class, name, is_calibrated, is_connected = PlayerConfig, "player", True, False
    action_features = dict.fromkeys(JOINTS, float)
    connect = lambda self, calibrate=True: setattr(self, "is_connected", True)  # noqa: E731
    calibrate = configure = disconnect = lambda self: None

    @property
    def observation_features(self):
        return self.action_features | {"top": toys()[0].shape}

    def play(self, images):
        self.images = list(images)

    def get_observation(self):
        return dict.fromkeys(JOINTS, 0.0) | {"top": getattr(self, "images", toys())[0]}

    def send_action(self, action):
        self.images = self.images[1:] or self.images
        return action


def roll_out(home, out, episodes, monkeypatch, **strategy):
    episodes, count = iter(episodes), len(episodes)
    monkeypatch.setattr(
        "lerobot.rollout.strategies.core.start_episode", lambda robot: robot.play(next(episodes))
    )
    dataset = {
        "repo_id": "lab/rollout_toys",
        "root": out,
        "fps": FPS,
        "num_episodes": count,
        "video": "false",
    }
    dataset |= {"episode_time_s": LIMIT, "reset_time_s": 0, "push_to_hub": "false"}
    strategy = {"type": "egotsr", "judge": DEMO_JUDGE, "reset_to_initial_position": "false"} | strategy
    flags = {"robot.type": "player", "robot.calibration_dir": home, "fps": FPS, "task": TOYS}
    flags |= {"policy.path": home / "policy/checkpoints/last/pretrained_model", "play_sounds": "false"}
    for group, values in {"dataset": dataset, "strategy": strategy}.items():
        flags |= {f"{group}.{name}": value for name, value in values.items()}
    run("rollout", flags | {"return_to_initial_position": "false"})


def test_a_judge_ends_and_marks_each_rollout(labelled, trained, tmp_path, monkeypatch):
    good = [frame.image for frame in open_episodes(DEMO_EPISODE)[0].frames(2)]
    episodes = [good, good[:14], [*good[:8], np.zeros_like(good[0])]]
    roll_out(labelled[0], tmp_path / "out", episodes, monkeypatch, allow_repeats="true", stall_timeout=4)
    done, stalled, covered = recorded = open_episodes(tmp_path / "out")
    assert [one.judged for one in recorded] == ["success", "failure", "unsure"]
    assert not any(one.outcome_known for one in recorded)  # A judge's word is not a person's.
    assert max(done.seconds, stalled.seconds) < covered.seconds and done.seconds > 26 / FPS
    table = LeRobotDataset("lab/rollout_toys", tmp_path / "out").hf_dataset.with_format("numpy")
    assert np.flatnonzero(table["next.success"][:]).tolist() == [round(done.seconds * FPS) - 1]
    assert table["egotsr.progress"][round(done.seconds * FPS) - 1] > 0.85


@pytest.mark.parametrize(
    ("strategy", "words"), [({"judge": "missing"}, "no checkpoint"), ({"camera": "wrist"}, "images.top")]
)
def test_a_wrong_judge_or_camera_gets_one_message(
    labelled, trained, tmp_path, monkeypatch, capsys, strategy, words
):
    with pytest.raises(SystemExit, match="2"):
        roll_out(labelled[0], tmp_path / "out", [[]], monkeypatch, **strategy)
    assert words in capsys.readouterr().err
