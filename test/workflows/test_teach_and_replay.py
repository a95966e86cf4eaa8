"""The whole offline path through the command line, on a tiny model that really learns."""

import csv
import json
import pickle
import shlex
import shutil
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
from safetensors.numpy import load_file, save
from support.commands import UNHURRIED, egotsr
from support.outputs import metrics
from support.recipes import change_recipe
from support.recordings import write_video
from support.scenes import compressed, crossing, picture

from egotsr_ros.calibration import evidence as following
from egotsr_ros.cli.main import main
from egotsr_ros.core import EgotsrError, Frame, State, Task
from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.judges.card import read_card
from egotsr_ros.judges.head.engines import OnnxEngine
from egotsr_ros.reports.curves import spearman
from egotsr_ros.training.head import dataset, fit
from egotsr_ros.training.head import teach as head_teach
from egotsr_ros.workflows import teach
from egotsr_ros.workflows.bench import bench
from egotsr_ros.workflows.evaluate import evaluate
from egotsr_ros.workflows.monitor import Monitor
from egotsr_ros.workflows.replay import replay

TASK = "push the block"


def film(path, positions, seed=0):
    rng = np.random.default_rng(seed)
    light = rng.uniform(0.9, 1.0)
    return write_video(path, [(picture(position) * light).astype(np.uint8) for position in positions], 3)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for number in range(10):
        film(folder / f"take_{number}.mp4", crossing(moving=22 + number), number)
    film(folder / "reset.mp4", crossing()[::-1])
    (folder / "broken.mp4").write_bytes(b"not a video")
    return folder


@pytest.fixture(scope="module")
def judge(tmp_path_factory, videos, tiny_backbone):
    out = tmp_path_factory.mktemp("taught") / "judge"
    with pytest.MonkeyPatch.context() as patch:
        change_recipe(patch, max_steps=500)
        options = ["--minutes", UNHURRIED]
        assert egotsr("teach", videos, "--task", TASK, "--out", out, *options) == 0
    return out


def replayed(tmp_path, judge, positions, *options):
    video = film(tmp_path / "new.mp4", positions, seed=99)
    assert egotsr("replay", video, "--judge", judge, "--out", tmp_path / "out", *options) == 0
    with (tmp_path / "out" / "progress.csv").open() as file:
        rows = list(csv.DictReader(file))
    return [float(row["completion"]) for row in rows], [row["state"] for row in rows]


def test_the_card_tells_what_was_taught_and_left_out(judge):
    card = read_card(judge)
    measured, episodes = card.calibration, card.calibration["episodes"]
    assert (card.kind, card.tasks, card.training["steps"]) == ("head", (Task(TASK),), 500)
    files = ["backbone.safetensors", "episodes", "judge.json", "judge.safetensors"]
    assert sorted(path.name for path in judge.iterdir()) == files
    assert [entry["name"] for entry in episodes["left_out"]] == ["broken", "reset"]
    assert episodes["validation"] and not set(episodes["validation"]) & set(episodes["train"])
    assert measured["validation"]["pairs"]["long"]["accuracy"] > 90
    assert any("No failure was tested" in line for line in measured["trust"])
    assert any("5 failed attempts" in line for line in measured["advice"])


def test_the_summary_leads_with_a_verdict_and_ends_with_a_command_that_runs(tmp_path, videos, judge, capsys):
    out, words = tmp_path / "Al's judge", ["--task", "push Al's block", "--episodes", "0-6"]
    with pytest.MonkeyPatch.context() as patch:
        change_recipe(patch, max_steps=20)
        assert egotsr("teach", videos, *words, "--minutes", UNHURRIED, "--out", out) == 0
    first, *lines, last = capsys.readouterr().out.splitlines()
    assert first == f"{out} is not fit to use:"
    assert sum("False alarms came in" in line for line in lines) == 1
    assert any(line.startswith("  reset: left out: it runs the opposite way") for line in lines)
    assert main(shlex.split(last)[1:]) == 0
    replayed = {one["name"] for one in metrics(tmp_path / "Al's judge-replay")["episodes"]}
    assert replayed == {one["name"] for one in read_card(out).calibration["look_at"]} - {"broken"}


