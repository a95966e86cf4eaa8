"""Finds where something happens to an object in a task's demonstrations.

Each demonstration comes with its *phases*: the completion that a judge read in each frame, in rising order.
They line the demonstrations up, so an event is a phase at which most of them show the same thing.
"""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.data.descriptions import GRIPPER
from egotsr_ros.data.rests import Floats, stretches

PHASES = np.linspace(0, 1, 101)
EARLIEST, LATEST = 0.15, 0.7
"""The phases between which a task with one object can grasp it."""
CHANGED = 30.0
"""The grey levels by which a cell of the last picture differs from the first, if an object came or went."""
BLUR = 0.02
LEAST_DIP, AGREEING = 0.15, 0.75
"""A slowdown takes this off the logarithm of the picture's speed. An event shows in this share of runs."""


class Run(NamedTuple):
    """A successful demonstration, frame by frame."""

    phases: Floats
    thumbnails: NDArray[np.uint8]
    joints: Mapping[str, Floats]


def stage_ends(runs: Sequence[Run]) -> list[float]:
    """Return the phases at which each stage but the last ends.

    With several objects, a stage ends as each is put down. With one, the first ends as it is grasped.
    The pictures say roughly where, and the gripper's signal, if there is one, exactly.
    """
    seen, toggles = _placements(runs) or _slowdown(runs), gripper_toggles(runs)
    if not seen:
        shared = (_gripped(toggles, phase) for phase in PHASES if EARLIEST <= phase <= LATEST)
        return list(islice((phase for phase in shared if phase and EARLIEST <= phase <= LATEST), 1))
    return sorted({_gripped(toggles, phase) or phase for phase in seen})


def _gripped(toggles: Sequence[Floats], phase: float) -> float | None:
    """Return the usual phase of the gripper's opening or closing near this one, if most runs have one."""
    nearest = [own[np.abs(own - phase).argmin()] for own in toggles if len(own)]
    near = [one for one in nearest if abs(one - phase) < EARLIEST]
    return float(np.median(near)) if near and len(near) >= AGREEING * len(toggles) else None


def _placements(runs: Sequence[Run]) -> list[float]:
    """Cells take on their final look in a burst for each object: where it was, and then where it goes."""
    settling = []
    for phases, thumbnails, _ in runs:
        last = thumbnails[-1].astype(np.int16)
        gaps = np.abs(last - thumbnails[0]).max(1)
        cells = gaps > CHANGED
        final = np.abs(thumbnails[:, cells] - last[cells]).max(2) < gaps[cells] / 3
        settled = np.where(final, 1, -1)[::-1].cumsum(0)[::-1].argmax(0)
        settling.append(np.exp(-0.5 * ((PHASES[:, None] - phases[settled]) / BLUR) ** 2).sum(1))
    density = np.median(settling, 0)
    # What settles from the very start is the place that the robot leaves.
    bursts = [slice(a, b) for a, b in stretches(density > density.mean() / 3) if PHASES[a] > 2 * BLUR]
    most = max((density[one].sum() for one in bursts), default=0)
    objects = [one for one in bursts if density[one].sum() > most / 4]
    return [float(np.interp(0.85, density[b].cumsum() / density[b].sum(), PHASES[b])) for b in objects[:-1]]


def _slowdown(runs: Sequence[Run]) -> list[float]:
    """A robot slows down to grasp. Return the end of the deepest dip that most of the runs share."""
    curves = []
    for phases, thumbnails, _ in runs:
        speed = np.abs(np.diff(thumbnails.astype(np.int16), axis=0)).mean((1, 2))
        speed = np.convolve(np.pad(speed, 1, "edge"), (0.25, 0.5, 0.25), "valid")
        relative = np.log(speed / (np.quantile(speed, 0.8) + 1e-6) + 0.1)
        curves.append(np.interp(PHASES, (phases[1:] + phases[:-1]) / 2, relative))
    speeds = np.array(curves)
    mean = speeds.mean(0)
    dips = np.minimum(np.maximum.accumulate(mean), np.maximum.accumulate(mean[::-1])[::-1]) - mean
    at = int(np.argmax(dips * ((PHASES >= EARLIEST) & (PHASES <= LATEST))))
    peaks = mean[: at + 1].argmax(), at + mean[at:].argmax()
    if (
        dips[at] < LEAST_DIP
        or min(np.mean(speeds[:, peak] - speeds[:, at] > LEAST_DIP / 10) for peak in peaks) < AGREEING
    ):
        return []
    return [float(PHASES[at + np.argmax(mean[at:] > mean[at] + dips[at] / 6)])]


def gripper_toggles(runs: Sequence[Run]) -> list[Floats]:
    """Return the phases at which the gripper opens or closes, in each run that records it."""
    signals = [
        (run.phases, np.transpose(fingers))
        for run in runs
        if (fingers := [one for name, one in sorted(run.joints.items()) if GRIPPER.search(name)])
        and np.isfinite(fingers).all()
    ]
    if not signals or len({fingers.shape[1] for _, fingers in signals}) > 1:
        return []
    every = np.concatenate([fingers for _, fingers in signals])
    axis = np.linalg.svd(every - every.mean(0), full_matrices=False)[2][0]
    low, high = np.quantile(every @ axis, (0.05, 0.95))
    toggles = []
    for phases, positions in signals:
        level = positions @ axis
        clear = np.flatnonzero(np.abs(level - (low + high) / 2) > (high - low) / 6)
        turns = np.flatnonzero(np.diff(level[clear] > (low + high) / 2))
        toggles.append((phases[clear[turns]] + phases[clear[turns + 1]]) / 2)
    return toggles
