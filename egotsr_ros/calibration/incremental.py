"""The judge that `teach --from` adds to."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from egotsr_ros.calibration.evidence import EpisodeEvidence, as_it_is, read_takes
from egotsr_ros.calibration.thresholds import tally
from egotsr_ros.core import EgotsrError, Episode
from egotsr_ros.judges.base import Profile
from egotsr_ros.judges.card import read_card
from egotsr_ros.judges.endings import EPISODES
from egotsr_ros.judges.head.cache import CachedEngine
from egotsr_ros.judges.head.judge import HeadJudge
from egotsr_ros.judges.load import load_judge
from egotsr_ros.judges.runtime import Runtime, count_threads
from egotsr_ros.tracking import TrackerConfig
from egotsr_ros.training.archive import leading_episodes, open_archive
from egotsr_ros.training.episodes import CameraEpisode

COUNTED_IN = {
    "successes": ("ends_recognised", "false_alarms"),
    "failures": ("failures_called_done", "failures_noticed"),
}
COUNTS = (*COUNTED_IN, *COUNTED_IN["successes"], *COUNTED_IN["failures"])
MEANS = ("completion_error", "unsure")
CHANCE = 0.1
"""Teaching again with another seed changes the result of about this share of the episodes, or of two."""

Results = dict[str, dict[str, float]]
"""Each episode's `tally` without its zeros, by the episode's name."""


def results(tried: Sequence[EpisodeEvidence], configs: Sequence[TrackerConfig]) -> Results:
    """Return how a judge did on each episode. Its card keeps this, for a later judge to be compared with."""
    return {one.take.name: {key: n for key, n in tally([one], configs).items() if n} for one in tried}


def _total(found: Results, names: Collection[str]) -> dict[str, Any]:
    total: dict[str, Any] = {key: sum(found[name].get(key, 0) for name in names) for key in COUNTS + MEANS}
    good = total["successes"]
    return total | {key: round(total[key] / good, 3) if good else None for key in MEANS}


def _scaled(totals: dict[str, Any], like: dict[str, Any]) -> dict[str, Any]:
    """Return a card's totals, which may be of other episodes, for as many of each kind as `like` has."""
    found = {key: totals[key] for key in MEANS}
    for kind, keys in COUNTED_IN.items():
        found[kind] = like[kind]
        for key in keys:
            found[key] = round(totals[key] * like[kind] / totals[kind]) if totals[kind] else like[key]
    return {key: found[key] for key in like}


def worse(comparison: dict[str, Any]) -> str:
    """Return how the new judge is worse than its parent by more than chance, if it is.

    Fewer failures with `DONE` make up for a loss in the rest.
    """
    before, after = (
        {key: comparison["earlier"][when][key] + comparison["new"][when][key] for key in COUNTS}
        for when in ("before", "after")
    )
    more = {key: after[key] - before[key] for key in COUNTS}
    good, bad, wrong = after["successes"], after["failures"], more["failures_called_done"]
    chance = max(2, CHANCE * good) + 2 * max(-wrong, 0)
    if wrong > max(1, CHANCE * bad):
        return f"{wrong} more of {bad} failures get DONE"
    if -more["ends_recognised"] > chance:
        return f"{-more['ends_recognised']} fewer of {good} successes get DONE"
    if more["false_alarms"] > chance:
        return f"{more['false_alarms']} more of {good} successes raise an alarm"
    return ""


class Parent:
    """A head judge whose checkpoint still holds its episodes."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.card = folder, read_card(folder)
        if self.card.takes_any_task:
            raise EgotsrError(
                f"--from takes a judge from `teach`: to give {folder} a task, use `egotsr calibrate`"
            )
        self.episodes = leading_episodes(open_archive(folder))
        self.set_aside: dict[str, str] = self.card.training["set_aside"]
        """Why screening kept some of its episodes from it, by their names."""
        if not self.episodes:
            raise EgotsrError(
                f"{folder} has no folder {EPISODES}, which --from learns from: it was removed, or the "
                "judge is the demo's or an early release's. Teach once from all the recordings"
            )

    def adopt(self, episodes: Sequence[Episode]) -> list[Episode]:
        """Return the episodes, with the judge's wording of their tasks. An unnamed one is its only task."""
        only = self.card.tasks[0].instruction if len(self.card.tasks) == 1 else ""
        return [replace(one, task=self.card.wording(one.task.strip() or only)) for one in episodes]

    def cameras(self, extra: Sequence[str]) -> Sequence[str]:
        """Return the extra cameras to learn, which are the judge's own unless they have new names."""
        if extra and len(extra) != len(self.card.extra_cameras):
            raise EgotsrError(
                f"{self.folder} has {len(self.card.extra_cameras)} extra cameras, and --from cannot change "
                "that: leave --extra-camera out, or teach from all the recordings without --from"
            )
        return extra or self.card.extra_cameras

    def hand_down(self, profile: Profile) -> Profile:
        """Return the new judge's profile with the other wordings and the stages that this one had."""
        if entry := self.card.find(profile.task.instruction):
            return replace(
                profile, aliases=entry.aliases, stages=None if profile.task.subtasks else entry.stages
            )
        return profile

    def try_on(self, episodes: Sequence[CameraEpisode], device: str, seconds: float) -> Results:
        """Follow those of the episodes whose tasks it knows, for about so long."""
        loaded = load_judge(self.folder, Runtime(device))
        entries = [(one, self.card.find(one.record.task)) for one in episodes]
        known = [replace(one, task=self.card.entries.index(entry)) for one, entry in entries if entry]
        judge, deadline = cast(HeadJudge, loaded.judge), time.monotonic() + seconds
        judge.backbone = CachedEngine(judge.backbone)  # The new judge learns from the same pictures.
        tried = read_takes(as_it_is(judge, loaded.profiles), known, deadline, threads=count_threads())
        return results(tried, [profile.config for profile in loaded.profiles])

    def compare(self, before: Results, after: Results, added: Sequence[CameraEpisode]) -> dict[str, Any]:
        """Return both judges' figures on the episodes that both were tried on. `before` is from `try_on`."""

        def both(own: Results) -> dict[str, Any]:
            shared = sorted(own.keys() & after.keys())
            return {"before": _total(own, shared), "after": _total(after, shared)}

        if own := self.card.training["results"]:
            earlier = both(own)
        else:
            old = _total(after, after.keys() - {one.name for one in added})
            earlier = {"before": _scaled(self.card.training["validation"], old), "after": old}
        novel = [one.name for one in added if one.name in after and not self.card.find(one.record.task)]
        return {"earlier": earlier, "new": both(before), "new task": {"after": _total(after, novel)}}
