"""The episodes inside a head's checkpoint: shards, so that `teach --from` needs no earlier recordings."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path

from egotsr_ros.core import Episode
from egotsr_ros.data.shards import ShardConfig, ShardSet, write_shards
from egotsr_ros.data.shards.records import MANIFEST
from egotsr_ros.judges.endings import EPISODES
from egotsr_ros.training.episodes import CameraEpisode, takes_of

Batch = list[ShardSet]


def open_archive(checkpoint: Path) -> list[Batch]:
    """Return each batch's shards, one set for each camera."""
    return [list(map(ShardSet.open, _numbered(batch))) for batch in _numbered(checkpoint / EPISODES)]


def copy_archive(source: Path, checkpoint: Path) -> None:
    """Copy a checkpoint's episodes into a new one, if it has any."""
    for number, batch in enumerate(open_archive(source)):
        for camera, shards in enumerate(batch):
            folder = checkpoint / EPISODES / str(number) / str(camera)
            folder.mkdir(parents=True)
            for file in (*shards.files(), shards.path / MANIFEST):
                shutil.copyfile(file, folder / file.name)


def add_batch(checkpoint: Path, cameras: Sequence[Sequence[Episode]], config: ShardConfig) -> None:
    """Write each camera's episodes as the next batch."""
    folder = checkpoint / EPISODES / str(len(_numbered(checkpoint / EPISODES)))
    for camera, episodes in enumerate(cameras):
        write_shards(episodes, folder / str(camera), config)


def leading_episodes(batches: Sequence[Batch]) -> list[CameraEpisode]:
    """Return the first camera's episodes, under unique names. Of an episode given twice, the last counts."""
    episodes: list[CameraEpisode] = []
    later: set[bytes] = set()
    for number, (shards, *_) in reversed(list(enumerate(batches))):
        own = takes_of(shards)
        digests = [hashlib.sha256(b"".join(shards.jpegs(episode.record))).digest() for episode in own]
        suffix = f" (addition {number})" if number else ""
        episodes[:0] = [
            replace(t, suffix=suffix) for t, d in zip(own, digests, strict=True) if d not in later
        ]
        later.update(digests)
    return episodes


def _numbered(folder: Path) -> list[Path]:
    return list(takewhile(Path.is_dir, (folder / str(number) for number in count())))
