"""What a shard folder stores, and its JSON form. Stored folders must open forever."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from egotsr_ros.core import Outcome
from egotsr_ros.data.pairs import Pair

FORMAT = "egotsr-shards"
VERSION = 1
MANIFEST = "manifest.json"

Split: TypeAlias = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")


@dataclass(frozen=True)
class EpisodeRecord:
    """One stored episode. `times`, `completion` and `subtask_index` have an entry for each frame."""

    name: str
    task: str
    camera: str
    split: Split
    outcome: Outcome
    subtasks: tuple[str, ...]
    times: tuple[float, ...]
    first: int
    last: int
    """`first` to `last`, inclusive, is the active span; the frames outside it are idle."""
    completion: tuple[float, ...]
    """0 before the active span and 1 after it. A failed episode's is unknown, and 0 throughout."""
    subtask_index: tuple[int, ...]
    """-1 throughout when the episode has no subtasks."""


@dataclass(frozen=True)
class Skipped:
    """An episode that was left out, and why."""

    name: str
    reason: str


def dump_episode(record: EpisodeRecord, pairs: Sequence[Pair]) -> bytes:
    """Return the JSON member that leads an episode's sample."""
    fields = vars(record) | {
        "outcome": record.outcome.value,
        "pairs": [[pair.img1, pair.img2, pair.label, pair.kind, pair.bucket] for pair in pairs],
    }
    return json.dumps(fields, separators=(",", ":"), allow_nan=False).encode()


def load_record(fields: dict[str, Any]) -> EpisodeRecord:
    """Read a parsed JSON member's record."""
    record = EpisodeRecord(
        name=str(fields["name"]),
        task=str(fields["task"]),
        camera=str(fields["camera"]),
        split=fields["split"],
        outcome=Outcome(fields["outcome"]),
        subtasks=tuple(map(str, fields["subtasks"])),
        times=tuple(map(float, fields["times"])),
        first=int(fields["first"]),
        last=int(fields["last"]),
        completion=tuple(map(float, fields["completion"])),
        subtask_index=tuple(map(int, fields["subtask_index"])),
    )
    frames = len(record.times)
    if not 0 <= record.first <= record.last < frames == len(record.completion) == len(record.subtask_index):
        raise ValueError("an episode's lists differ in length")
    return record


def load_pairs(fields: dict[str, Any]) -> list[Pair]:
    """Read a parsed JSON member's pairs."""
    pairs = [Pair(*row) for row in fields["pairs"]]
    frames = range(len(fields["times"]))
    if not all(pair.img1 in frames and pair.img2 in frames for pair in pairs):
        raise ValueError("a pair names a frame that is not there")
    return pairs
