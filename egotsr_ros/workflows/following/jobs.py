"""One recording's work for `score`, `label` and `split`. It runs the same here and on a cluster."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from egotsr_ros.core import Episode, Progress
from egotsr_ros.reports.chart import deciding_frames
from egotsr_ros.reports.rollouts import Ruling
from egotsr_ros.workflows.following.follower import Assignment, Followed, Follower, Options, Remarks


@dataclass(frozen=True)
class Attempt:
    """What is kept of a `Followed`."""

    span: tuple[float, float] | None
    estimates: list[Progress]
    """With hindsight."""
    read: list[bool]
    """Whether the judge could read each one's frame at all."""
    ruling: Ruling
    tested: bool
    pictures: str
    """Its deciding frames as HTML, if they were asked for."""


@dataclass
class Judged(Remarks):
    """A recording's attempts."""

    attempts: list[Attempt] = field(default_factory=list)


@dataclass(frozen=True)
class Settings:
    """All that decides a result, beside the episode. Its paths are absolute."""

    judge: str | Path
    options: Options
    pictures: bool


@dataclass(frozen=True)
class FollowingJob:
    """Without a `follower`, its process loads one, and keeps that for the next job of the same `run_name`."""

    assigned: Assignment
    settings: Settings
    run_name: str
    follower: Follower | None

    @property
    def episode(self) -> Episode:
        return self.assigned.listed.episode

    def run(self) -> Judged:
        follower, judged = self.follower or _load(self.settings, self.run_name), Judged()
        for followed in follower.follow(self.assigned, judged, holding=True):
            judged.attempts.append(_kept(followed, self.settings.pictures))
        return judged


@lru_cache(maxsize=1)
def _load(settings: Settings, _: str) -> Follower:
    """A machine's many workers would each add to its cache, past the limit."""
    return Follower(settings.judge, settings.options, caching=False)


def _kept(followed: Followed, pictures: bool) -> Attempt:
    run, ruling = replace(followed.run, estimates=followed.revised), followed.ruling
    moment = ruling.finished or ruling.stopped
    html = deciding_frames(run, moment.time if moment else run.episode.seconds / 2) if pictures else ""
    finished, stopped = (one and replace(one, flaw=None) for one in (ruling.finished, ruling.stopped))
    return Attempt(
        followed.span,
        [replace(one, flaw=None) for one in followed.revised],
        list(map(bool, followed.views)),
        replace(ruling, finished=finished, stopped=stopped),
        followed.tested,
        html,
    )