def test_replay_leads_with_outcomes_and_fills_in_the_command_that_adds_a_run(tmp_path, judge, capsys):
    film(tmp_path / "my runs/a.mp4", crossing(moving=25), 98)
    film(tmp_path / "my runs/b.mp4", crossing()[:14] + (0.5,) * 30, 99)
    assert egotsr("replay", tmp_path / "my runs", "--judge", judge, "--out", tmp_path / "out") == 0
    first, good, stuck, *_, last = capsys.readouterr().out.splitlines()
    assert first == "DONE came in 1 of 2 episodes, and an alarm in 1."
    assert good.startswith("  a: DONE at") and "never DONE" in stuck and "STALLED at" in stuck
    _, name, source, *rest = shlex.split(last)
    assert (name, source) == ("teach", str(tmp_path / "my runs"))
    assert rest == ["--episodes", "1", "--from", str(judge), "--out", f"{judge}-new"]


def test_a_new_episode_rises_and_ends_done(tmp_path, judge):
    positions = crossing(moving=25)
    curve, states = replayed(tmp_path, judge, positions)
    assert np.abs(np.array(curve) - positions).mean() < 0.08
    assert states[-1] == "DONE" and "DONE" not in states[:-10]


def test_a_recording_that_stops_at_its_outcome_is_not_called_unfinished(tmp_path, judge, capsys):
    positions = crossing(moving=25)
    _, states = replayed(tmp_path, judge, positions)
    shutil.rmtree(tmp_path / "out")
    capsys.readouterr()
    assert "DONE" not in replayed(tmp_path, judge, positions[: states.index("DONE")])[1]
    said = capsys.readouterr().out
    assert "stopped before DONE could be confirmed" in said and "never" not in said
    assert "stopped before DONE could be confirmed" in (tmp_path / "out" / "report.html").read_text()


def test_backwards_it_falls(tmp_path, judge):
    curve, states = replayed(tmp_path, judge, crossing()[::-1])
    assert spearman(range(len(curve)), curve) < -0.9 and states[-1] == "STARTING"  # As a reset does.


def test_a_robot_that_stops_halfway_stalls(tmp_path, judge):
    curve, states = replayed(tmp_path, judge, crossing()[:14] + (0.5,) * 30)
    assert max(curve) < 0.65 and states[-1] == "STALLED"


def test_a_failure_is_shown_beside_an_ending_only_while_the_judge_holds_its_episodes(tmp_path, judge):
    shared = shutil.copytree(judge, tmp_path / "shared", ignore=shutil.ignore_patterns("episodes"))
    pictures = []
    for folder in (judge, shared):
        monitor = Monitor.load(folder)
        estimate = monitor.start(monitor.tasks[0]).update(Frame(0, compressed(picture(0.3))))
        pictures.append(pickle.loads(pickle.dumps(estimate)).flaw.ending())
    assert pictures[0][60, 150, 0] > 200 and pictures[1] is None  # The block is at the right.


def test_an_unknown_task_is_unsure(tmp_path, judge):
    assert set(replayed(tmp_path, judge, crossing(), "--task", "fold the towel")[1]) == {"UNSURE"}


def test_a_reference_gives_a_judge_a_task_that_it_was_not_taught(tmp_path, judge):
    # To a random backbone, the block looks the same at either edge of the picture.
    done = np.array(crossing(before=5, after=4))
    back = 1 - 0.8 * done
    reference = film(tmp_path / "reference.mp4", back)
    curve, states = replayed(tmp_path, judge, back, "--task", "pull it back", "--reference", reference)
    assert np.abs(curve - done).mean() < 0.1
    assert states[-1] == "DONE" and "DONE" not in states[:-10]


def test_a_goal_image_says_how_far_a_taught_task_has_to_go(tmp_path, judge):
    positions = crossing()[:15] + (0.5,) * 5
    (take,) = open_episodes([film(tmp_path / "take.mp4", positions, seed=99)])
    PIL.Image.fromarray(list(take.frames())[-1].image).save(tmp_path / "half.png")
    curve, states = replayed(tmp_path, judge, positions, "--goal-image", tmp_path / "half.png")
    (tmp_path / "whole").mkdir()
    whole, _ = replayed(tmp_path / "whole", judge, positions)
    assert curve == pytest.approx(np.minimum(np.array(whole) / whole[-1], 1), abs=0.05)
    assert states[-1] == "DONE" and "DONE" not in states[:13]


