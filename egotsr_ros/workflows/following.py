"""Runs the live tracker over recorded episodes, for `replay`, `score`, `label`, `split` and `review`."""

import logging
import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tqdm import tqdm

from egotsr_ros.calibration.evidence import RecordedEvidence
from egotsr_ros.calibration.references import open_reference
from egotsr_ros.core import EgotsrError, Episode, Frame, Progress, SourceError, State, Task
from egotsr_ros.core.plural import counted
from egotsr_ros.core.task import list_tasks, task_key
from egotsr_ros.data.motion import Changes
from egotsr_ros.data.signatures import is_among, signature, warn_of_learnt
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.catalog import Listed, Sources, list_episodes
from egotsr_ros.data.sources.endings import held, held_for
from egotsr_ros.data.sources.extra_cameras import fused, through
from egotsr_ros.judges.card import Card, find_card
from egotsr_ros.reports.cut_rows import start_of
from egotsr_ros.reports.cuts import Cut, Seen, cut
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
    """How to follow recordings. These are keywords of the workflows that do."""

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

    @cached_property
    def revised(self) -> list[Progress]:
        """The estimates with hindsight."""
        return self.tracker.revise(self.run.estimates, self.views)

    @cached_property
    def ruling(self) -> Ruling:
        """How it ended, if its last frame was held."""
        return rule(self.revised, self.views, self.tracker.config, self.tested)


class Following:
    """Refuses bad input when it is made, and loads the judge only when it starts."""

    def __init__(self, sources: Sources, judge: str | Path, options: Options, apart: bool = False) -> None:
        """With `apart`, a file that two sources link to is an episode of both."""
        if not 0 < options.rate < math.inf:
            raise EgotsrError(f"--rate must be a positive number, not {options.rate}")
        self._judge, self._options, selection = judge, options, options.selection or Selection()
        self.card = card = find_card(judge)
        every = list_episodes(sources, selection, apart, card.camera, left_out=True)
        self.listed = [one for one in every if one.chosen]
        self.left_out = [one for one in every if not one.chosen]
        """What a file that replaces the annotations must not forget."""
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
        self.cut: Counter[str] = Counter()
        """How many attempts each long recording has been cut into."""

    def start(self, holding: bool = False) -> Iterator[Followed]:
        """Follow each attempt in turn. With `holding`, its last frame is `held`."""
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
                yield from self._follow(monitor, one, cameras, task, holding)
            except _UnreadableError as error:
                self.skipped[cameras[0].name] = str(error)
        if len(self.skipped) == len(self._cameras) and not self.cut:
            raise SourceError(
                f"no episode could be read: {next(iter(self.skipped.values()))}. "
                "`egotsr inspect` lists what a source holds"
            )
        for name, reason in self.skipped.items():
            log.warning("skipped %s: %s", name, reason)
        warn_of_learnt(self.learnt, self._judge, "expect it to do worse on new episodes")

    def _follow(
        self, monitor: Monitor, one: Listed, cameras: Sequence[Episode], task: Task, holding: bool
    ) -> Iterator[Followed]:
        options, episode = self._options, cameras[0]
        tracker = monitor.start(task, reference=options.reference, goal_image=options.goal_image)
        tested = options.trust_untested or (monitor.tested(task) and not options.reference)
        # A judge that knows no demonstration ranks frames within one attempt, and cannot follow a reset.
        knows_task = options.reference or monitor.loaded.profile(task.instruction)
        whole = episode.single or one.stretch or not knows_task
        frames = self._see(monitor, tracker, list(map(held, cameras)) if holding else cameras, not whole)
        for found in [Cut(list(frames), True)] if whole else cut(frames, tracker.config):
            if found.whole:
                estimates = [seen.estimate for seen in found.frames]
                views = [[view for view in seen.evidence if not view.problem] for seen in found.frames]
                if all(each.state is State.UNSURE for each in estimates):
                    log.warning("%s is UNSURE throughout: %s", episode.name, estimates[-1].status)
                run = Run(held(episode) if holding else episode, task, estimates, options.rate, start_of(one))
                yield Followed(one, run, tracker, views, tested)
                return
            seen = [each for each in found.frames if each.estimate.time < episode.seconds]
            if seen:
                name = f"{episode.name}/{self.cut[episode.name]}"
                self.cut[episode.name] += 1
                end = seen[-1].estimate.time + 0.5 / options.rate
                clip = replace(one, episode=episode).cut(name, seen[0].estimate.time, end)
                estimates, views = _again(tracker, seen, held_for(options.rate) if holding else ())
                run = Run(
                    held(clip.episode) if holding else clip.episode,
                    task,
                    estimates,
                    options.rate,
                    start_of(clip),
                )
                yield Followed(clip, run, tracker, views, tested)
        if episode.name not in self.cut:
            raise _UnreadableError(
                f"the judge saw no attempt in {episode.name}: check --camera and --task, or give --no-split"
            )
        log.info("%s holds %s", episode.name, counted(self.cut[episode.name], "attempt"))

    def _see(
        self, monitor: Monitor, tracker: Tracker, cameras: Sequence[Episode], cutting: bool
    ) -> Iterator[Seen]:
        """Only `cutting` needs the pictures' changes."""
        (episode, *others), rate = cameras, self._options.rate
        measure, changes = Changes(), deque[float]()

        def frames() -> Iterator[Frame]:
            total = math.ceil(episode.seconds * rate)
            bar = tqdm(
                fused(episode, others, rate), episode.name, total, leave=False, disable=None, unit="frame"
            )
            place = -1
            for place, frame in enumerate(bar):
                if not place and is_among(signature(episode.seconds, frame.image), monitor.loaded.learnt):
                    self.learnt.append(episode.name)
                changes.append(measure(frame.image) if cutting else 0.0)
                yield frame
            if place < 0:
                raise SourceError(f"{episode.name} has no frames: try another --camera")

        try:
            for estimate in tracker.run(frames()):
                yield Seen(estimate, tracker.evidence, changes.popleft())
        except SourceError as error:
            raise _UnreadableError(str(error)) from error


def _again(
    tracker: Tracker, frames: Sequence[Seen], held_times: Sequence[float]
) -> tuple[list[Progress], list[list[Evidence]]]:
    """Follow one attempt's evidence as if it were a clip, timed from its own start."""
    tracker, start = tracker.afresh(RecordedEvidence()), frames[0].estimate.time
    shown = [(seen.estimate.time - start, seen.evidence, seen.estimate.still) for seen in frames]
    end, last, still = shown[-1]
    estimates, views = [], []
    for time, evidence, seconds in shown + [(end + more, last, still + more) for more in held_times]:
        estimates.append(tracker.follow(time, evidence, still=seconds))
        views.append(tracker.views)
    return estimates, views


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
        return Task(instruction if reworded else entry.task.instruction, subtasks or entry.subtasks)
    if not instruction:
        raise EgotsrError(f"{episode.name} names no task: pass --task with one of {known}")
    outcome = UNCALIBRATED if card.takes_any_task else "it is UNSURE"
    log.warning("Warning: %s: the judge knows %s, not %r, so %s", episode.name, known, instruction, outcome)
    return Task(instruction, subtasks)
