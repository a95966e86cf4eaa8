"""Compares a frame's patches with the landmarks that the demonstrations show at the same stage."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import Encoded
from egotsr_ros.core.progress import Flaw, Place
from egotsr_ros.judges.damage import Grid
from egotsr_ros.tracking.evidence import Evidence

Vectors: TypeAlias = NDArray[np.float32]
"""Patches as unit vectors, along the last axis. Two patches' distance is 1 less their product."""

STAGES = 10
"""Stage 0 is the task's start, and stage `STAGES` the finished scene."""
MOST = 2.0
"""The greatest distance."""
LATE = 0.7
"""Before this completion, a frame is not checked as an ending."""
WORST = 3
"""A small object covers this many patches."""
FURTHER = 3
"""A frame can lack a landmark by this many times what the start does, where the object is still in view."""
ALIKE = 0.25
"""The share of examples that a frame has to match. One alone may not show the object at all."""
OWN_PATCHES = attrgetter("patches")


@dataclass(frozen=True)
class Landmarks:
    """Example frames from all stages of one task. A *landmark* is a patch that the start lacks.

    In the first stages, it is one that the end lacks. Either way it is no mere background.
    """

    vectors: Vectors
    """Examples x landmarks x channels."""
    usual: NDArray[np.float32]
    """For each landmark, the mean distance to the nearest patch in demonstrations at its stage."""
    absent: NDArray[np.float32]
    """The same, in the frames that lack it."""
    stages: NDArray[np.float32]
    places: NDArray[np.float32] | None = None
    """Each landmark's `Place` in its example."""
    backdrop: Grid | None = None
    """What stays put in every demonstration, for `Damage`."""

    def missing(self, patches: Vectors, stage: int) -> float:
        """Return by how much a frame lacks the landmarks of the examples most like it, at this `stage`.

        What else is in view makes no difference, and neither does a landmark that demonstrations differ in.
        """
        return self.compare(patches, stage)[0]

    def compare(self, patches: Vectors, stage: int) -> tuple[float, Place | None]:
        """Return `missing`, and where the example that is most alike shows what the frame lacks most."""
        vectors, usual, most, places = self._by_stage[stage]
        lacks = np.minimum(distances(vectors, patches) - usual, most)
        worst = np.sort(lacks)[:, -WORST:].mean(1)
        lack = np.interp(
            ALIKE * (len(worst) - 1), range(len(worst)), np.sort(worst)
        )  # np.quantile is slower.
        if places is None:
            return float(lack), None
        across, down = places[worst.argmin(), lacks[worst.argmin()].argmax()].tolist()
        return float(lack), (across, down)

    @cached_property
    def _by_stage(self) -> dict[int, tuple[Vectors, Vectors, Vectors, Vectors | None]]:
        most = FURTHER * (self.absent - self.usual)
        chosen = {int(stage): self.stages == stage for stage in self.stages}
        return {
            stage: (
                self.vectors[own],
                self.usual[own],
                most[own],
                None if self.places is None else self.places[own],
            )
            for stage, own in chosen.items()
        }


class MissingLandmarks:
    """Checks one attempt's frames for the landmarks, and reuses what it found until `forget`."""

    def __init__(self, landmarks: Landmarks, patches: Callable[[Encoded], Vectors] = OWN_PATCHES) -> None:
        self._landmarks, self._patches = landmarks, patches
        self._found: dict[int, dict[int, tuple[float, Place | None]]] = {}
        """By view and stage."""

    def forget(self) -> None:
        """Have the next frames checked anew."""
        self._found = {}

    def added(self, evidence: Evidence, view: int, frame: Encoded, completion: float) -> Evidence:
        """Return a frame's `evidence` with what it lacks at the `completion` that was read."""
        stage = round(completion * STAGES)
        nearby = range(max(stage - 1, 0), min(stage + 1, STAGES) + 1)
        asked = {*nearby, STAGES} if completion > LATE else nearby
        missing = self._found.setdefault(view, {})
        if new := [one for one in asked if one not in missing]:
            patches = self._patches(frame)
            missing |= {one: self._landmarks.compare(patches, one) for one in new}
        evidence = replace(evidence, missing=min(missing[one][0] for one in nearby), missing_at_end=MOST)
        if completion <= LATE:
            return evidence
        lack, place = missing[STAGES]
        # A judge that denies the ending has pointed to its own reason.
        denied = evidence.flaw if evidence.finished <= 0 else None
        flaw = denied or (Flaw(place) if place else evidence.flaw)
        return replace(evidence, missing_at_end=lack, flaw=flaw)


def distances(vectors: Vectors, patches: Vectors) -> NDArray[np.float32]:
    """Return how far each of the vectors is from the nearest of a frame's patches."""
    nearest = (patches @ vectors.reshape(-1, vectors.shape[-1]).T).max(0)
    return np.asarray(1 - nearest).reshape(vectors.shape[:-1])


def unit(patches: NDArray[np.floating]) -> Vectors:
    """Return a frame's grid of patches as rows of length 1."""
    rows = patches.reshape(-1, patches.shape[-1]).astype(np.float32)
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6))
