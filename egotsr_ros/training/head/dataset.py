"""Passes demonstrations through the frozen backbone, in the time that there is."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from egotsr_ros.core import Image
from egotsr_ros.data.images import decode_image
from egotsr_ros.data.shards import EpisodeRecord
from egotsr_ros.models.backbone import Backbone, batches
from egotsr_ros.training.augment import augment, clutter
from egotsr_ros.training.head.ridge import WHOLE_VIEW
from egotsr_ros.training.takes import FINISHED_FROM, Take, at_most, spread, unfinished_by
from egotsr_ros.training.tasks import MIN_EPISODES

MAX_FRAMES = 10000
FRAMES_PER_TASK = 1700
"""For each camera, as they were recorded."""
AUGMENTED = 0.5
"""The augmented frames for each frame of that budget. In a short recording, a frame is augmented anew."""
MAX_REPEATS = 3
CLUTTERED = 0.6
"""The share of the augmented frames that also get clutter."""
MIN_FRAMES = 8
IDLE_FRAMES = 6
SPARE = 0.1
"""The share of the time left that is not planned for, so that the last takes are not crowded out."""


@dataclass(frozen=True)
class Views:
    """Some of a take's frames, as the backbone saw them."""

    frames: Sequence[int]
    """Which of the record's frames, in order; one may come several times."""
    cells: Tensor
    patches: Tensor
    """Reduced to what the head reads."""

    @property
    def descriptors(self) -> Tensor:
        """A row for each frame, which describes the whole picture."""
        return self.cells[:, WHOLE_VIEW].flatten(1)


@dataclass(frozen=True)
class Demonstration:
    """A take with its labels."""

    take: Take
    plain: Views
    augmented: Views
    completion: Tensor
    """For each of the record's frames."""

    @property
    def finished(self) -> Tensor:
        """Which of the record's frames surely show the task finished."""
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


def look(backbone: Backbone, basis: Tensor, frames: Sequence[int], images: Sequence[Image]) -> Views:
    """Return the views of `frames`, whose pictures these are."""
    seen = [(one.cells, one.reduced(basis).half()) for one in map(backbone, batches(images))]
    return Views(frames, *(torch.cat(parts).cpu() for parts in zip(*seen, strict=True)))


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
    wanted = _plan_frames(takes, budget)
    left = sum(len(frames) for plan in wanted for frames in plan)
    started = time.monotonic()
    backbone([decode_image(next(takes[0].shards.jpegs(takes[0].record)))] * 2)
    done, spent = 2, time.monotonic() - started
    demonstrations = []
    taught: Counter[tuple[int, int]] = Counter()
    with tqdm(desc="encoding", total=left, unit="frame", disable=None) as bar:
        for take, plan in zip(takes, wanted, strict=True):
            started, record, planned = time.monotonic(), take.record, sum(map(len, plan))
            if started > deadline and taught[take.task, take.camera] >= MIN_EPISODES:
                continue
            taught[take.task, take.camera] += record.split == "train" and not take.failed
            share = min((1 - SPARE) * (deadline - started) * done / spent, MAX_FRAMES - done) / left
            plain, varied = (at_most(one, max(MIN_FRAMES, int(len(one) * share))) for one in plan)
            jpegs = list(take.shards.jpegs(record))
            images = {frame: decode_image(jpegs[frame]) for frame in {*plain, *varied}}
            changed = [
                _vary(
                    images[frame],
                    np.random.default_rng([seed, crc32(jpegs[frame]), varied[:at].count(frame)]),
                )
                for at, frame in enumerate(varied)
            ]
            views = (
                look(backbone, basis, plain, [images[frame] for frame in plain]),
                look(backbone, basis, varied, changed),
            )
            demonstrations.append(Demonstration(take, *views, torch.tensor(record.completion)))
            done, left = done + len(plain) + len(varied), left - planned
            spent += time.monotonic() - started
            bar.update(planned)
    return demonstrations


def _vary(image: Image, rng: np.random.Generator) -> Image:
    return augment(clutter(image, rng) if rng.random() < CLUTTERED else image, rng)


def _plan_frames(takes: Sequence[Take], budget: int) -> list[tuple[list[int], list[int]]]:
    """Share each task's budget among its takes. Return the frames to take as they are, and to augment."""
    useful = [_useful_frames(take.record) for take in takes]
    totals: Counter[tuple[int, int]] = Counter()
    for take, frames in zip(takes, useful, strict=True):
        totals[take.task, take.camera] += len(frames)
    plans = []
    for take, frames in zip(takes, useful, strict=True):
        count = budget * len(frames) / totals[take.task, take.camera]
        varied = min(AUGMENTED * count, MAX_REPEATS * len(frames)) if take.record.split == "train" else 1
        plans.append((at_most(frames, max(MIN_FRAMES, round(count))), spread(frames, math.ceil(varied))))
    return plans


def _useful_frames(record: EpisodeRecord) -> list[int]:
    """Take the active span, and a few frames from each idle end."""
    before = spread(range(record.first + 1), IDLE_FRAMES // 2 + 1)
    after = spread(range(record.last, len(record.times)), IDLE_FRAMES + 1)
    return sorted({*range(record.first, record.last + 1), *before, *after})
