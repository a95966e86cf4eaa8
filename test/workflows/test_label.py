import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.commands import egotsr
from support.outputs import rows
from support.recordings import write_bag, write_video
from support.scenes import contents
from support.toys import TOYS, toys

from egotsr_ros.assets import DEMO_EPISODE, DEMO_JUDGE
from egotsr_ros.core import SourceError
from egotsr_ros.data.sources import Selection
from egotsr_ros.workflows.label import label

FPS = 4


def repeated(images):
    return [image for image in images for _ in range(FPS)]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """LeRobot v2.1. Episode 0 was not downloaded, 1 succeeds, and 2 stops halfway."""
    root, episodes = tmp_path_factory.mktemp("dataset"), [toys()[:5], toys(), toys()[:10]]
    info = {"codebase_version": "v2.1", "fps": FPS, "features": {"top": {"dtype": "video"}}}
    paths = {"video_path": "{episode_index}.mp4", "data_path": "{episode_index}.parquet"}
    (root / "meta").mkdir()
    (root / "meta/info.json").write_text(json.dumps(info | paths))
    lines = [
        {"episode_index": n, "tasks": [TOYS], "length": FPS * len(one)} for n, one in enumerate(episodes)
    ]
    (root / "meta/episodes.jsonl").write_text("\n".join(map(json.dumps, lines)))
    for number in (1, 2):
        write_video(root / f"{number}.mp4", repeated(episodes[number]), FPS)
    pq.write_table(pa.table({"index": range(900, 940)}), root / "2.parquet")
    return root


def test_every_frame_is_labelled_and_the_source_stays_as_it_was(dataset, tmp_path):
    before = contents(dataset)
    found = label(dataset, DEMO_JUDGE, tmp_path / "out", rate=1)
    assert contents(dataset) == before and [one["success"] for one in found["episodes"]] == [True, False]
    good = [row for row in rows(tmp_path / "out" / "labels.csv") if row["episode"] == "episode_000001"]
    assert [int(row["frame"]) for row in good] == list(range(FPS * len(toys())))
    progress, reward = ([float(row[name]) for row in good] for name in ("progress", "reward"))
    assert progress[0] < 0.1 < 0.9 < progress[-1] and np.abs(np.diff(progress)).max() < 0.06
    assert sum(reward) == pytest.approx(progress[-1] - progress[0] + 1, abs=1e-3)
    assert {row["success"] for row in good[: -6 * FPS]} == {"0"} and len(
        {row["subtask"] for row in good}
    ) == 3

    table = pq.read_table(tmp_path / "out" / "scores/egotsr.parquet")
    kinds = "index int64, episode_index int64, frame_index int64, egotsr.progress float"
    assert ", ".join(f"{field.name} {field.type}" for field in table.schema) == kinds
    assert table["index"].to_pylist() == [*range(5 * FPS, 5 * FPS + len(good)), *range(900, 940)]
    assert table["egotsr.progress"].to_pylist()[: len(good)] == pytest.approx(progress, abs=1e-5)


def test_a_stretch_of_an_episode_keeps_the_datasets_own_indices(dataset, tmp_path):
    (tmp_path / "cut.csv").write_text("episode,start,end\n2,2,5\n")
    label(
        dataset,
        DEMO_JUDGE,
        tmp_path / "out",
        selection=Selection(episodes="2", annotations=tmp_path / "cut.csv"),
    )
    table = pq.read_table(tmp_path / "out" / "scores/egotsr.parquet")
    assert table["index"].to_pylist() == list(range(908, 920)) and table["frame_index"][0].as_py() == 8
    assert [int(row["frame"]) for row in rows(tmp_path / "out" / "labels.csv")] == list(range(8, 20))


