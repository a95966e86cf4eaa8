"""Passes demonstrations through the frozen backbone, in the time that there is."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from egotsr_ros.core import Image
from egotsr_ros.data.images import decode_image
from egotsr_ros.data.shards import EpisodeRecord
from egotsr_ros.models.backbone import Backbone, batches
from egotsr_ros.training.augment import augment
from egotsr_ros.training.takes import FINISHED_FROM, Take, at_most, spread, unfinished_by
from egotsr_ros.training.tasks import MIN_EPISODES

MAX_FRAMES = 8000
FRAMES_PER_TASK = 1500
"""For each camera. A task with fewer frames has each used several times, augmented anew."""
MAX_REPEATS = 4
MIN_FRAMES = 8
IDLE_FRAMES = 6
SPARE = 0.1
"""The share of the time left that is not planned for, so that the last takes are not crowded out."""


@dataclass(frozen=True)
class Demonstration:
    """Some of a take's frames, as the backbone saw them."""

    take: Take
    frames: Sequence[int]
    """Which of the record's frames, in order; one may come several times."""
    cells: Tensor
    patches: Tensor
    """Reduced to what the head reads."""
    completion: Tensor

    @property
    def times(self) -> list[float]:
        """Each frame's time."""
        return [self.take.record.times[frame] for frame in self.frames]

    @property
    def finished(self) -> Tensor:
        """Which frames surely show the task finished."""
        return self.completion >= FINISHED_FROM

    @property
    def unfinished(self) -> Tensor:
        """Which surely do not."""
        return self.completion < 1 - unfinished_by(self.take.record)


def fit_basis(takes: Sequence[Take], backbone: Backbone) -> Tensor:
    """Return the main components of the patches of a few frames from all over the takes."""
    images: list[Image] = []
    for take in at_most(takes, 12):
        images += map(decode_image, spread(list(take.shards.jpegs(take.record)), 3))
    return backbone.main_components(images)


def encode_takes(
    takes: Sequence[Take],
    backbone: Backbone,
    basis: Tensor,
    deadline: float,
    seed: int,
    budget: int = FRAMES_PER_TASK,
) -> list[Demonstration]:
    """Encode each take, thinning its frames evenly if all would not fit before `deadline`.

    Past the deadline, takes are left out, except those that a task cannot be taught without.
    """
    rng = np.random.default_rng(seed)
    wanted = _plan_frames(takes, budget)
    left = sum(map(len, wanted))
    started = time.monotonic()
    backbone([decode_image(next(takes[0].shards.jpegs(takes[0].record)))] * 2)
    done, spent = 2, time.monotonic() - started
    demonstrations = []
    taught: Counter[tuple[int, int]] = Counter()
    with tqdm(desc="encoding", total=left, unit="frame", disable=None) as bar:
        for take, planned in zip(takes, wanted, strict=True):
            started, record = time.monotonic(), take.record
            if started > deadline and taught[take.task, take.camera] >= MIN_EPISODES:
                continue
            taught[take.task, take.camera] += record.split == "train" and not take.failed
            affordable = min((1 - SPARE) * (deadline - started) * done / spent, MAX_FRAMES - done)
            frames = at_most(planned, max(MIN_FRAMES, int(len(planned) * affordable / left)))
            jpegs = list(take.shards.jpegs(record))
            images = [decode_image(jpegs[frame]) for frame in frames]
            if record.split == "train":
                images[1::2] = [augment(image, rng) for image in images[1::2]]
            seen = [(one.cells, one.reduced(basis).half()) for one in map(backbone, batches(images))]
            cells, patches = (torch.cat(parts).cpu() for parts in zip(*seen, strict=True))
            completion = torch.tensor([record.completion[frame] for frame in frames])
            demonstrations.append(Demonstration(take, frames, cells, patches, completion))
            done, spent, left = done + len(frames), spent + time.monotonic() - started, left - len(planned)
            bar.update(len(planned))
    return demonstrations


def _plan_frames(takes: Sequence[Take], budget: int) -> list[list[int]]:
    """Share each task's frames among its training takes. A kept-back one only has to show its direction."""
    useful = [_useful_frames(take.record) for take in takes]
    totals: Counter[tuple[int, int]] = Counter()
    for take, frames in zip(takes, useful, strict=True):
        totals[take.task, take.camera] += len(frames) * (take.record.split == "train")
    plans = []
    for take, frames in zip(takes, useful, strict=True):
        share = min(budget / max(totals[take.task, take.camera], 1), MAX_REPEATS)
        count = round(share * len(frames)) if take.record.split == "train" else 2 * MIN_FRAMES
        plans.append(spread(frames, max(MIN_FRAMES, count)))
    return plans


def _useful_frames(record: EpisodeRecord) -> list[int]:
    """Take the active span, and a few frames from each idle end."""
    before = spread(range(record.first + 1), IDLE_FRAMES // 2 + 1)
    after = spread(range(record.last, len(record.times)), IDLE_FRAMES + 1)
    return sorted({*range(record.first, record.last + 1), *before, *after})
