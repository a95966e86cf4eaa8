"""Passes shards through the frozen vision tower, in the time that there is."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from egotsr_ros.core import Image, Outcome
from egotsr_ros.data.pairs import Pair
from egotsr_ros.data.shards import EpisodeRecord, ShardSet
from egotsr_ros.models.vision import Sight, Tower
from egotsr_ros.training.syllabus import MIN_EPISODES
from egotsr_ros.training.variation import vary

MAX_LOOKS = 8000
LOOKS_PER_TASK = 1500
"""For each camera. A task with fewer frames has each looked at several times, varied anew."""
MAX_REPEATS = 4
MIN_FRAMES = 8
IDLE_FRAMES = 6
FINISHED_FROM = 0.985
LAST_SECONDS = 1.2
SPARE = 0.1
"""The share of the time left that is not planned for, so that the last takes are not crowded out."""
BATCH = 4


@dataclass(frozen=True)
class Take:
    """One camera's record of an episode of the task with the index `lesson`."""

    shards: ShardSet
    record: EpisodeRecord
    lesson: int
    camera: int = 0


@dataclass(frozen=True)
class Demonstration:
    """A take's encoded frames."""

    record: EpisodeRecord
    lesson: int
    frames: tuple[int, ...]
    """Which of the record's frames were encoded, in order; one may come several times."""
    cells: Tensor
    patches: Tensor
    """As the spotter takes them."""
    completion: Tensor
    pairs: tuple[Pair, ...] = ()
    """The record's pairs among those frames, renumbered to match them."""
    camera: int = 0
    scouted: tuple[Tensor, Tensor] | None = None
    """The cells and patches that a scout sees."""

    @property
    def failed(self) -> bool:
        """A failed episode's completion is unknown."""
        return self.record.outcome is Outcome.FAILURE

    @property
    def times(self) -> list[float]:
        """Each encoded frame's time."""
        return [self.record.times[frame] for frame in self.frames]

    @property
    def finished(self) -> Tensor:
        """Which frames surely show the task finished."""
        return self.completion >= FINISHED_FROM

    @property
    def unfinished(self) -> Tensor:
        """Which surely do not. The last moments of the last step may look either way."""
        record = self.record
        seconds = record.times[record.last] - record.times[record.first]
        return self.completion < 1 - min(
            0.15 / max(len(record.subtasks), 1.5), LAST_SECONDS / max(seconds, 1)
        )


def sample_patches(takes: Sequence[Take], tower: Tower) -> Tensor:
    """Return the patches of a few frames from all over the takes."""
    images: list[Image] = []
    for place in _spread(range(len(takes)), min(len(takes), 12)):
        stored = takes[place].shards.images(takes[place].record)
        images += [stored[frame] for frame in _spread(range(len(stored)), 3)]
    return torch.cat([tower(images[at : at + BATCH]).patches for at in range(0, len(images), BATCH)])


def encode_takes(
    takes: Sequence[Take],
    tower: Tower,
    reduce: Callable[[Tensor], Tensor],
    deadline: float,
    seed: int,
    budget: int = LOOKS_PER_TASK,
    scout: tuple[Tower, Callable[[Tensor], Tensor]] | None = None,
) -> list[Demonstration]:
    """Encode each take, thinning its frames evenly if all would not fit before `deadline`.

    Past the deadline, takes are left out, except those that a task cannot be taught without.
    """
    rng = np.random.default_rng(seed)
    wanted = _plan_looks(takes, budget)
    left = sum(map(len, wanted))
    started = time.monotonic()
    tower(takes[0].shards.images(takes[0].record)[:1] * 2)
    done, spent = 2, time.monotonic() - started
    demonstrations = []
    taught: Counter[tuple[int, int]] = Counter()
    with tqdm(desc="looking", total=left, unit="frame", disable=None) as bar:
        for take, looks in zip(takes, wanted, strict=True):
            started, record = time.monotonic(), take.record
            if started > deadline and taught[take.lesson, take.camera] >= MIN_EPISODES:
                continue
            taught[take.lesson, take.camera] += record.split == "train" and record.outcome is Outcome.SUCCESS
            affordable = min((1 - SPARE) * (deadline - started) * done / spent, MAX_LOOKS - done)
            frames = _spread(looks, min(len(looks), max(MIN_FRAMES, int(len(looks) * affordable / left))))
            stored = take.shards.images(record)
            images = [stored[frame] for frame in frames]
            if record.split == "train":
                images[1::2] = [vary(image, rng) for image in images[1::2]]
            cells, patches = _see(images, tower, reduce)
            completion = torch.tensor([record.completion[frame] for frame in frames])
            pairs = _renumber(take.shards.pairs(record), frames)
            scouted = _see(images, *scout) if scout and record.split == "train" else None
            demonstrations.append(
                Demonstration(
                    record, take.lesson, frames, cells, patches, completion, pairs, take.camera, scouted
                )
            )
            done, spent, left = done + len(frames), spent + time.monotonic() - started, left - len(looks)
            bar.update(len(looks))
    return demonstrations


def _see(images: Sequence[Image], tower: Tower, reduce: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
    def kept(sight: Sight) -> tuple[Tensor, Tensor]:
        return sight.cells.cpu(), reduce(sight.patches).half().cpu()

    cells, patches = zip(
        *(kept(tower(images[at : at + BATCH])) for at in range(0, len(images), BATCH)), strict=True
    )
    return torch.cat(cells), torch.cat(patches)


def _plan_looks(takes: Sequence[Take], budget: int) -> list[tuple[int, ...]]:
    """Share each task's looks among its training takes. A kept-back one is seen once, whole."""
    useful = [_useful_frames(take.record) for take in takes]
    totals: Counter[tuple[int, int]] = Counter()
    for take, frames in zip(takes, useful, strict=True):
        totals[take.lesson, take.camera] += len(frames) * (take.record.split == "train")
    plans = []
    for take, frames in zip(takes, useful, strict=True):
        share = min(budget / max(totals[take.lesson, take.camera], 1), MAX_REPEATS)
        plans.append(
            _spread(frames, max(MIN_FRAMES, round(share * len(frames))))
            if take.record.split == "train"
            else tuple(range(len(take.record.times)))
        )
    return plans


def _spread(frames: Sequence[int], count: int) -> tuple[int, ...]:
    return tuple(frames[round(place)] for place in np.linspace(0, len(frames) - 1, count))


def _useful_frames(record: EpisodeRecord) -> list[int]:
    """Take the active span, and a few frames from each idle end."""
    before = _spread(range(record.first + 1), IDLE_FRAMES // 2 + 1)
    after = _spread(range(record.last, len(record.times)), IDLE_FRAMES + 1)
    return sorted({*range(record.first, record.last + 1), *before, *after})


def _renumber(pairs: Sequence[Pair], frames: Sequence[int]) -> tuple[Pair, ...]:
    place = {frame: index for index, frame in enumerate(frames)}
    return tuple(
        Pair(place[pair.img1], place[pair.img2], pair.label, pair.kind, pair.bucket)
        for pair in pairs
        if pair.img1 in place and pair.img2 in place
    )
