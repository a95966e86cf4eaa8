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
from egotsr_ros.evaluation.pairs import KINDS


@dataclass(frozen=True)
class Exam:
    """Pairs among the pictures of one episode, or of one task in a CSV."""

    name: str
    instruction: str
    subtasks: tuple[str, ...]
    pairs: Sequence[Pair]
    images: Callable[[], Iterable[Image]]
    annotated: tuple[str, ...] = ()
    """The subtasks that a plan is scored on: a success's, unless a planner wrote them."""


def open_exams(path: Path, split: str, limit: int | None = None) -> list[Exam]:
    """With a `limit`, that many pairs of each kind are drawn, the same ones every time."""
    every = _from_csv(read_pair_csv(path)) if path.is_file() else _from_shards(ShardSet.open(path), split)
    if not (exams := [exam for exam in every if exam.pairs]):
        raise _lacking(path, split, "pairs")
    if limit is None:
        return exams
    rng, kept = random.Random(0), defaultdict(list)
    for kind in KINDS:
        found = [(at, pair) for at, exam in enumerate(exams) for pair in exam.pairs if pair.kind == kind]
        for at, pair in rng.sample(found, min(limit, len(found))):
            kept[at].append(pair)
    return [replace(exam, pairs=kept[at]) for at, exam in enumerate(exams)]


def open_annotated(path: Path, split: str) -> list[Exam]:
    """Return the episodes that a planner can be scored on, with pairs or without."""
    if exams := [exam for exam in _from_shards(ShardSet.open(path), split) if exam.annotated]:
        return exams
    raise _lacking(path, split, "successful episode with subtasks from its dataset or from --annotations")


def _lacking(path: Path, split: str, what: str) -> SourceError:
    where = "" if split == "all" else f" in the split {split!r}: try --split all"
    return SourceError(f"{path} has no {what}{where}")


def _from_shards(shards: ShardSet, split: str) -> list[Exam]:
    planned = set(shards.manifest.get("labels", {}).get("subtasks", {}).get("episodes", ()))
    return [
        Exam(
            record.name,
            record.task,
            record.subtasks,
            [pair for pair in shards.pairs(record) if pair.label == "img2"],
            partial(shards.images, record),
            record.subtasks if record.outcome is Outcome.SUCCESS and record.name not in planned else (),
        )
        for record in shards.episodes(split)
    ]


def _from_csv(rows: Sequence[PairRow]) -> list[Exam]:
    """Return an exam for each task. The file does not say how far apart its pairs are: they count as long."""
    by_task = defaultdict(list)
    for row in rows:
        by_task[row.task].append(row)
    exams = []
    for task, group in by_task.items():
        paths = sorted({path for row in group for path in (row.image1, row.image2)})
        place = {path: index for index, path in enumerate(paths)}
        pairs = [Pair(place[row.image1], place[row.image2], row.label, "long", "listed") for row in group]
        exams.append(Exam(task, task, (), pairs, partial(map, _read_image, paths)))
    return exams


def _read_image(path: Path) -> Image:
    try:
        return decode_image(path.read_bytes())
    except SourceError as error:
        raise SourceError(f"{path}: {error}") from error
