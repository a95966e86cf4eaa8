"""However episodes are followed, the result is the same: cached, on threads, resumed or on a cluster."""

import json
import os
import shutil
import signal
import subprocess
import sys

import PIL.Image
import pytest
from huggingface_hub.constants import HF_HOME
from support.cluster import cluster
from support.commands import egotsr
from support.recordings import write_video
from support.scenes import child_env, contents
from support.toys import toys

from egotsr_ros.assets import DEMO_JUDGE
from egotsr_ros.core import SourceError
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.data.sources.video import VideoTrack
from egotsr_ros.workflows.following import Following, Options, following
from egotsr_ros.workflows.following.jobs import FollowingJob
from egotsr_ros.workflows.monitor import Monitor

COMMANDS = ("score", "label", "split")
DYING = """
import os, sys
from egotsr_ros.cli.main import main
from egotsr_ros.workflows.following.jobs import FollowingJob
run = FollowingJob.run
FollowingJob.run = lambda job: os.kill(os.getpid(), 9) if job.episode.name.endswith("2") else run(job)
main(sys.argv[1:])
"""
SEVERAL = """
import json, sys
from egotsr_ros.cli.main import main
assert not any(map(main, json.loads(sys.argv[1])))
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A success, a failure, two attempts in one recording, and a file that is no video."""
    folder, good = tmp_path_factory.mktemp("following") / "runs", toys()
    for number, images in enumerate([good, good[:8], good * 2]):
        write_video(folder / f"run_{number}.mp4", images, 1)
    (folder / "run_3.mp4").write_bytes(b"not a video")
    return folder


def words(command, source, out, *more):
    return list(map(str, [command, source, "--judge", DEMO_JUDGE, "--rate", 1, "--out", out, *more]))


def written(command, source, out):
    assert egotsr(*words(command, source, out)) == 0
    return contents(out)


@pytest.fixture(scope="module")
def plainly(runs, tmp_path_factory):
    """Each command's files, from one thread and an empty cache."""
    found = {}
    for command in COMMANDS:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("EGOTSR_CACHE", str(tmp_path_factory.mktemp("cache")))
            patch.setattr(following, "count_threads", lambda: 1)
            found[command] = written(command, runs, tmp_path_factory.mktemp(command) / "out")
    return found


def test_batches_give_what_a_live_tracker_does(runs):
    (followed,) = Following(runs / "run_0.mp4", DEMO_JUDGE, Options(rate=1)).gather(lambda one: one)
    tracker = Monitor.load(DEMO_JUDGE).start(followed.run.task)
    live = list(map(tracker.update, open_episodes(runs / "run_0.mp4")[0].frames(1)))
    assert [one.state for one in followed.run.estimates] == [one.state for one in live]
    assert [one.completion for one in followed.run.estimates] == pytest.approx(
        [one.completion for one in live], abs=0.002
    )


def test_threads_change_nothing_and_a_second_command_decodes_no_frame(runs, plainly, tmp_path, monkeypatch):
    monkeypatch.setattr(following, "count_threads", lambda: 3)
    assert written("score", runs, tmp_path / "score") == plainly["score"]
    monkeypatch.setattr(VideoTrack, "frames", None)
    assert written("label", runs, tmp_path / "label") == plainly["label"]


