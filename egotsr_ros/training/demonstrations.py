"""Passes shards through the frozen vision tower, once, in the time that there is."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from egotsr_ros.core import Image, Outcome
from egotsr_ros.data.pairs import Pair
from egotsr_ros.data.shards import EpisodeRecord, ShardSet
from egotsr_ros.models.vision import Tower
from egotsr_ros.training.syllabus import MIN_EPISODES

MAX_FRAMES = 4000
"""Fitting the connector takes time in the cube of this."""
MIN_FRAMES = 8
FAILED_FRAMES = 3
IDLE_FRAMES = 6
BATCH = 4


@dataclass(frozen=True)
class Demonstration:
    """An episode's encoded frames."""

    record: EpisodeRecord
    lesson: int
    frames: tuple[int, ...]
    """Which of the record's frames were encoded."""
    features: Tensor
    completion: Tensor
    pairs: tuple[Pair, ...]
    """The record's pairs among those frames, renumbered to match them."""

    @property
    def failed(self) -> bool:
        """A failed episode holds only its last frames, which show the task unfinished."""
        return self.record.outcome is Outcome.FAILURE


def encode_episodes(
    shards: ShardSet,
    records: Sequence[tuple[EpisodeRecord, int]],
    tower: Tower,
    deadline: float,
    seed: int,
) -> list[Demonstration]:
    """Encode each (record, lesson), thinning its frames evenly if all would not fit before `deadline`.

    Past the deadline, episodes are left out, except those that a task cannot be taught without.
    """
    rng = np.random.default_rng(seed)
    wanted = [_useful_frames(record) for record, _ in records]
    left = sum(map(len, wanted))
    started = time.monotonic()
    tower(shards.images(records[0][0])[:1] * 2)
    done, spent = 2, time.monotonic() - started
    demonstrations = []
    taught: Counter[int] = Counter()
    with tqdm(desc="looking", total=left, unit="frame", disable=None) as bar:
        for (record, lesson), useful in zip(records, wanted, strict=True):
            started = time.monotonic()
            if started > deadline and taught[lesson] >= MIN_EPISODES:
                continue
            taught[lesson] += record.split == "train" and record.outcome is Outcome.SUCCESS
            affordable = min((deadline - started) * done / spent, MAX_FRAMES - done)
            count = min(len(useful), max(MIN_FRAMES, int(len(useful) * affordable / left)))
            frames = tuple(useful[round(place)] for place in np.linspace(0, len(useful) - 1, count))
            stored = shards.images(record)
            images = [stored[frame] for frame in frames]
            if record.split == "train":
                images[1::2] = [_vary(image, rng) for image in images[1::2]]
            features = torch.cat([tower(images[at : at + BATCH]).cpu() for at in range(0, count, BATCH)])
            completion = torch.tensor([record.completion[frame] for frame in frames])
            pairs = _renumber(shards.pairs(record), frames)
            demonstrations.append(Demonstration(record, lesson, frames, features, completion, pairs))
            done, spent, left = done + count, spent + time.monotonic() - started, left - len(useful)
            bar.update(len(useful))
    return demonstrations


def _useful_frames(record: EpisodeRecord) -> list[int]:
    """Take the active span, and a few frames from each idle end."""
    count = len(record.times)
    if record.outcome is Outcome.FAILURE:
        return list(range(count))[-FAILED_FRAMES:]
    before = np.linspace(0, record.first, IDLE_FRAMES // 2 + 1)
    after = np.linspace(record.last, count - 1, IDLE_FRAMES + 1)
    return sorted({*range(record.first, record.last + 1), *(round(place) for place in (*before, *after))})


def _renumber(pairs: Sequence[Pair], frames: Sequence[int]) -> tuple[Pair, ...]:
    place = {frame: index for index, frame in enumerate(frames)}
    return tuple(
        Pair(place[pair.img1], place[pair.img2], pair.label, pair.kind, pair.bucket)
        for pair in pairs
        if pair.img1 in place and pair.img2 in place
    )


def _vary(image: Image, rng: np.random.Generator) -> Image:
    """Shift, relight and add noise to a frame, so that the judge learns to ignore all three."""
    height, width = image.shape[:2]
    top, bottom, left, right = (rng.uniform(0, 0.04, 4) * (height, height, width, width)).astype(int)
    crop = image[top : height - bottom, left : width - right]
    lit = crop * rng.uniform(0.75, 1.25) * rng.uniform(0.95, 1.05, 3)
    noisy: Image = np.clip(lit + rng.normal(0, rng.uniform(0, 8), crop.shape), 0, 255).astype(np.uint8)
    return noisy
