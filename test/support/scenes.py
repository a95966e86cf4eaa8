"""Synthetic episodes whose true motion is known: a square that waits, crosses a table, and waits."""

import os
import signal
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from egotsr_ros.core import Camera, Episode, Frame, Outcome, Segment, SourceError
from egotsr_ros.data.images import decode_image, encode_jpeg
from egotsr_ros.data.shards import ShardConfig, write_shards
from egotsr_ros.data.shards.reasoning import write_reasoning

WIDTH, HEIGHT = 160, 120


def picture(position, side=20):
    """The square at `position`, from 0 (left) to 1 (right)."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    image = np.stack([60 + columns // 2, 70 + rows // 2, 90 + 0 * rows], axis=-1).astype(np.uint8)
    left = round(position * (WIDTH - side))
    image[50 : 50 + side, left : left + side] = (250, 30, 30)
    return image


def compressed(image):
    """The image as shards hold it. A random tower takes JPEG's ringing for a part of the scene."""
    return decode_image(encode_jpeg(image))


def crossing(before=4, moving=20, after=5):
    """Positions for frames that are active from `before` to `before + moving`."""
    return (0.0,) * before + tuple(np.linspace(0, 1, moving + 1).tolist()) + (1.0,) * after


@dataclass(frozen=True)
class Scene:
    """A frame reader at 3 Hz, which can misbehave halfway through."""

    positions: tuple
    fault: str = ""
    gate: str = ""
    """A folder: the reader leaves its process id there, and waits while it holds a file `closed`."""

    def __call__(self, camera, rate):
        for index, position in enumerate(self.positions):
            if index == len(self.positions) // 2:
                self._misbehave()
            yield Frame(index / 3, picture(position))

    def _misbehave(self):
        if self.fault == "corrupt":
            raise SourceError("clip.mp4 is cut short")
        if self.fault == "bug":
            raise IndexError("no such packet")
        if self.fault == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.gate:
            Path(self.gate, f"{os.getpid()}.pid").touch()
            while Path(self.gate, "closed").exists():
                time.sleep(0.02)


def scene(name, positions=None, task="push the block", subtasks=(), outcome=Outcome.SUCCESS, **faults):
    positions = positions or crossing()
    cameras = {"top": Camera(len(positions), WIDTH, HEIGHT)}
    reader = Scene(positions, **faults)
    return Episode(name, task, len(positions) / 3, cameras, "top", reader, subtasks, outcome)


def scenes(count):
    return [scene(f"episode {number}", crossing(moving=16 + number)) for number in range(count)]


def write_block_shards(folder):
    def halved(episode):
        middle = (len(episode.reader.positions) - 1) / 6
        return replace(episode, subtasks=(Segment("go", 0, middle), Segment("park", middle, episode.seconds)))

    def describe(_, record):
        return ["near" if done > 0.5 else "far" for done in record.completion]

    return write_shards(
        [halved(scene(f"episode {number}", crossing(moving=24 + number))) for number in range(8)],
        folder,
        ShardConfig(validation=0.25, test=0.25, workers=1),
        finish=lambda made: write_reasoning(made, describe),
        labels={"reasoning": {"source": "table", "name": "words.csv"}},
    ).path


def write_takes(folder, count, first=0):
    """Videos of the crossing, each a little longer and darker than the last."""
    from support.recordings import write_video

    for number in range(first, first + count):
        images = [(picture(at) * (1 - number / 50)).astype(np.uint8) for at in crossing(moving=20 + number)]
        write_video(folder / f"take_{number}.mp4", images, 3)
    return folder


def contents(folder):
    """Every file below `folder`, hidden ones too, with its bytes."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def child_env(**extra):
    """An environment in which another interpreter imports what this one does."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | extra
