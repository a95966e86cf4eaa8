"""Turns a good episode's frames into a bad one's. Each fault draws its own place and size."""

import numpy as np

from egotsr_ros.core import Image

Frames = list[Image]


def _at(frames: Frames, rng: np.random.Generator, low: float, high: float) -> int:
    return int(len(frames) * rng.uniform(low, high))


def _noisy(image: Image, count: int, rng: np.random.Generator) -> Frames:
    """A robot that stands still before a live camera."""
    grains = [np.clip(image + rng.normal(0, 2, image.shape), 0, 255).astype(np.uint8) for _ in range(7)]
    return [grains[index] for index in rng.integers(len(grains), size=count)]


def cut_short(frames: Frames, fps: int, rng: np.random.Generator) -> Frames:
    return frames[: _at(frames, rng, 0.4, 0.7)]


def started_late(frames: Frames, fps: int, rng: np.random.Generator) -> Frames:
    return frames[_at(frames, rng, 0.45, 0.6) :]


def reverse(frames: Frames, fps: int, rng: np.random.Generator) -> Frames:
    return frames[::-1]


def frozen(frames: Frames, fps: int, rng: np.random.Generator) -> Frames:
    stop = _at(frames, rng, 0.3, 0.6)
    return frames[:stop] + _noisy(frames[stop], len(frames) - stop, rng)


def paused(frames: Frames, fps: int, rng: np.random.Generator) -> Frames:
    stop = _at(frames, rng, 0.3, 0.6)
    return frames[:stop] + _noisy(frames[stop], int(fps * rng.uniform(6, 10)), rng) + frames[stop:]


def undone(frames: Frames, fps: int, rng: np.random.Generator) -> Frames:
    turn = _at(frames, rng, 0.55, 0.7)
    return frames[:turn] + frames[turn : _at(frames, rng, 0.1, 0.3) : -1]


def retried(frames: Frames, fps: int, rng: np.random.Generator) -> Frames:
    turn = _at(frames, rng, 0.45, 0.65)
    back = turn - _at(frames, rng, 0.15, 0.25)
    again = frames[turn:back:-1] + frames[back:turn]
    return frames[:turn] + again * int(rng.integers(1, 4)) + frames[turn:]


FAULTS = {
    "cut short": cut_short,
    "started late": started_late,
    "reversed": reverse,
    "frozen": frozen,
    "paused": paused,
    "undone": undone,
    "retried": retried,
}
