"""Reads every episode of a dataset with heads that did not learn from it."""

from collections.abc import Collection, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from egotsr_ros.calibration.evidence import EpisodeEvidence, RecordedEvidence, read_takes
from egotsr_ros.core import Progress, Task
from egotsr_ros.data.sources.endings import HELD_SECONDS
from egotsr_ros.judges.card import HEAD_BASE, HEAD_REVISION, BackboneShape
from egotsr_ros.judges.devices import choose_device, memory_advice
from egotsr_ros.judges.head.cache import CachedEngine
from egotsr_ros.judges.head.engines import open_engine
from egotsr_ros.judges.head.weights import fetch_weights
from egotsr_ros.judges.landmarks import MOST
from egotsr_ros.judges.runtime import Runtime, count_threads
from egotsr_ros.reports.faults import Signs
from egotsr_ros.tracking import Tracker, TrackerConfig
from egotsr_ros.training.episodes import CameraEpisode, at_most
from egotsr_ros.training.head.dataset import Demonstration
from egotsr_ros.training.head.screening import Kinds, as_failure, sort_endings
from egotsr_ros.training.head.teach import teach_head
from egotsr_ros.training.head_recipe import RECIPE

TAUGHT, FRAMES = 60, 1100
"""The most of a task's episodes, and of their frames, that the heads learn from."""
STEPS, STEPS_PER_TASK = 50, 300
CLEAR_ODDS = 2.0
"""An ending is another task's when its log-odds for that one are this far above those for its own."""


def cross_validate(
    tasks: Sequence[Task],
    episodes: Sequence[CameraEpisode],
    strays: Sequence[CameraEpisode],
    stated: Collection[str],
    seed: int,
    device: str,
) -> tuple[dict[str, tuple[Signs, list[Progress]]], list[Kinds]]:
    """Return each episode's signs and estimates, and how each task's endings were sorted.

    Heads that learnt bad endings as good ones find no fault, so the endings are sorted first. `strays` have
    none of the `tasks`, and are tried on all. Somebody has given the outcomes of the episodes in `stated`.
    """
    place, shape = choose_device(device), BackboneShape()
    weights = fetch_weights(HEAD_BASE, HEAD_REVISION, shape)
    assert weights
    backbone = CachedEngine(open_engine(weights, shape, Runtime(str(place))))
    lessons, kinds = list[CameraEpisode](), list[Kinds]()
    for task in range(len(tasks)):
        for failed, most in ((False, TAUGHT), (True, RECIPE.max_failures)):
            own = [one for one in episodes if (one.task, one.failed) == (task, failed)]
            first = at_most([one for one in own if one.name in stated], most)
            lessons += first + at_most([one for one in own if one.name not in stated], most - len(first))

    def choose(demos: list[Demonstration]) -> list[Demonstration]:
        chosen = []
        for task in range(len(tasks)):
            own = {demo.take.name: demo for demo in demos if demo.take.task == task}
            failures = [demo for demo in own.values() if demo.take.failed]
            successes = [demo for demo in own.values() if not demo.take.failed]
            kinds.append(found := sort_endings(successes, failures, stated, seed))
            chosen += [demo for demo in successes if demo.take.name in found.good] + failures
            chosen += [as_failure(own[name]) for name in found.bad]
        return chosen

    steps, stray = STEPS + STEPS_PER_TASK * len(tasks), {episode.name for episode in strays}
    with memory_advice("use --device cpu"), threadpool_limits(1, "blas"):
        taught = teach_head(
            backbone, tasks, lessons, seed, frames=FRAMES, steps=steps, device=place, choose=choose
        )
        read = read_takes(taught.auditor, [*episodes, *strays], label="checking", threads=count_threads())
    return {
        one.take.name: signs_of(one, taught.profiles[one.take.task].config, tasks, one.take.name in stray)
        for one in read
    }, kinds


def signs_of(
    tried: EpisodeEvidence, config: TrackerConfig, tasks: Sequence[Task], stray: bool = False
) -> tuple[Signs, list[Progress]]:
    """Return what an audit goes by, and the estimates with hindsight."""
    record, last = tried.take.record, tried.evidence[-1]
    tracker, estimates, views = Tracker(RecordedEvidence(), config, tasks[tried.take.task].subtasks), [], []
    for time, evidence, still in zip(record.times, tried.evidence, tried.still, strict=True):
        estimates.append(tracker.follow(time, [evidence], still=still))
        views.append(tracker.views)
    estimates = tracker.revise(estimates, views)
    read = [one for one, frame in zip(estimates, views, strict=True) if frame]
    # Rest before the first motion and after the end is no fault. The held last frame adds to neither.
    stills = [
        (min(still, one.time - record.times[record.first]), one.time)
        for one, still in zip(estimates, tried.still, strict=True)
        if one.completion < config.done_from and one.time <= record.times[-1] - HELD_SECONDS
    ]
    odds = {task: float(np.median(found)) for task, found in tried.as_others.items()}
    odds |= {tried.take.task: last.finished} if stray else {}
    best = max(odds, key=odds.__getitem__, default=None)
    bar = 0.0 if stray else max(last.finished + CLEAR_ODDS, 0.0)
    signs = Signs(
        [one.time for one in read],
        [one.completion for one in read],
        1 - len(read) / len(estimates),
        *max(stills, default=(0.0, 0.0)),
        [frame[0].finished for frame in views if frame],
        last.missing_at_end if abs(last.missing_at_end) < MOST else np.nan,
        tasks[best].instruction if best is not None and odds[best] > bar else "",
    )
    return signs, estimates
