"""The pairs that `eval` asks about: those of a shard folder, or of the EgoTSR authors' CSV."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from egotsr_ros.core import Image, Outcome, SourceError
from egotsr_ros.data.images import decode_image
from egotsr_ros.data.pairs import Pair
from egotsr_ros.data.shards import PairRow, ShardSet, read_pair_csv
from egotsr_ros.data.signatures import Signatures, stored_signature
from egotsr_ros.reports.pairs import KINDS


@dataclass(frozen=True)
class PairSet:
    """Pairs among the pictures of one episode, or of one task in a CSV."""

    name: str
    instruction: str
    subtasks: tuple[str, ...]
    pairs: Sequence[Pair]
    images: Callable[[], Iterable[Image]]
    annotated: tuple[str, ...] = ()
    """The subtasks that a plan is scored on: a success's, unless a planner wrote them."""
    signature: Callable[[], Signatures] | None = None


def open_pair_sets(path: Path, split: str, limit: int | None = None) -> list[PairSet]:
    """With a `limit`, that many pairs of each kind are drawn, the same ones every time."""
    every = _from_csv(read_pair_csv(path)) if path.is_file() else _from_shards(ShardSet.open(path), split)
    if not (pair_sets := [pair_set for pair_set in every if pair_set.pairs]):
        raise _lacking(path, split, "pairs")
    if limit is None:
        return pair_sets
    rng, kept = random.Random(0), defaultdict(list)
    for kind in KINDS:
        found = [
            (at, pair)
            for at, pair_set in enumerate(pair_sets)
            for pair in pair_set.pairs
            if pair.kind == kind
        ]
        for at, pair in rng.sample(found, min(limit, len(found))):
            kept[at].append(pair)
    return [replace(pair_set, pairs=kept[at]) for at, pair_set in enumerate(pair_sets)]


def open_annotated(path: Path, split: str) -> list[PairSet]:
    """Return the episodes that a planner can be scored on, with pairs or without."""
    if pair_sets := [pair_set for pair_set in _from_shards(ShardSet.open(path), split) if pair_set.annotated]:
        return pair_sets
    raise _lacking(path, split, "successful episode with subtasks from its dataset or from --annotations")


def _lacking(path: Path, split: str, what: str) -> SourceError:
    where = (
        ": shard recordings that have some" if split == "all" else f" in the split {split!r}: try --split all"
    )
    return SourceError(f"{path} has no {what}{where}")


def _from_shards(shards: ShardSet, split: str) -> list[PairSet]:
    planned = set(shards.manifest.get("labels", {}).get("subtasks", {}).get("episodes", ()))
    return [
        PairSet(
            record.name,
            record.task,
            shards.skeleton(record),
            [pair for pair in shards.pairs(record) if pair.label == "img2"],
            partial(shards.images, record),
            record.subtasks if record.outcome is Outcome.SUCCESS and record.name not in planned else (),
            partial(stored_signature, shards, record),
        )
        for record in shards.episodes(split)
    ]


def _from_csv(rows: Sequence[PairRow]) -> list[PairSet]:
    """Return a set for each task. The file does not say how far apart its pairs are: they count as long."""
    by_task = defaultdict(list)
    for row in rows:
        by_task[row.task].append(row)
    pair_sets = []
    for task, group in by_task.items():
        paths = sorted({path for row in group for path in (row.image1, row.image2)})
        place = {path: index for index, path in enumerate(paths)}
        pairs = [Pair(place[row.image1], place[row.image2], row.label, "long", "listed") for row in group]
        pair_sets.append(PairSet(task, task, (), pairs, partial(map, _read_image, paths)))
    return pair_sets


def _read_image(path: Path) -> Image:
    try:
        return decode_image(path.read_bytes())
    except SourceError as error:
        raise SourceError(f"{path}: {error}. Replace it, or remove its rows from the CSV") from error
