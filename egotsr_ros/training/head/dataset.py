"""Passes demonstrations through the frozen backbone, in the time that there is."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, product
from typing import NamedTuple
from zlib import crc32

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from egotsr_ros.core import Image
from egotsr_ros.core.threads import in_order
from egotsr_ros.data.images import decode_image
from egotsr_ros.data.jobs.fingerprint import Fingerprinter
from egotsr_ros.judges.backbone import whitened_components
from egotsr_ros.judges.head.cache import CachedEngine
from egotsr_ros.judges.head.engines import Engine
from egotsr_ros.judges.head.judge import FRAMES_AT_ONCE, Floats
from egotsr_ros.judges.landmarks import unit
from egotsr_ros.judges.patches import Seen, cells
from egotsr_ros.judges.runtime import count_threads
from egotsr_ros.training.augment import augment, clutter
from egotsr_ros.training.episodes import (
    FINISHED_FROM,
    CameraEpisode,
    at_most,
    sample_pictures,
    unfinished_by,
)
from egotsr_ros.training.head.ridge import WHOLE_VIEW
from egotsr_ros.training.head_recipe import RECIPE
from egotsr_ros.training.labels import useful_frames
from egotsr_ros.training.landmarks import Pictures, Shown
from egotsr_ros.training.tasks import MIN_EPISODES

GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Views:
    """Some of an episode's frames, as the backbone saw them."""

    frames: Sequence[int]
    """Which of the record's frames, in order; one may come several times."""
    cells: Tensor
    patches: Tensor
    """Reduced to what the head reads."""

    @property
    def descriptors(self) -> Tensor:
        """A row for each frame, which describes the whole picture."""
        return self.cells[:, WHOLE_VIEW].flatten(1)

    @classmethod
    def join(cls, parts: Sequence["Views"]) -> "Views":
        """Return all of the parts' frames, in order."""
        frames, order = torch.tensor([frame for part in parts for frame in part.frames]).sort(stable=True)
        tensors = ([part.cells for part in parts], [part.patches for part in parts])
        return cls(frames.tolist(), *(torch.cat(one)[order] for one in tensors))


@dataclass(frozen=True)
class Demonstration:
    """An episode with its labels."""

    take: CameraEpisode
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

    @cached_property
    def shown(self) -> Shown:
        """What landmarks are picked from."""

        def pictures(views: Views) -> Pictures:
            return Pictures(self.completion[views.frames].numpy(), lambda at: unit(views.patches[at].numpy()))

        return Shown(self.take.camera, pictures(self.plain), pictures(self.augmented))


def fit_basis(episodes: Sequence[CameraEpisode], backbone: Engine) -> Floats:
    """Return the main components of the patches of a few frames from all over the episodes."""
    rows = torch.from_numpy(backbone(sample_pictures(episodes)).centred())
    return np.asarray(whitened_components(rows).numpy())


def look(see: Callable[[Sequence[int]], Seen], basis: Floats, frames: Sequence[int]) -> Views:
    """Return the views of `frames`. `see` gives the backbone's output for some places in that list."""
    parts = []
    for start in range(0, len(frames), FRAMES_AT_ONCE):
        batch = slice(start, start + FRAMES_AT_ONCE)
        seen = see(range(len(frames))[batch])
        reduced = torch.from_numpy(seen.reduced(basis).astype(np.float16))
        parts.append(Views(frames[batch], torch.from_numpy(cells(seen, RECIPE.grid)), reduced))
    return Views.join(parts)


