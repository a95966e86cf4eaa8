"""Chooses the pairs of frames that one episode teaches."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

__all__ = ["Kind", "Label", "Pair", "choose_pairs"]

Label: TypeAlias = Literal["img1", "img2"]
Kind: TypeAlias = Literal["short", "long"]
_Indices: TypeAlias = NDArray[np.int64]
_Partners: TypeAlias = tuple[_Indices, _Indices]
"""For each frame, the half-open range of later frames that it may be paired with."""

NEAREST = 5
FARTHEST = 12
_BRIEF, _FAR = f"1-{NEAREST - 1}", f"{FARTHEST}+"
BUCKETS = (_BRIEF, *map(str, range(NEAREST, FARTHEST)), _FAR, "intra", "inter", "multi")
"""From near to far."""


@dataclass(frozen=True)
class Pair:
    """Two frames of one episode, by index, and which of them is closer to completion."""

    img1: int
    img2: int
    label: Label
    kind: Kind
    bucket: str
    """Short: the distance in samples, "5" to "11", "12+" or "1-4". Long: "intra", "inter" or "multi"."""


def choose_pairs(
    first: int,
    last: int,
    subtask_index: Sequence[int],
    seed: str,
    levels: Sequence[Sequence[float]] = (),
) -> list[Pair]:
    """Draw pairs from the frames `first` to `last`; each is followed by its inverse.

    Each kind gets about one pair for each frame, shared evenly among the buckets that the episode has.
    `subtask_index` is -1 throughout when there are no subtasks. Each of `levels` gives every frame a value
    that never falls; two frames that share a value have no order and are never paired.
    """
    count = last - first + 1
    active = slice(first, last + 1)
    ordered = np.arange(count) + 1
    for level in levels:
        values = np.asarray(level[active])
        ordered = np.maximum(ordered, np.searchsorted(values, values, side="right"))
    rng = random.Random(seed)
    pairs = []
    for kind, buckets in _buckets(np.asarray(subtask_index[active])).items():
        ranges = {name: (np.maximum(low, ordered), high) for name, (low, high) in buckets.items()}
        filled = {name: (low, high) for name, (low, high) in ranges.items() if (high > low).any()}
        for name, partners in filled.items():
            for early, late in _draw(partners, -(-count // len(filled)), rng):
                pairs.append(Pair(first + early, first + late, "img2", kind, name))
                pairs.append(Pair(first + late, first + early, "img1", kind, name))
    return pairs


def _buckets(subtask: _Indices) -> dict[Kind, dict[str, _Partners]]:
    count = len(subtask)
    frame = np.arange(count, dtype=np.int64)
    end = np.full(count, count, dtype=np.int64)
    quarter = (count - 1) // 4
    if subtask[0] < 0:
        reach = np.minimum(frame + quarter + 1, end)
        long = {"intra": (reach, end)}
    else:
        reach = np.searchsorted(subtask, subtask, side="right")
        beyond = np.searchsorted(subtask, subtask + 1, side="right")
        apart = frame + min(NEAREST, quarter + 1)
        long = {
            "intra": (apart, reach),
            "inter": (np.maximum(reach, apart), beyond),
            "multi": (np.maximum(beyond, apart), end),
        }
    short = {str(gap): (frame + gap, np.minimum(frame + gap + 1, reach)) for gap in range(NEAREST, FARTHEST)}
    short[_FAR] = (frame + FARTHEST, reach)
    widest = int((reach - frame).max()) - 1
    if widest < NEAREST:
        # Too brief for the paper's distances: the widest that it has stand in for them.
        short = {_BRIEF: (frame + max(1, widest - 1), reach)}
    return {"short": short, "long": long}


def _draw(partners: _Partners, quota: int, rng: random.Random) -> list[tuple[int, int]]:
    """Sample without replacement and without listing the candidates, whose number is quadratic."""
    low, high = partners
    ends = np.cumsum(np.maximum(high - low, 0))
    total = int(ends[-1])
    ranks = np.array(sorted(rng.sample(range(total), min(quota, total))))
    early = np.searchsorted(ends, ranks, side="right")
    late = high[early] - (ends[early] - ranks)
    return list(zip(early.tolist(), late.tolist(), strict=True))
