"""Finds the stages of the tasks in new shards. There is no judge yet, so the clock lines the episodes up."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
from tqdm import tqdm

from egotsr_ros.calibration.events import EARLIEST, Run, gripper_toggles, stage_ends
from egotsr_ros.calibration.stages import LEAST_RUNS, Hints, commonest_steps, found_names, spaced_stages
from egotsr_ros.core import Episode, Outcome, Segment, SourceError
from egotsr_ros.core.task import Stages, task_key
from egotsr_ros.data.motion import thumbnail
from egotsr_ros.data.rests import Floats
from egotsr_ros.data.shards import EpisodeRecord, ShardSet
from egotsr_ros.data.shards.stages import Found
from egotsr_ros.training.episodes import at_most

WITNESSES = 24
"""So many of a task's training episodes say what its stages are."""


def find_stages(shards: ShardSet, episodes: Sequence[Episode]) -> Found:
    """Return the subtasks of each success that has none, in the tasks that have several stages."""
    tasks, named = defaultdict(list), {one.name: one for one in episodes}
    for record in shards.episodes("all"):
        if record.outcome is Outcome.SUCCESS and record.task.strip():
            tasks[task_key(record.task)].append(record)
    return {
        name: steps
        for records in tqdm(tasks.values(), "finding stages", unit="task", disable=None, delay=1)
        for name, steps in _cut(shards, records, named)
    }


def as_hints(shards: ShardSet) -> Hints:
    """Return the validation episodes' stages as examples, so that a trained judge takes them over."""
    blank = Episode("", "", 0, {}, "", lambda camera, rate: iter(()))
    names = [one.name for one in shards.episodes("validation") if one.name in shards.stages]
    return Hints({name: replace(blank, subtasks=tuple(shards.stages[name])) for name in names})


def _cut(
    shards: ShardSet, records: Sequence[EpisodeRecord], episodes: Mapping[str, Episode]
) -> Iterator[tuple[str, list[Segment]]]:
    """A boundary lies at the stage's usual phase, or at the gripper's opening or closing near it."""
    bare = [one for one in records if not one.subtasks]
    if not bare or not (stages := _stages(shards, records, episodes)):
        return
    for record in bare:
        run = _run(record, episodes[record.name])
        toggles = np.concatenate([[np.inf], *gripper_toggles([run])])
        gaps = np.abs(toggles - np.array(stages.ends)[:, None])
        gaps[gaps > gaps.min(0)] = np.inf  # Each toggle serves only the boundary that is nearest to it.
        cuts = np.sort(np.where(gaps.min(1) < EARLIEST, toggles[gaps.argmin(1)], stages.ends))
        spans = pairwise(
            [0.0, *np.interp(cuts, run.phases, record.times).round(3).tolist(), record.times[-1]]
        )
        yield record.name, [Segment(text, *span) for text, span in zip(stages.names, spans, strict=True)]


def _stages(
    shards: ShardSet, records: Sequence[EpisodeRecord], episodes: Mapping[str, Episode]
) -> Stages | None:
    if examples := [one for one in records if one.subtasks]:
        return commonest_steps([(one.times, _phases(one), episodes[one.name]) for one in examples])
    taught = at_most([one for one in records if one.split == "train"], WITNESSES)
    if len(taught) < LEAST_RUNS:
        return None
    pictures = (list(map(thumbnail, shards.images(one))) for one in taught)
    ends = stage_ends([_run(one, episodes[one.name], own) for one, own in zip(taught, pictures, strict=True)])
    return spaced_stages(found_names(records[0].task, len(ends) + 1), ends) if ends else None


def _phases(record: EpisodeRecord) -> Floats:
    return np.interp(record.times, [record.times[record.first], record.times[record.last]], (0, 1))


def _run(record: EpisodeRecord, episode: Episode, thumbnails: Sequence[object] = ()) -> Run:
    joints: Mapping[str, Floats] = {}
    with suppress(SourceError):  # Shards need only the pictures.
        joints = episode.joints(record.times) if episode.joints else {}
    return Run(_phases(record), np.array(thumbnails, np.uint8), joints)
