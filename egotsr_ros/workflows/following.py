"""Runs the live tracker over recorded episodes, for `replay`, `score` and `label`."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from tqdm import tqdm

from egotsr_ros.calibration.references import open_reference
from egotsr_ros.core import EgotsrError, Episode, Progress, SourceError, State, Task
from egotsr_ros.core.task import list_tasks, task_key
from egotsr_ros.data.signatures import is_among, signature, warn_of_learnt
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.catalog import Listed, Sources, list_preferring
from egotsr_ros.data.sources.endings import held
from egotsr_ros.data.sources.extra_cameras import fused, through
from egotsr_ros.judges.card import Card, find_card
from egotsr_ros.reports.rollouts import Ruling, rule
from egotsr_ros.reports.runs import Run
from egotsr_ros.tracking import Evidence, Tracker
from egotsr_ros.workflows.monitor import Monitor, read_goal

DEFAULT_RATE = 3.0
UNCALIBRATED = (
    "the scale is coarse and DONE is untested, until you run `egotsr calibrate` or give --reference"
)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    """How to follow recordings. These are keywords of all three workflows."""

    selection: Selection | None = None
    rate: float = DEFAULT_RATE
    subtasks: Sequence[str] = ()
    device: str = "auto"
    reference: str | Path | None = None
    goal_image: str | Path | None = None
    extra_cameras: Sequence[str] | None = None
    """Without any, those that the judge was taught on are used, unless `selection` names a camera."""
    precision: str = "auto"
    model: str = ""
    trust_untested: bool = False


@dataclass(frozen=True)
class Followed:
    """A run, with the tracker that made it and the evidence for each estimate."""

    listed: Listed
    run: Run
    tracker: Tracker
    views: Sequence[Sequence[Evidence]]
    tested: bool = True
    """Whether the judge can be believed when it does not see the task finished."""

    def revised(self) -> list[Progress]:
        """Return the estimates with hindsight."""
        return self.tracker.revise(self.run.estimates, self.views)

    @cached_property
    def ruling(self) -> Ruling:
        """How it ended, if its last frame was held."""
        return rule(self.revised(), self.views, self.tracker.config, self.tested)


class Following:
    """Refuses bad input when it is made, and loads the judge only when it starts."""

    def __init__(self, sources: Sources, judge: str | Path, options: Options, apart: bool = False) -> None:
        """With `apart`, a file that two sources link to is an episode of both."""
        if not 0 < options.rate < math.inf:
            raise EgotsrError(f"--rate must be a positive number, not {options.rate}")
        self._judge, self._options, selection = judge, options, options.selection or Selection()
        self.card = card = find_card(judge)
        self.listed = list_preferring(sources, selection, card.camera, apart)
        episodes, subtasks = [one.episode for one in self.listed], tuple(options.subtasks)
        taught = card.extra_cameras if selection.camera is None else ()
        self._cameras = [_cameras(one, options.extra_cameras, taught, card.camera) for one in episodes]
        self.tasks = [
            _task(episode, card, selection.task, subtasks)
            if card.tasks and not options.reference
            else _any_task(episode, options.reference, subtasks)
            for episode in episodes
        ]
        if options.reference:
            open_reference(options.reference)
        if options.goal_image:
            read_goal(options.goal_image)
        self.skipped: dict[str, str] = {}
        """Why an episode could not be read, by its name."""
        self.learnt: list[str] = []

    def start(self, holding: bool = False) -> Iterator[Followed]:
        """Follow each episode in turn. With `holding`, its last frame is `held`."""
        options = self._options
        monitor = Monitor.load(
            self._judge,
            options.device,
            precision=options.precision,
            model=options.model,
            trust_untested=options.trust_untested,
        )
        episodes = tqdm(self._cameras, unit="episode", leave=False, disable=len(self._cameras) < 2 or None)
        for one, cameras, task in zip(self.listed, episodes, self.tasks, strict=True):
            try:
                followed = self._follow(monitor, one, list(map(held, cameras)) if holding else cameras, task)
            except _UnreadableError as error:
                self.skipped[cameras[0].name] = str(error)
                continue
            yield followed
        if len(self.skipped) == len(self._cameras):
            raise SourceError(
                f"no episode could be read: {next(iter(self.skipped.values()))}. "
                "`egotsr inspect` lists what a source holds"
            )
        for name, reason in self.skipped.items():
            log.warning("skipped %s: %s", name, reason)
        warn_of_learnt(self.learnt, self._judge, "expect it to do worse on new episodes")

    def _follow(self, monitor: Monitor, one: Listed, cameras: Sequence[Episode], task: Task) -> Followed:
        (episode, *others), options = cameras, self._options
        tracker = monitor.start(task, reference=options.reference, goal_image=options.goal_image)
        frames, total = fused(episode, others, options.rate), math.ceil(episode.seconds * options.rate)
        stream = iter(tqdm(frames, episode.name, total, leave=False, disable=None, unit="frame"))
        estimates, views = [], []
        try:
            if (first := next(stream, None)) is None:
                raise SourceError(f"{episode.name} has no frames: try another --camera")
            for estimate in tracker.run(chain([first], stream)):
                estimates.append(estimate)
                views.append(tracker.views)
        except SourceError as error:
            raise _UnreadableError(str(error)) from error
        if is_among(signature(episode.seconds, first.image), monitor.loaded.learnt):
            self.learnt.append(episode.name)
        if all(each.state is State.UNSURE for each in estimates):
            log.warning("%s is UNSURE throughout: %s", episode.name, estimates[-1].status)
        tested = options.trust_untested or (monitor.tested(task) and not options.reference)
        return Followed(one, Run(episode, task, estimates, options.rate), tracker, views, tested)


class _UnreadableError(Exception):
    """An episode's own fault. A faulty reference is a `SourceError` too, and stops the work."""


def _cameras(
    episode: Episode, named: Sequence[str] | None, taught: Sequence[str], first: str
) -> list[Episode]:
    """Return the episode through each camera. The calibrated one, `first`, leads if it is among them."""
    if named is None:
        named = [name for name in taught if name in episode.cameras and name != episode.camera]
    views = [episode, *(through(episode, named) if episode.seconds else [])]
    return sorted(views, key=lambda view: view.camera != first)


def _any_task(episode: Episode, reference: str | Path | None, subtasks: tuple[str, ...]) -> Task:
    if not (episode.task or reference):
        raise EgotsrError(f"{episode.name} names no task: say what the robot does with --task")
    return Task(episode.task or "do as in the reference", subtasks)


def _task(episode: Episode, card: Card, given: str | None, subtasks: tuple[str, ...]) -> Task:
    """Take `--task`, else the recording's instruction if the judge can follow it, else its only task."""
    instruction, known = given or episode.task, list_tasks(card.tasks)
    entry = card.find(instruction)
    if not (entry or given or (instruction and card.takes_any_task)) and len(card.tasks) == 1:
        entry = card.entries[0]
        if instruction:
            log.warning("%s is recorded as %r; judging it as %s", episode.name, instruction, known)
    if entry:
        reworded = card.find(instruction) and task_key(instruction) != task_key(entry.task.instruction)
        return Task(instruction if reworded else entry.task.instruction, subtasks or entry.task.subtasks)
    if not instruction:
        raise EgotsrError(f"{episode.name} names no task: pass --task with one of {known}")
    outcome = UNCALIBRATED if card.takes_any_task else "it is UNSURE"
    log.warning("Warning: %s: the judge knows %s, not %r, so %s", episode.name, known, instruction, outcome)
    return Task(instruction, subtasks)
