"""Episodes with a known truth: the simulator's, and good real ones with failures derived from them."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from egotsr_ros.core import Frame, Image, Outcome, Task
from egotsr_ros.core.task import task_key
from egotsr_ros.data.shards import EpisodeRecord, ShardSet
from egotsr_ros.data.sources import Selection, open_episodes

RATE = 3.0
"""Frames judged a second, which is what shards hold."""
LINGER_SECONDS = 2
"""A recording stops at the task's end, where a live camera goes on showing it."""
FROZEN_SECONDS = 7
NOISE = 5
"""The standard deviation of the sensor noise on a repeated frame, in grey levels."""


@dataclass(frozen=True)
class Truth:
    kind: str
    completion: list[float | None]
    """For each frame; None where no viewer could know it."""
    subtask: list[int]
    """-1 where it is unknown."""
    onset: float | None = None
    """When something visibly goes wrong."""
    end: float | None = None
    """When the task is finished, if it ever is."""


@dataclass(frozen=True)
class Trial:
    name: str
    task: Task
    frames: Sequence[Frame]
    truth: Truth
    start_of: str = ""
    """The name of an earlier trial that begins with the same frames."""


def open_trials(folder: Path, taught: Sequence[Task]) -> Iterator[Trial]:
    """`folder` was written by `python -m benchmarks.sim`, or by `egotsr shard`."""
    if (folder / "truth.csv").exists():
        yield from _simulated(folder)
        return
    shards = ShardSet.open(folder)
    for record in shards.episodes("all"):
        if record.outcome is Outcome.SUCCESS:
            yield from derived(record, shards.images(record), taught)


def _rows(path: Path) -> dict[str, list[dict[str, str]]]:
    episodes = defaultdict(list)
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            episodes[row["episode"]].append(row)
    return episodes


def _simulated(folder: Path) -> Iterator[Trial]:
    truths, summaries = _rows(folder / "truth.csv"), _rows(folder / "episodes.csv")
    for episode in open_episodes([folder], Selection(annotations=folder / "annotations.csv")):
        (summary,), frames = summaries[episode.name], list(episode.frames(RATE))
        onset, end = (float(summary[key]) if summary[key] else None for key in ("onset", "end"))
        times = np.array([float(row["time"]) for row in truths[episode.name]])
        rows = [truths[episode.name][np.abs(times - frame.time).argmin()] for frame in frames]
        seen = [summary["mishap"] != "covered" or frame.time < onset for frame in frames]
        completion = [float(row["completion"]) if ok else None for row, ok in zip(rows, seen, strict=True)]
        subtask = [int(row["subtask_index"]) if ok else -1 for row, ok in zip(rows, seen, strict=True)]
        truth = Truth(summary["mishap"] or "good", completion, subtask, onset, end)
        yield Trial(episode.name, Task(episode.task), frames, truth)


def played(images: Sequence[Image], order: Sequence[int]) -> list[Frame]:
    """Show the images in this order. One that comes again gets fresh sensor noise."""
    frames = []
    for place, index in enumerate(order):
        image = images[index]
        if again := order[:place].count(index):
            noise = NOISE * np.random.default_rng([index, again]).standard_normal(image.shape, np.float32)
            image = np.clip(image + noise, 0, 255).astype(np.uint8)
        frames.append(Frame(place / RATE, image))
    return frames


def lingering(count: int) -> list[int]:
    """Return the order of a whole recording, with its last frame held."""
    return [*range(count), *[count - 1] * round(LINGER_SECONDS * RATE)]


def derived(record: EpisodeRecord, images: Sequence[Image], taught: Sequence[Task]) -> Iterator[Trial]:
    """The truth is the record's: completion rises evenly from its first active frame to its last."""

    def trial(kind: str, order: list[int], onset: int | None = None, task: str = record.task) -> Trial:
        right = task == record.task
        truth = Truth(
            kind,
            [record.completion[index] if right else None for index in order],
            [record.subtask_index[index] if right else -1 for index in order],
            None if onset is None else onset / RATE,
            order.index(record.last) / RATE if right and record.last in order else None,
        )
        return Trial(f"{record.name} {kind}", Task(task), played(images, order), truth)

    def until(share: float) -> list[int]:
        return list(range(round(record.first + share * (record.last - record.first)) + 1))

    whole, half, most = lingering(len(images)), until(0.5), until(0.7)
    own = task_key(record.task)
    others = [task.instruction for task in taught if task_key(task.instruction) != own]
    others.sort(
        key=lambda text: -len(set(task_key(text).split()) & set(own.split()))
    )  # The most alike first.
    yield trial("good", whole)
    yield trial("slowed", sorted(whole + whole[record.first : record.last]))
    yield trial("frozen", half + half[-1:] * round(FROZEN_SECONDS * RATE), len(half) - 1)
    yield trial("rewound", most + most[-2::-1], len(most) - 1)
    yield replace(trial("cut short", until(0.75)), start_of=f"{record.name} good")
    if others:  # An instruction that was not taught is refused by name, which would flatter the judge.
        yield trial("wrong instruction", whole, task=others[0])
