"""Picks the example frames of each stage of a task, and the landmarks of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.judges.landmarks import STAGES, Landmarks, Vectors, distances
from egotsr_ros.training.episodes import FINISHED_FROM, at_most
from egotsr_ros.training.head_recipe import RECIPE

GRID = (12, 16)
"""The rows and columns of patches that every backbone gives."""


@dataclass(frozen=True, eq=False)
class Pictures:
    """Frames of one success, in order."""

    completion: NDArray[np.floating]
    patches: Callable[[int], Vectors]
    """Returns those of the frame with this index."""
    compared: dict[tuple[int, "Picture"], NDArray[np.float32]] = field(default_factory=dict, repr=False)
    """How far a frame's patches are from another picture's. Screening asks for each pair many times."""

    def at(self, stage: int, count: int) -> list[Vectors]:
        """Return the patches of the frames that `choose` gives."""
        return [self.patches(index) for _, index in self.choose(stage, count)]

    def choose(self, stage: int, count: int) -> list["Picture"]:
        """Return up to `count` of the frames at a stage, or else the one nearest to it."""
        gaps = np.abs(self.completion - stage / STAGES)
        there = self.completion >= FINISHED_FROM if stage == STAGES else gaps < 0.5 / STAGES
        chosen = at_most(np.flatnonzero(there)[::-1].tolist(), count) if count > 1 else []
        return [(self, index) for index in chosen or [int(gaps.argmin())]]


Picture = tuple[Pictures, int]


@dataclass(frozen=True)
class Shown:
    """One camera's view of one success."""

    camera: int
    plain: Pictures
    augmented: Pictures


def fit_landmarks(successes: Sequence[Shown], stages: Sequence[int] = range(STAGES + 1)) -> Landmarks:
    """Return one task's landmarks, through every camera."""
    examples = [
        example
        for camera in sorted({one.camera for one in successes})
        for stage in stages
        for example in _examples([one for one in successes if one.camera == camera], stage)
    ]
    return Landmarks(*map(np.stack, zip(*examples, strict=True)))


def _examples(successes: Sequence[Shown], stage: int) -> list[tuple[NDArray[Any], ...]]:
    """A landmark is matched in augmented frames, so that other light or a nudged camera does not lose it."""
    episodes, count = (
        (RECIPE.ending_episodes, RECIPE.ending_frames) if stage == STAGES else (RECIPE.stage_episodes, 1)
    )
    alike = [frame for one in successes for frame in one.augmented.choose(stage, RECIPE.ending_frames)]
    unlike = [one.plain.choose(STAGES if stage < RECIPE.early_stages else 0, 1)[-1] for one in successes]
    examples = [frame for one in at_most(successes, episodes) for frame in one.plain.choose(stage, count)]
    shown = np.stack([pictures.patches(index) for pictures, index in examples])

    def gaps(other: Picture) -> list[NDArray[np.float32]]:
        patches = cache(other[0].patches)
        for (own, index), example in zip(examples, shown, strict=True):
            if (index, other) not in own.compared:
                own.compared[index, other] = distances(example, patches(other[1]))
        return [own.compared[index, other] for own, index in examples]

    usual, absent = (
        np.mean([gaps(frame) for frame in at_most(frames, RECIPE.compared_frames)], axis=0)
        for frames in (alike, unlike)
    )
    chosen = np.argsort(usual - absent)[:, : RECIPE.landmarks]
    places = (np.indices(GRID)[::-1].reshape(2, -1).T + 0.5) / GRID[::-1]
    return [
        (shown[row, own], usual[row, own], absent[row, own], np.array(stage, np.float32), places[own])
        for row, own in enumerate(chosen)
    ]
