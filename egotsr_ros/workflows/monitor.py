"""A judge and what it can compare frames with: what both `replay` and the judge node run."""

import logging
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from egotsr_ros.calibration.references import CAVEAT, open_reference, prepare_reference
from egotsr_ros.core import EgotsrError, Frame, Image, Size, SourceError, State, Task
from egotsr_ros.core.task import task_key
from egotsr_ros.data.images import read_image
from egotsr_ros.data.stillness import Stillness
from egotsr_ros.judges.base import Model, Profile
from egotsr_ros.judges.damage import Unmended
from egotsr_ros.judges.keyframes.evidence import COARSE, KeyframeEvidence
from egotsr_ros.judges.load import Loaded, load_judge
from egotsr_ros.judges.runtime import Runtime
from egotsr_ros.tracking import NoEvidence, Tracker, TrackerConfig

__all__ = ["Monitor"]

LEAST_GOAL = 0.15
"""A goal image under this completion is refused."""
LAST_STRETCH = 0.5
"""In subtasks. A goal image nearer to the task's end stands for the whole task."""
UNSCALED = TrackerConfig(patience=60.0, start_patience=60.0, still_patience=TrackerConfig.patience)
"""For a reward model without calibration. It may read the same for most of a good run."""
UNTESTED = (
    "the task may be finished, but this judge was never tested on it: run `egotsr calibrate` on "
    "demonstrations, give a reference recording, or take the judge's word with trust_untested"
)
log = logging.getLogger(__name__)