def encode_episodes(
    episodes: Sequence[CameraEpisode],
    backbone: Engine,
    basis: Floats,
    deadline: float,
    seed: int,
    budget: int,
) -> tuple[list[Demonstration], int]:
    """Return the episodes encoded, and how many planned frames there was no time for.

    It goes through all episodes several times, ever more finely, so the clock changes nothing until
    `deadline`. After that it encodes only the first frames of those that a task cannot be taught without.
    """
    plans = _plan_frames(episodes, budget)
    parts: list[tuple[list[Views], list[Views]]] = [([], []) for _ in episodes]
    taught: Counter[tuple[int, int]] = Counter()

    def timely() -> Iterator[tuple[int, int]]:
        late = False
        for turn, (index, episode) in product(range(1 + len(RECIPE.strides)), enumerate(episodes)):
            late = late or time.monotonic() > deadline
            if not (late and (turn or taught[episode.task, episode.camera] >= MIN_EPISODES)):
                taught[episode.task, episode.camera] += episode.record.split == "train" and not episode.failed
                yield turn, index

    def encode(share: tuple[int, int]) -> list[tuple[list[Views], Views]]:
        (turn, index), found = share, []
        jpegs = list(episodes[index].shards.jpegs(episodes[index].record))
        for frames, views, varied in zip(plans[index], parts[index], (None, seed), strict=True):
            if places := _turns(len(frames))[turn]:
                pictures = [
                    _Picture(jpegs[frames[at]], varied, frames[:at].count(frames[at])) for at in places
                ]
                see = partial(_see, backbone, pool, pictures)
                found.append((views, look(see, basis, [frames[at] for at in places])))
        return found

    left = sum(len(frames) for plan in plans for frames in plan)
    with (
        tqdm(desc="encoding", total=left, unit="frame", disable=None) as bar,
        ThreadPoolExecutor(count_threads()) as pool,
    ):
        # Each share uses all cores. A second one fills those that the first leaves idle between its stages.
        for views, seen in chain.from_iterable(in_order(encode, timely(), min(count_threads(), 2))):
            views.append(seen)
            left -= len(seen.frames)
            bar.update(len(seen.frames))
    demonstrations = [
        Demonstration(episode, Views.join(plain), Views.join(varied), torch.tensor(episode.record.completion))
        for episode, (plain, varied) in zip(episodes, parts, strict=True)
        if plain
    ]
    return demonstrations, left


def _turns(count: int) -> list[list[int]]:
    """Deal the places in a plan of so many frames to the turns."""
    turns = [at_most(range(count), RECIPE.min_frames)]
    for stride in RECIPE.strides:
        turns.append(sorted(set(range(0, count, stride)).difference(*turns)))
    return turns


class _Picture(NamedTuple):
    """With a `seed` it is augmented, and differently at each `repeat` of its frame in the plan."""

    jpeg: bytes
    seed: int | None
    repeat: int

    def made(self) -> Image:
        image = decode_image(self.jpeg)
        if self.seed is None:
            return image
        rng = np.random.default_rng([self.seed, crc32(self.jpeg), self.repeat])
        return augment(clutter(image, rng) if rng.random() < RECIPE.cluttered else image, rng)


def _see(backbone: Engine, pool: Executor, pictures: Sequence[_Picture], places: Sequence[int]) -> Seen:
    """An augmented picture that is in the cache is not made again."""

    def make(rows: Iterable[int]) -> list[Image]:
        return list(pool.map(lambda row: pictures[places[row]].made(), rows))

    if isinstance(backbone, CachedEngine) and pictures[0].seed is not None:
        return backbone.named([Fingerprinter(RECIPE)(pictures[place]) for place in places], make)
    return backbone(make(range(len(places))))


def _scattered(frames: Sequence[int], count: int) -> list[int]:
    """Spread `count` over the frames. Fewer are among more, so `teach --from` finds them in the cache."""
    shares = [1.0, *np.arange(count - 1) * GOLDEN % 1]
    return sorted(frames[round(share * (len(frames) - 1))] for share in shares)


def _plan_frames(episodes: Sequence[CameraEpisode], budget: int) -> list[tuple[list[int], list[int]]]:
    """Share each task's budget among its episodes. Return the frames to use as they are, and to augment."""
    useful = [useful_frames(episode.record) for episode in episodes]
    totals: Counter[tuple[int, int]] = Counter()
    for episode, frames in zip(episodes, useful, strict=True):
        totals[episode.task, episode.camera] += len(frames)
    plans = []
    for episode, frames in zip(episodes, useful, strict=True):
        count = budget * len(frames) / totals[episode.task, episode.camera]
        varied = (
            min(RECIPE.augmented * count, RECIPE.max_repeats * len(frames))
            if episode.record.split == "train"
            else 1
        )
        plans.append(
            (at_most(frames, max(RECIPE.min_frames, round(count))), _scattered(frames, math.ceil(varied)))
        )
    share = RECIPE.max_frames / sum(len(frames) for plan in plans for frames in plan)

    def thinned(frames: list[int]) -> list[int]:
        return at_most(frames, max(RECIPE.min_frames, int(len(frames) * share)))

    return [(thinned(plain), thinned(varied)) for plain, varied in plans]