def test_an_annotated_outcome_overrules_the_judge(dataset, tmp_path):
    notes = tmp_path / "notes.csv"
    notes.write_text(f"episode,outcome\n1,failure\n{dataset.name}/episode_000002,success\n")
    found = label(dataset, DEMO_JUDGE, tmp_path / "out", selection=Selection(annotations=notes), rate=0.5)
    assert [(one["success"], one["return"] > 1) for one in found["episodes"]] == [
        (False, False),
        (True, True),
    ]


def test_a_covered_lens_has_no_progress_and_earns_nothing(tmp_path):
    images = [*toys()[:5], *[np.zeros_like(toys()[0])] * 2, *toys()[7:10]]
    label(write_bag(tmp_path / "bag", images, 1, compressed=True), DEMO_JUDGE, tmp_path / "out")
    labels = rows(tmp_path / "out" / "labels.csv")
    assert [(row["frame"], row["reward"]) for row in labels if not row["progress"]] == [
        ("5", "0.0"),
        ("6", "0.0"),
    ]
    assert len(labels) == 10 and not (tmp_path / "out" / "scores/egotsr.parquet").exists()


def test_a_task_that_the_judge_cannot_read_gives_no_labels(dataset, tmp_path):
    with pytest.raises(SourceError, match="could read no frame"):
        label(dataset, DEMO_JUDGE, tmp_path / "out", selection=Selection(task="fold the towel"), rate=1)
    assert not list(tmp_path.iterdir())


def test_labels_are_never_written_into_the_source(dataset, capsys):
    assert egotsr("label", dataset, "--judge", DEMO_JUDGE, "--out", dataset / "labels") == 2
    assert "must not lie inside" in capsys.readouterr().err and not (dataset / "labels").exists()


def test_the_score_goes_into_the_dataset_only_when_asked(dataset, tmp_path, capsys):
    root = shutil.copytree(dataset, tmp_path / "lab" / "toys")
    words = ("label", root, "--judge", DEMO_JUDGE, "--rate", 0.5, "--episodes", 2, "--out")
    assert egotsr(*words, tmp_path / "a") == 0 and not (root / "scores").exists()
    assert "--dataset.repo_id=lab/toys" in capsys.readouterr().out
    assert egotsr(*words, tmp_path / "b", "--write-scores", "--repo-id", "me/mine") == 0
    assert [one.name for one in (root / "scores").iterdir()] == ["egotsr.parquet"]
    facts = pq.read_schema(root / "scores/egotsr.parquet").metadata
    assert json.loads(facts[b"lerobot.scores.dataset"])["repo_id"] == "me/mine"
    before = (root / "scores/egotsr.parquet").read_bytes()
    assert egotsr(*words, tmp_path / "c", "--write-scores", "--episodes", 1) == 2
    assert "would be lost" in capsys.readouterr().err
    assert (root / "scores/egotsr.parquet").read_bytes() == before


def test_what_cannot_be_written_is_refused_before_the_work(dataset, tmp_path):
    with pytest.raises(SourceError, match=r"v3\.0"):
        label(dataset, DEMO_JUDGE, tmp_path / "out", write_subtasks=True)
    with pytest.raises(SourceError, match="need a LeRobot dataset"):
        label(DEMO_EPISODE, DEMO_JUDGE, tmp_path / "out", write_scores=True)
    assert not list(tmp_path.iterdir())


def test_a_reference_needs_no_judge(tmp_path, capsys):
    video = write_video(tmp_path / "good.mp4", toys(), 1)
    assert egotsr("label", video, "--out", tmp_path / "out") == 2 and "--reference" in capsys.readouterr().err
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("egotsr_ros.calibration.references.FRAMES", 32)
        patch.setattr("egotsr_ros.calibration.references.STEPS", 200)
        assert egotsr("label", video, "--reference", video, "--rate", 1, "--out", tmp_path / "out") == 0
    labels = rows(tmp_path / "out" / "labels.csv")
    assert float(labels[0]["progress"]) < 0.2 < 0.8 < float(labels[-1]["progress"])
    assert {row["subtask"] for row in labels} == {""}  # Nothing of the demo's task is left.