class Monitor:
    """Hands out one tracker for each attempt at a task. Make one with `load`."""

    def __init__(self, name: str, loaded: Loaded, trust_untested: bool = False) -> None:
        self.name = name
        self.loaded = loaded
        self._trusted = trust_untested
        self._unmended = lru_cache(maxsize=64)(lambda *task: Unmended())
        self._references = lru_cache(maxsize=8)(self._prepare)

    @classmethod
    def load(
        cls,
        judge: str | Path,
        device: str = "auto",
        *,
        precision: str = "auto",
        model: str = "",
        threads: int = 0,
        trust_untested: bool = False,
    ) -> "Monitor":
        """Load a checkpoint, a model or an endpoint's `model`. Download what is not cached.

        With `trust_untested`, its word alone gives `DONE` for a task that it was never tested on.
        """
        monitor = cls(
            str(judge), load_judge(judge, Runtime(device, precision, model, threads)), trust_untested
        )
        if threads:
            monitor.use_threads(threads)
        return monitor

    @property
    def engine(self) -> str:
        """What runs the judge: the library, the device or provider, and the precision."""
        return self.loaded.judge.engine

    @property
    def min_image_size(self) -> Size | None:
        """The size beyond which a picture shows the judge nothing more, if it has one."""
        return self.loaded.judge.min_image_size

    def use_threads(self, threads: int) -> None:
        """Take at most this many cores from now on. 0 is all."""
        self.loaded.judge.use_threads(threads)

    @property
    def tasks(self) -> tuple[Task, ...]:
        """The tasks that the judge was taught or calibrated on."""
        return tuple(Task(one.task.instruction, one.subtasks) for one in self.loaded.card.entries)

    def start(
        self,
        task: Task,
        *,
        reference: str | Path | None = None,
        goal_image: str | Path | None = None,
        alone: bool = False,
    ) -> Tracker:
        """Return a fresh tracker. A head judge with another task and no `reference` says only `UNSURE`.

        `reference` is a recording of the task done well, and `goal_image` a picture of where to stop.
        Damage that an earlier tracker saw counts until the scene is reset, unless this one is `alone`.
        """
        if reference and goal_image:
            raise EgotsrError("give a reference or a goal image, not both")
        judge, card, profile = self.loaded.judge, self.loaded.card, self.loaded.profile(task.instruction)
        if goal_image and card.kind == "lerobot":
            raise EgotsrError("a reward model reads no goal image: word the instruction to say where to stop")
        if reference:
            if profile:
                log.warning(
                    "%r is calibrated, and is followed far better without a reference", task.instruction
                )
            path = Path(reference).expanduser().resolve()
            # A head reads no instruction, so one head serves every wording.
            wording = task.instruction if card.takes_any_task else "do as in the reference"
            judge, profile = self._references(path, _version(path), wording)
            profile = profile if alone else replace(profile, unmended=self._unmended(path))
            subtasks = task.subtasks or profile.task.subtasks
            return Tracker(
                judge.evidence(task, profile), profile.config, subtasks, watch=Stillness(), caveat=CAVEAT
            )
        goal = read_goal(goal_image) if goal_image else None
        if profile:
            place = None if goal is None else self._place(task, profile, goal)
            profile = profile if alone else replace(profile, unmended=self._unmended(profile.task))
            return self._calibrated(task, profile, place)
        config = UNSCALED if card.kind == "lerobot" else TrackerConfig()
        if card.takes_any_task:
            source = (
                judge.evidence(task, Profile(task, config, ()))
                if card.kind == "lerobot"
                else KeyframeEvidence(judge, task, config, goal)
            )
            return Tracker(
                source, config, task.subtasks, watch=Stillness(), caveat=COARSE, untested=self._untested(task)
            )
        taught = card.unknown(task.instruction)
        if goal is not None:
            raise EgotsrError(
                f"{taught}. One picture cannot teach it another task: give a reference recording"
            )
        return Tracker(NoEvidence(f"unknown task: {taught}"), config, watch=Stillness())

    def tested(self, task: Task) -> bool:
        """Return whether the judge's own word decides this task: it was tested on it, or is trusted."""
        profile = self.loaded.profile(task.instruction)
        return self._trusted or bool(profile and profile.tested)

    def _untested(self, task: Task) -> str:
        return "" if self.tested(task) else UNTESTED

    def _calibrated(self, task: Task, profile: Profile, goal: float | None = None) -> Tracker:
        """The prompt holds the task as it was calibrated. The caller's subtasks only name shares of it."""
        source = self.loaded.judge.evidence(profile.task, profile)
        taught, stages = profile.task.instruction, profile.stages
        caveat = "" if task_key(task.instruction) == task_key(taught) else f"followed as {taught!r}"
        return Tracker(
            source,
            profile.config,
            task.subtasks or (stages.names if stages else profile.task.subtasks),
            ends=stages.ends if stages else (),
            watch=Stillness(),
            goal=goal,
            caveat=caveat,
            untested=self._untested(task),
        )

    def _place(self, task: Task, profile: Profile, goal: Image) -> float | None:
        """Return a goal image's completion. Near the end it has none, so that DONE keeps its own evidence."""
        tracker = self._calibrated(task, profile)
        *_, found = (tracker.update(Frame(second, goal)) for second in (0, 1))
        if found.state is State.UNSURE:
            raise EgotsrError(
                f"the goal image cannot be used: {found.status}. Take it with the camera that the judge knows"
            )
        if found.completion < LEAST_GOAL:
            raise EgotsrError(
                "the goal image shows the task's start, or another task: give a picture of where to stop"
            )
        furthest = 1 - LAST_STRETCH / max(len(profile.task.subtasks), 3)
        return None if found.state is State.DONE or found.completion > furthest else found.completion

    def _prepare(self, path: Path, _: float, instruction: str) -> tuple[Model, Profile]:
        episodes = open_reference(path)
        try:
            return prepare_reference(self.loaded, instruction, episodes, self._trusted)
        except SourceError as error:
            raise SourceError(f"the reference {path}: {' '.join(str(error).split())}") from error


def read_goal(path: str | Path) -> Image:
    """Read a goal image."""
    return read_image(path, "goal image")


def _version(path: Path) -> float:
    """Return a number that changes when a recording is replaced."""
    return max((one.stat().st_mtime for one in (path, *path.rglob("*")) if one.exists()), default=0.0)