@pytest.mark.parametrize(
    ("task", "image", "message"),
    [
        (TASK, picture(0), "task's start"),
        (TASK, 255 - picture(0, side=70), "unlike"),
        ("fold the towel", picture(1), "give a reference"),
    ],
)
def test_a_goal_image_that_cannot_serve_is_refused(tmp_path, judge, task, image, message):
    PIL.Image.fromarray(image).save(tmp_path / "goal.png")
    with pytest.raises(EgotsrError, match=message):
        Monitor.load(judge, "cpu").start(Task(task), goal_image=tmp_path / "goal.png")


@pytest.mark.parametrize("against", [None, "--reference", "--goal-image"])
def test_a_model_that_knows_nothing_is_never_done_or_confident(tmp_path, tiny_base, videos, against):
    PIL.Image.fromarray(picture(1)).save(tmp_path / "goal.png")
    given = {"--reference": videos / "take_0.mp4", "--goal-image": tmp_path / "goal.png"}
    options = [against, given[against]] if against else []
    assert "DONE" not in replayed(tmp_path, tiny_base, crossing()[::3], "--task", TASK, *options)[1]
    with (tmp_path / "out" / "progress.csv").open() as file:
        assert max(float(row["confidence"]) for row in csv.DictReader(file)) <= 0.6


def test_a_strange_scene_is_unsure(judge):
    monitor = Monitor.load(judge, "cpu")
    assert (
        monitor.start(Task(TASK)).update(Frame(0, picture(0, side=70)[..., [1, 0, 2]])).state is State.UNSURE
    )


def test_eval_scores_shards_with_a_taught_and_an_untaught_judge(tmp_path, judge, tiny_base, capsys):
    video = film(tmp_path / "new.mp4", crossing(moving=30), seed=99)
    assert egotsr("shard", video, "--out", tmp_path / "shards", "--task", TASK) == 0
    assert egotsr("eval", tmp_path / "shards", "--judge", judge, "--out", tmp_path / "none") == 2
    assert "--split all" in capsys.readouterr().err
    long = {}
    for name, model in {"taught": judge, "untaught": tiny_base}.items():
        assert (
            egotsr("eval", tmp_path / "shards", "--judge", model, "--out", tmp_path / name, "--split", "all")
            == 0
        )
        long[name] = json.loads((tmp_path / name / "metrics.json").read_text())["pairs"]["long"]
    assert long["taught"]["accuracy"] > 90 > long["untaught"]["accuracy"]


def test_eval_reads_the_authors_csv(tmp_path, judge):
    for name, position in {"a": 0.1, "b": 0.5, "c": 0.9}.items():
        PIL.Image.fromarray(compressed(picture(position))).save(tmp_path / f"{name}.png")
    rows = ["a.png,b.png,{},img2", "c.png,a.png,{},img1", "b.png,c.png,{},img1", "b.png,a.png,{},img1"]
    lines = ["video_path1,video_path2,task_name,target", *(row.format(TASK) for row in rows)]
    (tmp_path / "pairs.csv").write_text("\n".join(lines))
    assert egotsr("eval", tmp_path / "pairs.csv", "--judge", judge, "--out", tmp_path / "out") == 0
    long = json.loads((tmp_path / "out" / "metrics.json").read_text())["pairs"]["long"]
    assert (long["count"], long["accuracy"]) == (3, 66.67)


def test_a_taught_judge_needs_no_base_model_and_neither_does_its_calibrated_copy(tmp_path, judge):
    copy = shutil.copytree(judge, tmp_path / "judge")
    card = json.loads((copy / "judge.json").read_text())
    (copy / "judge.json").write_text(json.dumps(card | {"base": str(tmp_path)}))
    new = film(tmp_path / "more.mp4", crossing(moving=25), 50)
    assert egotsr("calibrate", new, "--task", TASK, "--judge", copy, "--out", tmp_path / "calibrated") == 0
    assert replayed(tmp_path, tmp_path / "calibrated", crossing(after=6))[1][-1] == "DONE"
    assert bench(copy, source=new, seconds=0.2)["estimates_per_second"]["baseline"] is None


@pytest.mark.parametrize(
    ("file", "name"), [("backbone", "layers.1.qkv.bias"), ("backbone", ""), ("judge", "head.basis")]
)
def test_weights_that_are_cut_short_or_do_not_fit_are_named(tmp_path, judge, file, name):
    path = shutil.copytree(judge, tmp_path / "judge") / f"{file}.safetensors"
    arrays = load_file(path)
    path.write_bytes(save(arrays | {name: arrays[name][..., :8].copy()}) if name else b"cut short")
    with pytest.raises(EgotsrError, match=f"{file}.safetensors is damaged"):
        Monitor.load(path.parent)


