"""Follows one recording, and cuts it into attempts if it holds several."""

import logging
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from tqdm import tqdm

from egotsr_ros.calibration.evidence import RecordedEvidence
from egotsr_ros.core import Episode, Frame, Progress, SourceError, State, Task
from egotsr_ros.core.plural import counted
from egotsr_ros.core.spool import Spooled, spool
from egotsr_ros.core.threads import stop_if_unwanted
from egotsr_ros.data.images import decode_image
from egotsr_ros.data.jobs.fingerprint import Fingerprinter
from egotsr_ros.data.motion import Changes
from egotsr_ros.data.signatures import is_among, signature
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.catalog import Listed
from egotsr_ros.data.sources.endings import held, held_for
from egotsr_ros.data.sources.extra_cameras import fused
from egotsr_ros.data.sources.sampling import sample
from egotsr_ros.data.stillness import Stillness
from egotsr_ros.judges.head.cache import FeatureCache
from egotsr_ros.judges.head.judge import HeadJudge
from egotsr_ros.judges.moments import moments
from egotsr_ros.reports.cut_rows import start_of
from egotsr_ros.reports.cuts import Cut, Seen, cut
from egotsr_ros.reports.rollouts import Ruling, rule
from egotsr_ros.reports.runs import Run
from egotsr_ros.tracking import Evidence, Tracker
from egotsr_ros.workflows.monitor import Monitor

DEFAULT_RATE = 3.0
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
class Assignment:
    """An episode, as each of the chosen cameras saw it, and the task to follow in it."""

    listed: Listed
    cameras: Sequence[Episode]
    task: Task

    def count_frames(self, rate: float, holding: bool) -> int:
        """Return how many frames are followed, if none is lost."""
        times = replace(self.listed, episode=self.cameras[0]).times()
        return len(sample(times, rate)) + holding * len(held_for(rate))

    def attempt(self, number: int, span: tuple[float, float] | None) -> Listed:
        """Return the one that was cut from these seconds, or without any the whole episode."""
        episode = self.cameras[0]
        return (
            replace(self.listed, episode=episode).cut(f"{episode.name}/{number}", *span)
            if span
            else self.listed
        )


@dataclass
class Remarks:
    """What following a recording shows beside its attempts."""

    problem: str = ""
    """Why it, or the rest of it, could not be read."""
    learnt: bool = False
    cuts: int = 0
    """How many attempts it has been cut into."""
    unsure: str = ""
    """The status, if it was `UNSURE` throughout."""

    def tell(self, name: str) -> None:
        """Log what a user should know of this recording alone."""
        if self.unsure:
            log.warning("%s is UNSURE throughout: %s", name, self.unsure)
        if self.cuts and not self.problem:
            log.info("%s holds %s", name, counted(self.cuts, "attempt"))


@dataclass(frozen=True)
class Followed:
    """A run, with the tracker that made it and the evidence for each estimate."""

    listed: Listed
    run: Run
    tracker: Tracker
    views: Sequence[Sequence[Evidence]]
    tested: bool = True
    """Whether the judge can be believed when it does not see the task finished."""
    span: tuple[float, float] | None = None
    """The seconds of its episode that it was cut from."""

    @cached_property
    def revised(self) -> list[Progress]:
        """The estimates with hindsight."""
        return self.tracker.revise(self.run.estimates, self.views)

    @cached_property
    def ruling(self) -> Ruling:
        """How it ended, if its last frame was held."""
        return rule(self.revised, self.views, self.tracker.config, self.tested)


