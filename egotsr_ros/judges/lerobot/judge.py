"""A judge made of a model that reads a window of frames."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import Answers, Image, ModelError, Size, Task, Verdict
from egotsr_ros.judges.base import Features, Model, Profile, strangeness
from egotsr_ros.judges.card import TOPREWARD, Card, Served, full_name
from egotsr_ros.judges.checkpoint import Arrays
from egotsr_ros.judges.colours import colour_layout
from egotsr_ros.judges.hub import cached_revision
from egotsr_ros.judges.ladder import Ladder
from egotsr_ros.judges.lerobot.window import LARGEST, Reading, RewardModel, Shown, WindowEvidence, log_odds
from egotsr_ros.judges.patch_reader import small
from egotsr_ros.judges.runtime import Runtime
from egotsr_ros.judges.scenes import is_blank
from egotsr_ros.tracking import TrackerConfig

INSTALL = 'run `pip install ".[lerobot]"` in the clone, with Python 3.12 or later'


class WindowJudge(Model):
    """Of a pair, the frame with more progress is ahead."""

    def __init__(self, model: RewardModel) -> None:
        self.model = model

    @property
    def engine(self) -> str:
        return self.model.engine

    @property
    def precision(self) -> str:
        return self.model.precision

    @property
    def min_image_size(self) -> Size:
        return LARGEST

    def use_threads(self, threads: int) -> None:
        self.model.use_threads(threads)

    def encode(self, images: Sequence[Image]) -> list[Features]:
        return [
            Features(Shown(values), colour_layout(image), is_blank(image), picture=small(image))
            for image, values in zip(images, self.model.prepare(images), strict=True)
        ]

    def ask(
        self, task: Task, pairs: Sequence[tuple[Features, Features]] = (), finished: Sequence[Features] = ()
    ) -> Answers:
        def read(frame: Features) -> Reading:
            shown: Shown = frame.values
            return shown.read(self.model, task.instruction)

        leads = [log_odds(read(a).progress) - log_odds(read(b).progress) for a, b in pairs]
        return Answers(
            tuple(Verdict(lead, lead) for lead in leads),
            tuple(log_odds(read(frame).success) for frame in finished),
            strangeness(finished),
        )

    def evidence(self, task: Task, profile: Profile) -> WindowEvidence:
        return WindowEvidence(self, self.model, task.instruction, profile)

    def ladder(
        self, task: Task, rungs: Sequence[float], episodes: Iterable[tuple[Sequence[Image], Sequence[int]]]
    ) -> Ladder:
        """Return the model's median progress at each rung. Each episode comes with its frame for each."""
        read = []
        for images, chosen in episodes:
            source, found = self.evidence(task, Profile(task, TrackerConfig(), ())), {}
            for index, frame in enumerate(self.encode(images)):
                source.remember(frame)
                if index in chosen:
                    found[index] = source.reading(frame).progress
            read.append([found[index] for index in chosen])
        usual = np.median(read, axis=0)
        if usual[-1] <= usual[0]:
            raise ModelError(
                f"this model sees no progress in the recordings of {task.instruction!r}: it reads "
                f"{usual[0]:.2f} at their start and {usual[-1]:.2f} at their end. Check --camera and --task, "
                "or use `egotsr teach`"
            )
        rising = (np.maximum.accumulate(usual) + np.minimum.accumulate(usual[::-1])[::-1]) / 2
        rising = rising.clip(usual[0], usual[-1])
        return Ladder(tuple(rungs), tuple(Features(one, np.empty(0, np.float32)) for one in rising.tolist()))

    def store(self, values: float) -> NDArray[Any]:
        return np.array([values])

    def restore(self, stored: NDArray[Any]) -> float:
        return float(stored.item())

    def explain(self, task: Task, first: Features, second: Features) -> str:
        return ""

    def write_plan(self, instruction: str, image: Image) -> str:
        raise ModelError("a reward model writes no plans: name another planner, or none")


def load_lerobot(card: Card, arrays: Arrays, folder: Path, runtime: Runtime) -> tuple[WindowJudge, Card]:
    """Return the judge, and its card with the model's revision."""
    try:
        from egotsr_ros.judges.lerobot.models import open_model
    except ImportError as error:
        raise ModelError(f"{card.base} is a LeRobot reward model, and {error}: {INSTALL}") from error
    if card.base == TOPREWARD:
        card = replace(card, architecture=Served(card.architecture.model or full_name(runtime.model)))
    model = open_model(card, runtime)
    return WindowJudge(model), replace(card, revision=card.revision or cached_revision(card.base))
