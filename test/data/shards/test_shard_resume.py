import errno
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
import pytest
from support.commands import HEED_CTRL_C
from support.scenes import Scene, child_env, contents, crossing, scene, scenes

from egotsr_ros.core import OutputError, Segment
from egotsr_ros.data.jobs.fingerprint import Fingerprinter
from egotsr_ros.data.shards import ShardConfig, write_shards, writer

CONFIG = ShardConfig(workers=1, shard_megabytes=0.15)

SCRIPT = """
import sys
from support.scenes import crossing, scene, scenes
from egotsr_ros.data.shards import ShardConfig, write_shards
held = [scene(f"held {number}", crossing(moving=8), gate=sys.argv[2]) for number in range(2)]
write_shards(scenes(4) + held, sys.argv[1], ShardConfig(workers=2))
"""


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_leaves_no_workers_and_resumes_to_the_same_bytes(tmp_path, stop):
    gate = tmp_path / "gate"
    gate.mkdir()
    (gate / "closed").touch()

    def command(out):
        return [sys.executable, "-c", HEED_CTRL_C + SCRIPT, tmp_path / out, gate]

    with subprocess.Popen(command("out"), env=child_env(), stderr=subprocess.DEVNULL) as run:
        try:
            wait_for(lambda: len(list(gate.glob("*.pid"))) == 2)
            children = psutil.Process(run.pid).children(recursive=True)
            with pytest.raises(OutputError, match="another run is writing"):
                write_shards(scenes(1), tmp_path / "out")
            run.send_signal(stop)
            run.wait(60)
            workers = {int(file.stem) for file in gate.glob("*.pid")}
            assert len(workers) == 2 and workers <= {child.pid for child in children}
            wait_for(lambda: all(map(ended, children)))
        finally:
            (gate / "closed").unlink()
    assert not (tmp_path / "out").exists()
    assert len(list(tmp_path.glob(".out.partial/.parts/*.labels"))) == 4

    for out in ("out", "unbroken"):
        subprocess.run(command(out), env=child_env(), check=True)
    assert contents(tmp_path / "out") == contents(tmp_path / "unbroken")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["gate", "out", "unbroken"]


def fill_disk_while_packing(monkeypatch, episodes, out, after):
    """Leave a run that has packed `after` shards."""
    pack, packed = writer.pack, []

    def failing(*args):
        if len(packed) == after:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        packed.append(pack(*args))

    with monkeypatch.context() as patch, pytest.raises(OutputError, match=r"No space.*same command resumes"):
        patch.setattr(writer, "pack", failing)
        write_shards(episodes, out, CONFIG)
    assert not out.exists()


@pytest.mark.parametrize("after", [0, 2])
def test_a_run_stopped_while_packing_decodes_nothing_again(tmp_path, monkeypatch, after):
    write_shards(scenes(6), tmp_path / "unbroken", CONFIG)
    fill_disk_while_packing(monkeypatch, scenes(6), tmp_path / "out", after)
    monkeypatch.delattr(Scene, "__call__")
    write_shards(scenes(6), tmp_path / "out", CONFIG)
    assert contents(tmp_path / "out") == contents(tmp_path / "unbroken")


@pytest.mark.parametrize(
    ("episodes", "config"),
    [
        (scenes(6), replace(CONFIG, max_side=64)),
        (scenes(6), replace(CONFIG, seed=1)),
        (scenes(6), replace(CONFIG, validation=0.4, test=0)),
        (scenes(4), CONFIG),
        (scenes(6)[::-1], CONFIG),
        ([replace(episode, task="another") for episode in scenes(6)], CONFIG),
        ([replace(episode, subtasks=(Segment("push", 0, 5),)) for episode in scenes(6)], CONFIG),
    ],
)
def test_a_resume_with_other_inputs_or_settings_mixes_nothing_in(tmp_path, monkeypatch, episodes, config):
    fill_disk_while_packing(monkeypatch, scenes(6), tmp_path / "out", after=2)
    write_shards(episodes, tmp_path / "out", config)
    write_shards(episodes, tmp_path / "fresh", config)
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")


@dataclass(frozen=True)
class FileScene:
    path: Path

    def __call__(self, camera, rate):
        return Scene(crossing(before=int(self.path.read_text())))(camera, rate)


def test_a_recording_that_changed_is_read_again(tmp_path, monkeypatch):
    recording = tmp_path / "recording"
    recording.write_text("3")
    episodes = [replace(scene("one"), reader=FileScene(recording))]
    fill_disk_while_packing(monkeypatch, episodes, tmp_path / "out", after=0)
    recording.write_text("7")
    os.utime(recording, (1, 1))
    assert write_shards(episodes, tmp_path / "out", CONFIG).episodes("all")[0].first == 7


@pytest.mark.parametrize("name", ["0.jpg", "wrist/0.jpg", "wrist/color/0.jpg"])
def test_a_changed_picture_in_a_folder_of_frames_counts_as_a_changed_recording(tmp_path, name):
    picture, episode = tmp_path / name, replace(scene("one"), reader=FileScene(tmp_path))
    picture.parent.mkdir(parents=True, exist_ok=True)
    picture.write_text("old")
    before = Fingerprinter(CONFIG)(episode)
    assert Fingerprinter(CONFIG)(episode) == before
    picture.write_text("newer")
    assert Fingerprinter(CONFIG)(episode) != before


@contextmanager
def files_of_at_most(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_write_that_fails_stops_the_run_and_skips_no_episode(tmp_path, workers):
    episodes = [*scenes(2), scene("big", crossing(moving=20, after=2000))]
    config = ShardConfig(workers=workers, max_side=32)
    with files_of_at_most(2_000_000), pytest.raises(OutputError, match="cannot write"):
        write_shards(episodes, tmp_path / "out", config)
    assert not (tmp_path / "out").exists()


def test_an_existing_folder_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for out in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(OutputError, match="already exists"):
            write_shards(scenes(1), out)
    assert contents(tmp_path) == {"notes.txt": b"mine"}


def test_an_empty_folder_is_filled(tmp_path):
    (tmp_path / "out").mkdir()
    assert len(write_shards(scenes(1), tmp_path / "out").episodes("train")) == 1


def test_a_link_in_place_of_the_workspace_is_not_followed(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").write_text("mine")
    (tmp_path / ".out.partial").symlink_to(tmp_path / "mine")
    with pytest.raises(OutputError, match="is a link"):
        write_shards(scenes(1), tmp_path / "out")
    assert contents(tmp_path / "mine") == {"notes.txt": b"mine"}