def test_a_recording_that_was_replaced_is_read_again(runs, tmp_path):
    video = tmp_path / "runs" / "run.mp4"
    write_video(video, toys(), 1)
    before, dates = written("score", video, tmp_path / "before"), video.stat()
    write_video(video, toys()[:8] + toys()[7:8] * (len(toys()) - 8), 1)
    os.utime(video, ns=(dates.st_atime_ns, dates.st_mtime_ns))
    after = written("score", video, tmp_path / "after")
    assert b",success," in before["scores.csv"] and b",success," not in after["scores.csv"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_killed_run_resumes_after_its_finished_episodes(command, runs, plainly, tmp_path, monkeypatch):
    out, judged, run = tmp_path / "out", [], FollowingJob.run
    dying = [sys.executable, "-c", DYING, *words(command, runs, out)]
    killed = subprocess.run(dying, env=child_env(OMP_NUM_THREADS="1"), timeout=240)
    assert killed.returncode == -signal.SIGKILL and not out.exists()
    monkeypatch.setattr(FollowingJob, "run", lambda job: judged.append(job.episode.name[-1]) or run(job))
    assert written(command, runs, out) == plainly[command]
    assert sorted(judged) == ["2", "3"] and list(tmp_path.iterdir()) == [out]


def test_an_interrupted_run_serves_only_its_own_settings_and_outlasts_others(runs, tmp_path, monkeypatch):
    judged, run = [], FollowingJob.run

    def interrupted(job):
        judged.append(job.episode.name[-1])
        if judged[-1] == "1":
            raise KeyboardInterrupt
        return run(job)

    monkeypatch.setattr(following, "count_threads", lambda: 1)
    monkeypatch.setattr(FollowingJob, "run", interrupted)
    for more in ([], [], ["--rate", 0.5], []):
        assert egotsr(*words("score", runs, tmp_path / "out", *more)) == 130
    assert judged == ["0", "1", "1", "0", "1", "1"]


def test_a_late_fault_keeps_finished_work_and_a_damaged_result_is_redone(
    runs, plainly, tmp_path, monkeypatch
):
    def unmounted(*_):
        raise SourceError("it is gone")

    out, judged, run = tmp_path / "out", [], FollowingJob.run
    with monkeypatch.context() as patch:
        patch.setattr(Following, "_conclude", unmounted)
        assert egotsr(*words("label", runs, out)) == 2
    first, *_ = tmp_path.glob(".out.partial/.parts/*.result")
    first.write_bytes(first.read_bytes()[:100])
    monkeypatch.setattr(FollowingJob, "run", lambda job: judged.append(job.episode.name[-1]) or run(job))
    assert written("label", runs, out) == plainly["label"]
    assert len(judged) == 2 and "3" in judged


def test_every_run_warns_of_lost_frames(tmp_path, caplog):
    (folder := tmp_path / "frames").mkdir()
    for number, image in enumerate(toys()):
        PIL.Image.fromarray(image).save(folder / f"{number:03}.jpg")
    (folder / "004.jpg").write_bytes(b"junk")
    for out in ("first", "again"):
        caplog.clear()
        assert egotsr(*words("score", folder, tmp_path / out, "--fps", 1)) == 0
        assert "frames are left out" in caplog.text


def test_a_name_that_is_not_utf_8_passes_through_the_kept_results(runs, tmp_path, monkeypatch):
    monkeypatch.setattr(following.log, "disabled", True)  # pytest's workers cannot pass such a line on.
    (folder := tmp_path / "runs").mkdir()
    shutil.copy(runs / "run_0.mp4", folder)
    (folder / os.fsdecode(b"caf\xe9.mp4")).write_bytes(b"not a video")
    assert written("score", folder, tmp_path / "out")["scores.csv"].count(b"cannot be read") == 1


def test_a_cluster_writes_the_same_files(runs, plainly, tmp_path):
    with cluster(tmp_path, HF_HOME=HF_HOME) as (address, env):
        every = [words(command, runs, tmp_path / command, "--ray", address) for command in COMMANDS]
        every.append(["split", str(runs), "--out", str(tmp_path / "repeats"), "--ray", address])
        subprocess.run([sys.executable, "-c", SEVERAL, json.dumps(every)], env=env, check=True, timeout=400)
    assert {command: contents(tmp_path / command) for command in COMMANDS} == plainly
    assert egotsr("split", runs, "--out", tmp_path / "here") == 0
    assert contents(tmp_path / "repeats") == contents(tmp_path / "here")
