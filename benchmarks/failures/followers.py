"""The ways to follow a trial with a taught checkpoint: its judge, its scout, or both."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from egotsr_ros.core import Answers, Image, Progress, Task, Verdict
from egotsr_ros.models.loading import Loaded, load_judge
from egotsr_ros.models.runtime import Runtime
from egotsr_ros.tracking import LadderTracker
from egotsr_ros.tracking.ladder import SPREAD
from egotsr_ros.tracking.scouting import Glimpse
from egotsr_ros.workflows.monitor import Monitor

from .trials import Trial

KEPT = 300


class Followers:
    def __init__(self, checkpoint: Path, device: str) -> None:
        self._checkpoint, self._device = checkpoint, device

    @cached_property
    def _loaded(self) -> Loaded:
        loaded = load_judge(self._checkpoint, Runtime(self._device))
        scout = loaded.scout and _Once(loaded.scout)
        return replace(loaded, judge=_Once(loaded.judge), scout=scout)

    def judge(self, trial: Trial) -> list[Progress]:
        return list(
            map(Monitor("", replace(self._loaded, scout=None)).start(trial.task).update, trial.frames)
        )

    @cached_property
    def _monitor(self) -> Monitor:
        return Monitor.load(self._checkpoint, self._device, scout=False)

    def referred(self, reference: Path, trial: Trial) -> list[Progress]:
        return list(map(self._monitor.start(trial.task, reference=reference).update, trial.frames))

    def both(self, trial: Trial) -> list[Progress]:
        return list(map(Monitor("", self._loaded).start(trial.task).update, trial.frames))

    def scout(self, trial: Trial) -> list[Progress]:
        """The product never trusts the scout alone. This shows why, through the same tracker."""
        lesson = self._loaded.card.find(trial.task.instruction)
        ladder = self._loaded.ladders[lesson]
        ladder = replace(
            ladder,
            frames=tuple(Glimpse(rung, 0, 0) for rung in ladder.completions),
            calibration=replace(ladder.calibration, finished_above=0.0),
        )
        tracker = LadderTracker(_ScoutAsJudge(self._loaded, lesson), self._loaded.card.tasks[lesson], ladder)
        return list(map(tracker.update, trial.frames))


class _Once:
    """A judge or scout that looks only once at each of a trial's pictures, however many methods ask."""

    def __init__(self, model: Any) -> None:
        self._model, self._seen = model, {}

    def _once(self, image: Image, look: Callable[[], Any]) -> Any:
        if id(image) not in self._seen:
            self._seen = dict(list(self._seen.items())[-KEPT:]) | {id(image): (image, look())}
        return self._seen[id(image)][1]

    def encode(self, images: Sequence[Image]) -> list[Any]:
        return [self._once(image, lambda one=image: self._model.encode([one])[0]) for image in images]

    def glimpse(self, lesson: int, image: Image) -> Glimpse:
        return self._once(image, lambda: self._model.glimpse(lesson, image))

    def ask(self, *question: Any) -> Answers:
        return self._model.ask(*question)


class _ScoutAsJudge:
    def __init__(self, loaded: Loaded, lesson: int) -> None:
        self._scout, self._lesson = loaded.scout, lesson

    def encode(self, images: Sequence[Image]) -> list[Glimpse]:
        return [self._scout.glimpse(self._lesson, image) for image in images]

    def ask(
        self, task: Task, pairs: Sequence[tuple[Glimpse, Glimpse]] = (), finished: Sequence[Glimpse] = ()
    ) -> Answers:
        gaps = [(first.completion - second.completion) / SPREAD for first, second in pairs]
        return Answers(
            tuple(map(Verdict, gaps, gaps)),
            tuple(one.finished for one in finished),
            tuple(one.strangeness for one in finished),
        )
