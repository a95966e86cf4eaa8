"""Progress head: scores each patch against 20 completion levels, which it can deny or confirm."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import Answers, Image, Size, Task, Verdict
from egotsr_ros.core.task import task_key
from egotsr_ros.judges.base import Features, Model, Profile, strangeness
from egotsr_ros.judges.checkpoint import Arrays, group
from egotsr_ros.judges.head.engines import Engine
from egotsr_ros.judges.head.evidence import LEVELS, HeadEvidence, Scores
from egotsr_ros.judges.head.graphs import heads_graph
from egotsr_ros.judges.landmarks import unit
from egotsr_ros.judges.onnx.sessions import Sessions
from egotsr_ros.judges.patches import GAP, Seen
from egotsr_ros.judges.scenes import is_blank
from egotsr_ros.tracking import Source
from egotsr_ros.tracking.evidence import SPREAD

Floats = NDArray[np.float32]
FRAMES_AT_ONCE = 32


class Heads:
    """Heads that each learnt from another share of the episodes. Where they differ, the judge doubts."""

    def __init__(self, basis: Floats, members: Sequence[Arrays]) -> None:
        """`basis` maps the backbone's channels to the few that the heads read."""
        self.basis, self._members = basis, members
        self._sessions = Sessions(lambda: heads_graph(members, len(LEVELS)), 1)

    @classmethod
    def restore(cls, arrays: Arrays) -> "Heads":
        """Undo `arrays`."""
        stored = [found for number in range(len(arrays)) if (found := group(arrays, f"members.{number}."))]
        return cls(arrays["basis"].astype(np.float32), stored)

    def arrays(self) -> Arrays:
        """Return the weights as a checkpoint holds them, after its prefix `head.`."""
        own = {f"members.{n}.{key}": one for n, head in enumerate(self._members) for key, one in head.items()}
        return {"basis": self.basis, **own}

    def __call__(self, reduced: NDArray[np.floating]) -> list[Scores]:
        """Return what the heads make of each frame."""
        odds, denials = self._sessions.run(1, reduced=np.asarray(reduced, np.float32))
        return list(map(Scores, odds.reshape(*odds.shape[:2], -1, len(LEVELS) + 1), denials))

    def read(self, seen: Seen) -> tuple[list[Scores], Floats]:
        """Return the scores for the backbone's output, and the patches that the heads read."""
        if len(self.basis) != seen.patches.shape[-1]:
            raise RuntimeError("its patches have another number of channels")
        reduced = seen.reduced(self.basis)
        return self(reduced), reduced


class HeadJudge(Model):
    """Reads completion straight off a frame. A task that it was not taught is read as the first that was."""

    def __init__(
        self, backbone: Engine, read: Callable[[Seen], tuple[list[Scores], Floats]], tasks: Sequence[Task]
    ) -> None:
        """`read` gives what `Heads.read` does."""
        self.backbone = backbone
        self._read = read
        self._rows = {task_key(task.instruction): row for row, task in enumerate(tasks)}

    @property
    def engine(self) -> str:
        return self.backbone.name

    @property
    def precision(self) -> str:
        return f"vision {self.backbone.precision.replace('bf', 'bfloat').replace('fp', 'float')}"

    @property
    def min_image_size(self) -> Size:
        return round(GAP * self.backbone.shape.width), round(GAP * self.backbone.shape.height)

    def use_threads(self, threads: int) -> None:
        self.backbone.use_threads(threads)

    def encode(self, images: Sequence[Image]) -> list[Features]:
        """Run the backbone and the heads, for every task at once."""
        found: list[Features] = []
        for start in range(0, len(images), FRAMES_AT_ONCE):
            batch = images[start : start + FRAMES_AT_ONCE]
            found += self.features(self.backbone(batch), list(map(is_blank, batch)))
        return found

    def features(self, seen: Seen, blanks: Sequence[bool]) -> list[Features]:
        """Do the rest of `encode`, given the backbone's output and which pictures are blank."""
        return features(*self._read(seen), seen.descriptors.reshape(len(blanks), -1), blanks)

    def ask(
        self, task: Task, pairs: Sequence[tuple[Features, Features]] = (), finished: Sequence[Features] = ()
    ) -> Answers:
        """A verdict follows from the two frames' completions, and so is the same in both orders."""
        row = self._row(task)
        leads = [(a.values.completion(row) - b.values.completion(row)) / SPREAD for a, b in pairs]
        ends = tuple(frame.values.finished(row) for frame in finished)
        return Answers(tuple(map(Verdict, leads, leads)), ends, strangeness(finished))

    def evidence(self, task: Task, profile: Profile) -> Source:
        """Return the tracker's source for one attempt."""
        row = self._row(profile.task)
        return HeadEvidence(self, row, profile.scenes[0], profile.landmarks, profile.ending, profile.unmended)

    def store(self, values: Any) -> NDArray[Any]:
        return np.asarray(values)

    def restore(self, stored: NDArray[Any]) -> Any:
        return stored

    def explain(self, task: Task, first: Features, second: Features) -> str:
        return ""

    def write_plan(self, instruction: str, image: Image) -> str:
        return ""

    def _row(self, task: Task) -> int:
        return self._rows.get(task_key(task.instruction), 0)


def features(
    scores: Sequence[Scores], patches: NDArray[np.floating], descriptors: Floats, blanks: Sequence[bool]
) -> list[Features]:
    """Return the encoded frames, from a row of each for each picture."""
    return list(map(Features, scores, descriptors, blanks, map(unit, patches)))
