"""Shards the recordings, and makes a copy whose first pictures are wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.plans.robocoin.tasks import Recording
from egotsr_ros.core import Camera, Episode, Frame, Segment
from egotsr_ros.core.episode import FrameReader
from egotsr_ros.data.shards import EpisodeRecord, ShardConfig, ShardSet, write_shards
from egotsr_ros.data.sources import open_episodes

SECONDS = 10.0
"""Of each video. A plan needs only the first frame, but shards need some movement."""
CONFIG = ShardConfig(rate=1, validation=0, test=0, workers=1)


def shard(recordings: Sequence[Recording], out: Path) -> ShardSet:
    """Shards that are there already are kept."""
    return ShardSet.open(out) if out.exists() else write_shards(list(map(_episode, recordings)), out, CONFIG)


def with_wrong_pictures(shards: ShardSet) -> ShardSet:
    """Return a copy, beside the shards, in which each episode opens with another task's first frame."""
    out = shards.path.with_name(f"{shards.path.name}-swapped")
    if out.exists():
        return ShardSet.open(out)
    records = sorted(shards.episodes("all"), key=lambda record: record.name)
    half = len(records) // 2  # Recordings of one task have names alike.
    episodes = [
        Episode(
            record.name,
            record.task,
            record.times[-1],
            {record.camera: Camera(len(record.times), 0, 0)},
            record.camera,
            partial(_swapped, shards, record, other),
            _equal_shares(record.subtasks, record.times[-1]),
            single=True,
        )
        for record, other in zip(records, records[half:] + records[:half], strict=True)
    ]
    return write_shards(episodes, out, CONFIG)


def _swapped(
    shards: ShardSet, record: EpisodeRecord, other: EpisodeRecord, camera: str, rate: float | None
) -> Iterator[Frame]:
    own, *rest = shards.images(record)
    first = Image.fromarray(next(iter(shards.images(other)))).resize(own.shape[1::-1])
    return map(Frame, record.times, [np.array(first), *rest])


def _episode(recording: Recording) -> Episode:
    (whole,) = open_episodes(recording.video)
    seconds = min(whole.seconds, SECONDS)
    return replace(
        whole,
        name=recording.name,
        task=recording.instruction,
        seconds=seconds,
        reader=partial(_opening, whole.reader),
        subtasks=_equal_shares(recording.subtasks, seconds),
        single=True,
    )


def _opening(reader: FrameReader, camera: str, rate: float | None) -> Iterator[Frame]:
    return takewhile(lambda frame: frame.time <= SECONDS, reader(camera, rate))


def _equal_shares(subtasks: Sequence[str], seconds: float) -> tuple[Segment, ...]:
    """The subtasks have no times. So what these planners learn about boundaries means nothing."""
    share = seconds / len(subtasks)
    return tuple(Segment(text, at * share, (at + 1) * share) for at, text in enumerate(subtasks))