def test_one_seed_gives_one_judge_and_a_second_run_encodes_nothing(
    tmp_path, videos, tiny_backbone, monkeypatch
):
    change_recipe(monkeypatch, max_steps=20)
    monkeypatch.setenv("EGOTSR_CACHE", str(tmp_path / "cache"))

    def taught(name, threads, seed=0):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        teach.teach(videos, tmp_path / name, selection=Selection(episodes="2-4", task=TASK), seed=seed)
        return (tmp_path / name / "judge.safetensors").read_bytes(), read_card(tmp_path / name).entries

    first = taught("first", "2")
    assert taught("other", "1", seed=1) != first
    encode, counts = OnnxEngine.__call__, []
    monkeypatch.setattr(OnnxEngine, "__call__", lambda own, new: counts.append(len(new)) or encode(own, new))
    assert taught("again", "1") == first and counts == [1], "only the cache's test picture is encoded"


def test_teach_keeps_to_its_minutes_on_a_slow_clock(tmp_path, videos, tiny_backbone, monkeypatch):
    """Each look at this clock costs a second, however fast the machine is."""
    ticks = iter(range(10**6))
    clock = SimpleNamespace(monotonic=lambda: float(next(ticks)))
    for module in (teach, following, head_teach, dataset, fit):
        monkeypatch.setattr(module, "time", clock)
    training = teach.teach(videos, tmp_path / "judge", selection=Selection(task=TASK), minutes=0.4)
    assert 0.3 < training["minutes"] <= 0.4
    assert any("among the successes: give more --minutes" in warning for warning in training["warnings"])
    assert any("no time" in entry["reason"] for entry in training["episodes"]["left_out"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["teach", "{videos}/absent.mp4", "--task", TASK], "absent.mp4"),
        (["teach", "{videos}"], "--task"),
        (["teach", "{videos}/take_0.mp4", "--task", TASK], "at least 2"),
        (["teach", "{videos}/take_0.mp4"], "--reference"),
        (["teach", "{videos}", "--task", TASK, "--minutes", "nan"], "--minutes"),
        (["calibrate", "{videos}", "--judge", "{judge}"], "--task"),
        (["calibrate", "{videos}", "--task", TASK, "--judge", "{videos}"], "not a checkpoint"),
        (["replay", "{videos}", "--judge", "{videos}"], "not a checkpoint"),
        (["replay", "{videos}", "--judge", "{judge}", "--camera", "wrist"], "video"),
        (["replay", "{videos}", "--judge", "{judge}", "--rate", "0"], "--rate"),
        (["replay", "{videos}/broken.mp4", "--judge", "{judge}"], "broken.mp4"),
        (["replay", "{videos}", "--judge", "{judge}", "--reference", "{videos}"], "1 to 5 successes"),
        (["replay", "{videos}", "--judge", "{judge}", "--reference", "{videos}/broken.mp4"], "broken.mp4"),
        (["replay", "{videos}", "--judge", "{judge}", "--goal-image", "{videos}/reset.mp4"], "goal image"),
        (["replay", "{videos}", "--judge", "{judge}", "--goal-image", "{videos}/absent.png"], "absent.png"),
        (["replay", "{videos}", "--judge", "{judge}", "--extra-camera", "wrist"], "no camera 'wrist'"),
        (["teach", "{videos}", "--task", TASK, "--extra-camera", "video"], "in use already"),
        (["eval", "{videos}", "--judge", "{judge}"], "manifest"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, videos, judge, capsys, words, message):
    words = [word.format(videos=videos, judge=judge) for word in words]
    assert egotsr(*words, "--out", tmp_path / "out") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert list(tmp_path.iterdir()) == []


def test_eval_warns_of_an_untaught_wording_and_takes_paths_as_text(tmp_path, judge, caplog):
    video = film(tmp_path / "new.mp4", crossing(), seed=99)
    assert egotsr("shard", video, "--out", tmp_path / "shards", "--task", "shove it") == 0
    evaluate(str(tmp_path / "shards"), str(judge), str(tmp_path / "scores"), split="all")
    assert "was not taught 'shove it'" in caplog.text
    replay(str(video), str(judge), str(tmp_path / "replay"))
    assert (tmp_path / "replay" / "report.html").exists()
