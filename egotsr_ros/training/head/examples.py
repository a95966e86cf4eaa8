"""Picks the example frames of each stage of a task, and the parts of each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.tracking.parts import STAGES, Parts, Vectors, distances, unit
from egotsr_ros.training.head.dataset import Demonstration, Views
from egotsr_ros.training.takes import at_most

PARTS = 96
"""Half of a frame's patches. With a quarter, the robot's own patches crowd out those of a small object."""
EPISODES, ENDING_EPISODES, ENDING_FRAMES = 6, 12, 3
COMPARED = 24
"""The most frames that a part is looked for in, to see how well it usually matches."""
EARLY = 3
"""A stage before this one is contrasted with the end, and any other with the start."""


def fit_parts(successes: Sequence[Demonstration]) -> Parts:
    """Return one task's parts, through every camera."""
    examples = [
        example
        for camera in sorted({demo.take.camera for demo in successes})
        for stage in range(STAGES + 1)
        for example in _examples([demo for demo in successes if demo.take.camera == camera], stage)
    ]
    return Parts(*map(np.stack, zip(*examples, strict=True)))


def _examples(demos: Sequence[Demonstration], stage: int) -> list[tuple[NDArray[Any], ...]]:
    """A part is matched in augmented frames, so that other light or a nudged camera does not lose it."""
    episodes, count = (ENDING_EPISODES, ENDING_FRAMES) if stage == STAGES else (EPISODES, 1)
    alike = [frame for demo in demos for frame in _frames(demo, demo.augmented, stage, ENDING_FRAMES)]
    unlike = [_frames(demo, demo.plain, STAGES if stage < EARLY else 0, 1)[-1] for demo in demos]
    shown = np.stack(
        [f for demo in at_most(demos, episodes) for f in _frames(demo, demo.plain, stage, count)]
    )
    usual, absent = (
        np.mean([distances(shown, frame) for frame in at_most(frames, COMPARED)], axis=0)
        for frames in (alike, unlike)
    )
    chosen = np.argsort(usual - absent)[:, :PARTS]
    return [
        (shown[row, parts], usual[row, parts], absent[row, parts], np.array(stage, np.float32))
        for row, parts in enumerate(chosen)
    ]


def _frames(demo: Demonstration, views: Views, stage: int, count: int) -> list[Vectors]:
    """Return up to `count` of the views at a stage, or else the one nearest to it."""
    gaps = np.abs(demo.completion[views.frames].numpy() - stage / STAGES)
    at = demo.finished[views.frames].numpy() if stage == STAGES else gaps < 0.5 / STAGES
    chosen = at_most(np.flatnonzero(at)[::-1].tolist(), count) if count > 1 else []
    return [unit(views.patches[index].numpy()) for index in chosen or [int(gaps.argmin())]]
