"""Finds damage: a lasting change to a part of the picture that stays the same in every demonstration.

An attempt's ending is compared with its own start. So what was put there beforehand does not count.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core.progress import Place

Grid = NDArray[np.float32]
"""Patches as unit vectors: rows x columns x channels."""
Mask = NDArray[np.bool_]

CHANGED, NEW = 0.45, 0.4
"""The distance at which a place has changed, and at which a patch is unlike all that endings show."""
LEAST, LEAST_COME = 4, 7
"""The patches, of 192, that a thing must cover to be missed, and to count as fallen and not as set down."""
EARLY, STIRRED, UNDER_WAY = 0.1, 0.02, 0.25
"""An attempt's start is its last frame under the first completion, and within the second of its lowest: in
later ones the arm may hide things. Past the third, the next low frame is a new start."""
MOST = 0.25
"""If a greater share of the backdrop differs, the camera or the light has changed. That is no damage."""


def fit_backdrop(runs: Sequence[tuple[Grid, Sequence[Grid]]]) -> Grid:
    """Return the usual patch where no run changes between its start and its endings, and else zeros."""
    kept = ~np.any([_changed(start, end) for start, ends in runs for end in ends], axis=0)
    usual = np.mean([start for start, _ in runs], axis=0)
    return np.asarray(kept[..., None] * usual / (np.linalg.norm(usual, axis=2, keepdims=True) + 1e-6))


@dataclass
class Unmended:
    """The attempt at a task whose latest ending showed damage. A monitor's trackers share it."""

    start: Grid | None = None
    brought: Mask | None = None


class Damage:
    """Follows one camera's frames. `results` are rows of patches that the demonstrations' endings show.

    If it begins partway through an attempt that is `unmended`, it goes on with that one. Or else a second
    goal would take the damaged scene for its start, and succeed.
    """

    def __init__(self, backdrop: Grid, results: NDArray[np.float32], unmended: Unmended) -> None:
        self._backdrop, self._kept, self._results = backdrop, backdrop.any(2), results
        self._unmended = unmended
        self._start: Grid | None = None
        self._last, self._lowest = backdrop, EARLY
        self._brought = np.zeros_like(self._kept)
        """The places that have changed along with a motion in the task's own part of the picture."""

    def restart(self) -> None:
        """Forget all earlier frames."""
        self._start = None

    def see(self, patches: NDArray[np.float32], reading: float, ending: bool) -> Place | None:
        """Take the next frame, and its completion. If it may be an `ending`, return where it shows damage."""
        frame, unmended = patches.reshape(self._backdrop.shape), self._unmended
        self._lowest = EARLY if reading > UNDER_WAY else min(self._lowest, reading)
        if reading < min(EARLY, self._lowest + STIRRED):
            self._start = unmended.start = unmended.brought = None
        if self._start is None:
            self._start, self._last = frame if unmended.start is None else unmended.start, frame
            self._brought = np.zeros_like(self._kept) if unmended.brought is None else unmended.brought
        moving, self._last = _changed(self._last, frame), frame
        if (moving & self._kept).any():
            along = _flooded(moving & ~self._kept, moving)
            self._brought = (self._brought | along) & _changed(self._start, frame)
        if not ending:
            return None
        place = self._find(self._start, frame)
        unmended.start, unmended.brought = (self._start, self._brought) if place else (None, None)
        return place

    def _find(self, start: Grid, end: Grid) -> Place | None:
        """Return where a thing has gone, or where a strange one has come along with what the robot moved."""
        kept = self._kept
        changed, unusual = _changed(start, end), _changed(self._backdrop, start)
        suspect = kept & changed & ~unusual
        if suspect.sum() < LEAST or (kept & (changed | unusual)).sum() > MOST * kept.sum():
            return None
        for thing in _connected(suspect, LEAST):
            if (around := _grown(thing) & ~changed).any():
                before, after = ((one[thing] @ one[around].T).max(1).mean() for one in (start, end))
                if after > before:  # The place has come to look like its surroundings.
                    return middle(thing)
        strange = changed.copy()
        strange[changed] = 1 - (end[changed] @ self._results.T).max(1) > NEW
        moved = _grown(changed & ~kept & ~strange)
        come = (thing for thing in _connected(suspect & strange, LEAST_COME) if (thing & moved).any())
        return next((middle(thing) for thing in come if self._brought[thing].any()), None)


def _changed(before: Grid, after: Grid) -> Mask:
    return np.asarray(1 - np.einsum("ijk,ijk->ij", before, after) > CHANGED)


def _grown(mask: Mask) -> Mask:
    """Add each patch's eight neighbours."""
    return np.asarray(np.lib.stride_tricks.sliding_window_view(np.pad(mask, 1), (3, 3)).any((2, 3)))


def _flooded(seeds: Mask, within: Mask) -> Mask:
    while (more := _grown(seeds) & within).sum() > seeds.sum():
        seeds = more
    return seeds


def _connected(mask: Mask, least: int) -> Iterator[Mask]:
    """Yield each group of at least so many neighbouring patches."""
    left = mask.copy()
    while left.sum() >= least:
        group = _flooded(np.arange(left.size).reshape(left.shape) == left.argmax(), left)
        left &= ~group
        if group.sum() >= least:
            yield group


def middle(patches: Mask) -> Place:
    """Return the centre of some patches."""
    down, across = (np.argwhere(patches).mean(0) + 0.5) / patches.shape
    return float(across), float(down)
