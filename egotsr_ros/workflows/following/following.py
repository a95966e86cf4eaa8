"""Follows all of the chosen episodes: side by side, or on a cluster."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from egotsr_ros.calibration.references import open_reference
from egotsr_ros.core import EgotsrError, SourceError, Task
from egotsr_ros.core.threads import side_by_side
from egotsr_ros.data.jobs.fingerprint import Fingerprinter
from egotsr_ros.data.jobs.results import Results
from egotsr_ros.data.jobs.workspace import Workspace
from egotsr_ros.data.signatures import warn_of_learnt
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.catalog import Listed, Sources, list_episodes
from egotsr_ros.judges.card import find_card
from egotsr_ros.judges.load import SERVER_VARIABLE
from egotsr_ros.judges.runtime import count_threads
from egotsr_ros.workflows.following.follower import Assignment, Followed, Follower, Options, Remarks
from egotsr_ros.workflows.following.jobs import Attempt, FollowingJob, Judged, Settings
from egotsr_ros.workflows.following.tasks import any_task, choose_cameras, choose_task
from egotsr_ros.workflows.monitor import read_goal

Kept = TypeVar("Kept")
log = logging.getLogger(__name__)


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
        cameras = [choose_cameras(one, options.extra_cameras, taught, card.camera) for one in episodes]
        self.tasks = [
            choose_task(episode, card, selection.task, subtasks)
            if card.tasks and not options.reference
            else any_task(episode, options.reference, subtasks)
            for episode in episodes
        ]
        self._assigned = list(map(Assignment, self.listed, cameras, self.tasks))
        if options.reference:
            open_reference(options.reference)
        if options.goal_image:
            read_goal(options.goal_image)
        self.skipped: dict[str, str] = {}
        """Why an episode could not be read, by its name."""
        self.learnt: list[str] = []
        self.cut: set[str] = set()
        """The names of the long recordings that were cut into attempts."""

    def gather(self, keep: Callable[[Followed], Kept], holding: bool = False) -> Iterator[Kept]:
        """Follow the episodes side by side, and yield what `keep` makes of each attempt, in order.

        With `holding`, an attempt's last frame is `held`.
        """

        def follow(assigned: Assignment) -> tuple[Iterable[Kept], Remarks]:
            remarks = Remarks()
            attempts = map(keep, follower.follow(assigned, remarks, holding))
            return list(attempts) if threads > 1 else attempts, remarks

        count = len(self._assigned)
        with self._on_all_cores() as (follower, threads):
            found = side_by_side(follow, self._assigned, threads)
            bar = tqdm(found, total=count, unit="episode", leave=False, disable=count < 2 or None)
            for assigned, (attempts, remarks) in zip(self._assigned, bar, strict=True):
                yield from attempts
                self._note(assigned, remarks)
        self._conclude()

    def judge_all(
        self, work: Workspace, ray: str | None, pictures: bool = False
    ) -> Iterator[tuple[Listed, Task, Attempt]]:
        """Follow the episodes that `work` has no result for, with their last frames held.

        Then return all attempts, which are read from disk one episode at a time.
        """
        settings = Settings(_whole(self._judge) or "", _for_any_machine(self._options), pictures)
        run = Fingerprinter(os.environ.get(SERVER_VARIABLE))(settings)
        fingerprint = Fingerprinter(run)
        names = [
            fingerprint(([replace(one, joints=None) for one in each.cameras], each.task, each.listed.stretch))
            for each in self._assigned
        ]
        results = Results(Judged, work, names)
        if ray is None:
            with self._on_all_cores() as (follower, threads):
                results.complete(
                    [FollowingJob(one, settings, run, follower) for one in self._assigned], threads, None
                )
        else:
            jobs = [FollowingJob(one, settings, run, None) for one in self._assigned]
            results.complete(jobs, 0, ray, gpus=self._options.device.startswith("cuda"))
        for assigned, judged in zip(self._assigned, results, strict=True):
            self._note(assigned, judged)
        self._conclude()
        return (
            (assigned.attempt(number, one.span), assigned.task, one)
            for assigned, judged in zip(self._assigned, results, strict=True)
            for number, one in enumerate(judged.attempts)
        )

    @contextmanager
    def _on_all_cores(self) -> Iterator[tuple[Follower, int]]:
        """Yield the judge, and how many episodes it can follow at once. Only a head can follow several."""
        follower, cores = Follower(self._judge, self._options), count_threads()
        follower.start(self.tasks[0])
        threads = 1 if self.card.takes_any_task else min(cores, len(self.tasks))
        if threads > 1:
            follower.monitor.use_threads(math.ceil(cores / threads))
        with threadpool_limits(None if self.card.takes_any_task else 1, "blas"):
            yield follower, threads

    def _note(self, assigned: Assignment, remarks: Remarks) -> None:
        name = assigned.listed.episode.name
        remarks.tell(name)
        self.learnt += [name] * remarks.learnt
        if remarks.cuts:
            self.cut.add(name)
        if remarks.problem:
            self.skipped[name] = remarks.problem

    def _conclude(self) -> None:
        if len(self.skipped) == len(self.listed) and not self.cut:
            raise SourceError(
                f"no episode could be read: {next(iter(self.skipped.values()))}. "
                "`egotsr inspect` lists what a source holds"
            )
        for name, reason in self.skipped.items():
            log.warning("skipped %s: %s", name, reason)
        warn_of_learnt(self.learnt, self._judge, "expect it to do worse on new episodes")


def _for_any_machine(options: Options) -> Options:
    """Leave out what only chose the episodes, their cameras and their tasks."""
    reference, goal = _whole(options.reference), _whole(options.goal_image)
    return replace(
        options, selection=None, subtasks=(), extra_cameras=None, reference=reference, goal_image=goal
    )


def _whole(name: str | Path | None) -> str | Path | None:
    """A worker starts in another folder. A model's name or a URL stays as it is."""
    return path.absolute() if name and (path := Path(name).expanduser()).exists() else name