class Follower:
    """A loaded judge. Threads may share a head's, and no recording has a say in another's result."""

    def __init__(self, judge: str | Path, options: Options, caching: bool = True) -> None:
        self.monitor = Monitor.load(
            judge,
            options.device,
            precision=options.precision,
            model=options.model,
            trust_untested=options.trust_untested,
        )
        model = self.monitor.loaded.judge
        self._cache = FeatureCache(model.backbone) if caching and isinstance(model, HeadJudge) else None
        self._options, self._fingerprint = options, Fingerprinter(float(options.rate))
        self._starting = threading.Lock()

    def start(self, task: Task) -> Tracker:
        """Return a fresh tracker. The first learns any reference."""
        options = self._options
        with self._starting:
            return self.monitor.start(
                task, reference=options.reference, goal_image=options.goal_image, alone=True
            )

    def follow(self, assigned: Assignment, remarks: Remarks, holding: bool) -> Iterator[Followed]:
        """Yield each attempt, whose pictures last until the next. With `holding`, its end is `held`."""
        options, monitor, task = self._options, self.monitor, assigned.task
        tracker = self.start(task)  # A faulty reference is no fault of the episode's, and stops the work.
        tested = options.trust_untested or (monitor.tested(task) and not options.reference)
        # A judge that knows no demonstration ranks frames within one attempt, and cannot follow a reset.
        knows_task = options.reference or monitor.loaded.profile(task.instruction)
        whole = assigned.cameras[0].single or assigned.listed.stretch or not knows_task
        cameras = list(map(held, assigned.cameras)) if holding else assigned.cameras
        with spool() as keep:
            due = partial(assigned.count_frames, options.rate, holding)
            frames = self._see(tracker, cameras, due, not whole, keep, remarks)
            try:
                for found in [Cut(list(frames), True)] if whole else cut(frames, tracker.config):
                    if attempt := self._attempt(assigned, tracker, found, holding, remarks):
                        yield replace(attempt, tested=tested)
                    if found.whole:
                        return
            except SourceError as error:
                remarks.problem = str(error)
        if not (remarks.cuts or remarks.problem):
            remarks.problem = (
                f"the judge saw no attempt in {cameras[0].name}: "
                "check --camera and --task, or give --no-split"
            )

    def _attempt(
        self, assigned: Assignment, tracker: Tracker, found: Cut, holding: bool, remarks: Remarks
    ) -> Followed | None:
        rate, episode, listed, span = self._options.rate, assigned.cameras[0], assigned.listed, None
        if found.whole:
            seen = found.frames
            estimates = [one.estimate for one in seen]
            views = [[view for view in one.evidence if not view.problem] for one in seen]
            if all(one.state is State.UNSURE for one in estimates):
                remarks.unsure = estimates[-1].status
        elif seen := [one for one in found.frames if one.estimate.time < episode.seconds]:
            span = seen[0].estimate.time, seen[-1].estimate.time + 0.5 / rate
            listed = assigned.attempt(remarks.cuts, span)
            episode, remarks.cuts = listed.episode, remarks.cuts + 1
            estimates, views = _again(tracker, seen, held_for(rate) if holding else ())
        else:
            return None
        jpegs = {one.time: seen[min(place, len(seen) - 1)].jpeg for place, one in enumerate(estimates)}
        shown = held(episode) if holding else episode
        run = Run(shown, assigned.task, estimates, rate, start_of(listed), lambda time: jpegs[time]())
        return Followed(listed, run, tracker, views, span=span)

    def _see(
        self,
        tracker: Tracker,
        cameras: Sequence[Episode],
        due: Callable[[], int],
        cutting: bool,
        keep: Callable[[bytes], Spooled],
        remarks: Remarks,
    ) -> Iterator[Seen]:
        """Only `cutting` needs the pictures' changes."""
        (episode, *others), rate = cameras, self._options.rate
        key = self._fingerprint([(one.reader, one.camera) for one in cameras])
        found = moments(_some(fused(episode, others, rate), episode), tracker.source, self._cache, key, due)
        stillness, changes, total = Stillness(), Changes(), math.ceil(episode.seconds * rate)
        bar = tqdm(found, episode.name, total, leave=False, disable=None, unit="frame", delay=2)
        for place, (time, thumbnail, jpeg, views) in enumerate(bar):
            stop_if_unwanted()
            if not place:
                remarks.learnt = is_among(
                    signature(episode.seconds, decode_image(jpeg)), self.monitor.loaded.learnt
                )
            estimate = tracker.follow(time, views, still=stillness.after(time, thumbnail))
            yield Seen(estimate, tracker.evidence, changes.after(thumbnail) if cutting else 0.0, keep(jpeg))


def _some(frames: Iterator[Frame], episode: Episode) -> Iterator[Frame]:
    if (first := next(frames, None)) is None:
        raise SourceError(f"{episode.name} has no frames: try another --camera")
    yield first
    yield from frames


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
