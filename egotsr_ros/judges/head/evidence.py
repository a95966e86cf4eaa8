"""Evidence from a head judge: its log-odds that a frame is past each of 20 levels of completion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import Answers, Encoded, Image, Judge
from egotsr_ros.core.progress import Flaw, Place, no_ending
from egotsr_ros.judges.answers import require_numbers
from egotsr_ros.judges.damage import Damage, Unmended, middle
from egotsr_ros.judges.landmarks import LATE, STAGES, Landmarks, MissingLandmarks
from egotsr_ros.judges.scenes import STRANGE, Descriptor, Scenes
from egotsr_ros.tracking.evidence import SPREAD, Evidence, Source, around, chance

LEVELS = (np.arange(20) + 0.5) / 20
TORN = 0.07
"""The scale, in completion, of a distribution over the levels that costs a frame half of what it can lose."""
LEAST_CONSISTENCY = 0.4
"""Above `unsure_below`: heads that are torn lower confidence, but alone they raise no alarm."""


@dataclass(frozen=True)
class Scores:
    """What a head judge makes of a frame."""

    odds: NDArray[np.float32]
    """Heads x tasks x the log-odds of each level, and then of the task's end."""
    denials: NDArray[np.float32] | None = None
    """Tasks x rows x columns: how strongly each patch denies the task's end."""

    def completion(self, task: int) -> float:
        """Read the heads' mean log-odds, in which one head's firm denial outweighs another's guess."""
        return float(completion(self.odds[:, task].mean(0)))

    def finished(self, task: int) -> float:
        """Return the heads' mean log-odds of the end."""
        return float(self.odds[:, task, -1].mean())


def completion(odds: NDArray[np.float32]) -> NDArray[np.float64]:
    """Return the share of levels that are passed along with all below them. The last entry is no level."""
    return np.asarray(_passed(odds).mean(-1))


def _passed(odds: NDArray[np.float32]) -> NDArray[np.float64]:
    return np.minimum.accumulate(chance(odds[..., :-1]), axis=-1)


class HeadEvidence(Source):
    """Reads one task from encoded frames whose `values` are `Scores`."""

    period = 0.19
    """A quick camera's frames are checked for landmarks thrice before `DONE`, as calibration's are."""

    def __init__(
        self,
        judge: Judge,
        task: int,
        scenes: Scenes,
        landmarks: Landmarks | None = None,
        ending: Callable[[], Image | None] = no_ending,
        unmended: Unmended | None = None,
    ) -> None:
        self.judge, self._task, self._scenes, self._ending = judge, task, scenes, ending
        self._lacks = MissingLandmarks(landmarks) if landmarks else None
        self._damage: Damage | None = None
        self._damaged: Place | None = None
        if landmarks and landmarks.backdrop is not None:
            results = np.concatenate(landmarks.vectors[landmarks.stages == STAGES])
            self._damage = Damage(landmarks.backdrop, results, unmended or Unmended())
        self._known: dict[int, Descriptor] = {}
        """Each camera's latest frame that was not strange."""

    def encode(self, images: Sequence[Image]) -> list[Encoded]:
        return self.judge.encode(images)

    def read(self, frames: Sequence[Encoded], near: float | None) -> list[Evidence]:
        if self._lacks:
            self._lacks.forget()
        return [self._read(camera, frame, not camera) for camera, frame in enumerate(frames)]

    def skim(self, frames: Sequence[Encoded], near: float | None) -> list[Evidence]:
        return [self._read(camera, frame, False) for camera, frame in enumerate(frames)]

    def restart(self) -> None:
        self._known = {}
        if self._damage:
            self._damage.restart()

    def _read(self, camera: int, frame: Encoded, for_damage: bool) -> Evidence:
        if frame.blank or not self._scenes.knows(frame.descriptor, self._known.get(camera)):
            return Evidence(problem=STRANGE)
        self._known[camera] = frame.descriptor
        scores: Scores = frame.values
        odds, reading = scores.odds[:, self._task], scores.completion(self._task)
        require_numbers(Answers(finished=tuple(odds.ravel())))
        evidence = Evidence(around(reading, SPREAD), scores.finished(self._task))
        if not self._lacks:  # Then its confidence is fitted on the reading alone.
            return evidence
        if scores.denials is not None:
            denials = scores.denials[self._task]
            evidence = replace(evidence, flaw=Flaw(middle(denials == denials.max())))
        passed = _passed(odds).mean(0)
        spread = float(np.mean(passed * (1 - passed)))
        consistency = LEAST_CONSISTENCY + (1 - LEAST_CONSISTENCY) / (1 + (spread / TORN) ** 2)
        evidence = self._lacks.added(replace(evidence, consistency=consistency), camera, frame, reading)
        if self._damage and for_damage:
            self._damaged = self._damage.see(frame.patches, reading, reading > LATE)
        damage = None if camera else self._damaged
        place = damage or (evidence.flaw.place if evidence.flaw else None)
        return replace(evidence, damaged=bool(damage), flaw=Flaw(place, self._ending) if place else None)
