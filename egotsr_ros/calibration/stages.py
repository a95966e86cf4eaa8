"""Gives subtasks to the tasks whose demonstrations have none, or only a few. Completion stays as it is."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from egotsr_ros.calibration.events import Run, stage_ends
from egotsr_ros.calibration.evidence import EpisodeEvidence
from egotsr_ros.core import Episode, Outcome, Task
from egotsr_ros.core.plural import counted
from egotsr_ros.core.task import Stages, numbered, task_key
from egotsr_ros.data.rests import Floats
from egotsr_ros.data.shards import EpisodeRecord
from egotsr_ros.judges.base import Profile
from egotsr_ros.judges.planner import name_stages
from egotsr_ros.training.episodes import CameraEpisode

LEAST_RUNS = 3
"""Fewer demonstrations do not show which events they share."""
APART = 0.02
"""The least completion that a stage covers."""
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hints:
    """What the recordings and the user say of the stages."""

    episodes: Mapping[str, Episode] = field(default_factory=dict)
    """By name, with their joints. Those that have subtasks are the *examples*."""
    names: Sequence[str] = ()


def take_hints(
    episodes: Sequence[Episode], names: Sequence[str] = (), earlier: Sequence[CameraEpisode] = ()
) -> tuple[list[Episode], Hints]:
    """Take the subtasks off the examples, which are at most half of their task's successes.

    Left on, they would give those few episodes another scale of completion than the rest.
    """
    Task("any", tuple(names))
    annotated: dict[str, list[bool]] = defaultdict(list)
    every: list[Episode | EpisodeRecord] = [*episodes, *(take.record for take in earlier)]
    for one in every:
        annotated[task_key(one.task)] += [bool(one.subtasks)] * (one.outcome is Outcome.SUCCESS)
    few = {key for key, own in annotated.items() if 2 * sum(own) <= len(own)}
    bare = [replace(one, subtasks=()) if task_key(one.task) in few else one for one in episodes]
    return bare, Hints({one.name: one for one in episodes if task_key(one.task) in few}, names)


def with_stages(
    profiles: Sequence[Profile],
    tried: Sequence[EpisodeEvidence],
    takes: Sequence[CameraEpisode],
    read: Callable[[Sequence[CameraEpisode]], Sequence[EpisodeEvidence]],
    hints: Hints,
) -> list[Profile]:
    """A profile keeps any stages that it has, unless there are examples. `read` follows untried `takes`."""
    staged = []
    for index, profile in enumerate(profiles):
        own = [one for one in takes if one.task == index and not one.failed and not profile.task.subtasks]
        newest = {one.record.name: one.name for one in own}  # Earlier batches may have used a name too.
        named = {newest[name]: episode for name, episode in hints.episodes.items() if name in newest}
        examples = {name: episode for name, episode in named.items() if episode.subtasks}
        runs = [one for one in tried if one.take.name in {take.name for take in own}]
        stages: Stages | None
        if examples:
            untried = examples.keys() - {one.take.name for one in runs}
            runs += read([one for one in own if one.name in untried])
            shown = [(one, examples[one.take.name]) for one in runs if one.take.name in examples]
            stages = commonest_steps([(r.take.record.times, _phases(profile, r), e) for r, e in shown])
        else:
            stages = profile.stages or _found(profile, runs, named, hints.names)
        if hints.names and len(hints.names) == len(stages.names if stages else ()):
            stages = stages and replace(stages, names=tuple(hints.names))
        elif hints.names:
            count = len(profile.task.subtasks or (stages.names if stages else "1"))
            log.warning(
                "--subtasks is not used for %r, which has %s. To set them, annotate one episode",
                profile.task.instruction,
                counted(count, "annotated subtask" if profile.task.subtasks else "stage"),
            )
        staged.append(replace(profile, stages=stages))
    return staged


def _phases(profile: Profile, run: EpisodeEvidence) -> Floats:
    return np.sort([one.completion for one in run.follow(profile.config)[: len(run.evidence)]])


def _found(
    profile: Profile, runs: Sequence[EpisodeEvidence], named: Mapping[str, Episode], given: Sequence[str]
) -> Stages | None:
    if len(runs) < LEAST_RUNS:
        return None
    found = []
    for run in runs:
        joints = episode.joints if (episode := named.get(run.take.name)) else None
        found.append(
            Run(_phases(profile, run), run.thumbnails, joints(run.take.record.times) if joints else {})
        )
    if not (ends := stage_ends(found)):
        return None
    count = len(ends) + 1
    return spaced_stages(given if len(given) == count else found_names(profile.task.instruction, count), ends)


def found_names(instruction: str, count: int) -> Sequence[str]:
    """Return the planner's names for so many stages, or else their numbers."""
    return name_stages(instruction, count) or numbered(count)


def commonest_steps(examples: Sequence[tuple[Sequence[float], Floats, Episode]]) -> Stages:
    """Each example has its frames' times and phases. A stage ends at the usual phase of its boundary."""
    steps = [sorted(episode.subtasks, key=lambda step: step.start) for *_, episode in examples]
    ((names, _),) = Counter(tuple(step.text for step in own) for own in steps).most_common(1)
    ends = [
        np.interp([step.end for step in own[:-1]], times, phases)
        for (times, phases, _), own in zip(examples, steps, strict=True)
        if len(own) == len(names)
    ]
    return spaced_stages(names, np.median(ends, 0).tolist())


def spaced_stages(names: Sequence[str], ends: Sequence[float]) -> Stages:
    """Move apart the ends that the judge cannot tell apart."""
    room = APART * np.arange(1, len(names))
    spaced = np.maximum.accumulate(np.clip(np.subtract(ends, room), 0, 1 - APART * len(names))) + room
    return Stages(tuple(names), tuple(spaced.round(3).tolist()))


def describe_stages(profiles: Sequence[Profile]) -> list[str]:
    """Return a line for each task with stages, for a summary."""
    lines = []
    for profile in profiles:
        if stages := profile.stages:
            steps = (
                f"{name} (to {end:.0%})" for name, end in zip(stages.names, (*stages.ends, 1), strict=True)
            )
            lines.append(f"{profile.task.instruction}: {'; '.join(steps)}")
    return lines
