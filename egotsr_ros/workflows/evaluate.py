"""Scores a judge on the pairs of a shard folder, or of the EgoTSR authors' CSV."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from egotsr_ros.core import Image, Judge, SourceError, Task
from egotsr_ros.core.output import require_free, staged
from egotsr_ros.data.images import decode_image
from egotsr_ros.data.pairs import Pair
from egotsr_ros.data.shards import PairRow, ShardSet, read_pair_csv
from egotsr_ros.evaluation.page import page, table, tag
from egotsr_ros.evaluation.pairs import judge_pairs, summarise
from egotsr_ros.models.card import Card, find_card

__all__ = ["evaluate"]

FORMAT_VERSION = 1
FIGURES = ("count", "accuracy", "forward", "inverse", "gap", "both_orders")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exam:
    """Pairs among the pictures of one episode, or of one task in a CSV."""

    instruction: str
    subtasks: tuple[str, ...]
    pairs: Sequence[Pair]
    images: Callable[[], Iterable[Image]]


def evaluate(
    shards: str | Path, judge: str | Path, out: str | Path, *, split: str = "test", device: str = "auto"
) -> dict[str, Any]:
    """Write metrics.json and report.html to `out`, and return the metrics."""
    shards, out = Path(shards), Path(out)
    require_free(out)
    exams = (
        csv_exams(read_pair_csv(shards)) if shards.is_file() else shard_exams(ShardSet.open(shards), split)
    )
    if not exams:
        raise SourceError(f"{shards} has no pairs in the split {split!r}: try --split all")
    folder = Path(judge).expanduser()
    card = find_card(judge)
    tasks = [_task(exam, card) for exam in exams]
    for instruction in sorted({task.instruction for task in tasks if card and task not in card.tasks}):
        log.warning("the judge was not taught %r: it is scored, but live it would say UNSURE", instruction)
    from egotsr_ros.models.checkpoint import load_checkpoint, load_untaught  # torch, once the input is good

    model = load_checkpoint(folder, device)[0] if card else load_untaught(str(folder), device)
    metrics = {
        "version": FORMAT_VERSION,
        "judge": str(judge),
        "split": None if shards.is_file() else split,
        "pairs": sit(model, exams, tasks),
    }
    with staged(out) as staging:
        (staging / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")
        (staging / "report.html").write_text(_page(metrics), encoding="utf-8")
    return metrics


def sit(judge: Judge, exams: Sequence[Exam], tasks: Sequence[Task]) -> dict[str, Any]:
    """Return the judge's accuracy over all `exams`. Each picture that a pair uses is encoded once."""
    scored = []
    for exam, task in zip(tqdm(exams, "scoring", disable=None), tasks, strict=True):
        used = {index for pair in exam.pairs for index in (pair.img1, pair.img2)}
        frames = {
            index: judge.encode([image])[0] for index, image in enumerate(exam.images()) if index in used
        }
        scored += judge_pairs(judge, task, frames, exam.pairs)
    return summarise(scored)


def shard_exams(shards: ShardSet, split: str) -> list[Exam]:
    """Return an exam for each episode of the split that has pairs."""
    return [
        Exam(record.task, record.subtasks, pairs, partial(shards.images, record))
        for record in shards.episodes(split)
        if (pairs := shards.pairs(record))
    ]


def csv_exams(rows: Sequence[PairRow]) -> list[Exam]:
    """Return an exam for each task. The file does not say how far apart its pairs are: they count as long."""
    by_task = defaultdict(list)
    for row in rows:
        by_task[row.task].append(row)
    exams = []
    for task, group in by_task.items():
        paths = sorted({path for row in group for path in (row.image1, row.image2)})
        place = {path: index for index, path in enumerate(paths)}
        pairs = [Pair(place[row.image1], place[row.image2], row.label, "long", "listed") for row in group]
        exams.append(Exam(task, (), pairs, partial(map, _read_image, paths)))
    return exams


def _read_image(path: Path) -> Image:
    try:
        return decode_image(path.read_bytes())
    except SourceError as error:
        raise SourceError(f"{path}: {error}") from error


def _task(exam: Exam, card: Card | None) -> Task:
    """Use a taught task's own wording, as the tracker does, and the only one when none is named."""
    if card:
        index = card.find(exam.instruction) if exam.instruction or len(card.tasks) > 1 else 0
        if index is not None:
            return card.tasks[index]
    if not exam.instruction:
        raise SourceError("the shards name no task: shard them again with --task")
    return Task(exam.instruction, exam.subtasks)


def _page(metrics: dict[str, Any]) -> str:
    parts = [
        tag("p", f"Judge: {metrics['judge']}"),
        tag(
            "p",
            "Forward shows the frame that is closer to completion as img2, and inverse as img1. Accuracy is "
            "the mean of the two, in percent; a coin scores 50. Both orders averages their log-odds first.",
        ),
    ]
    for kind, figures in metrics["pairs"].items():
        rows = {"all": figures, **figures["buckets"]}
        parts.append(tag("h2", f"{kind.capitalize()} pairs"))
        parts.append(
            table(
                ["Bucket", "Pairs", "Accuracy", "Forward", "Inverse", "Gap", "Both orders"],
                ([name, *(row[figure] for figure in FIGURES)] for name, row in rows.items()),
            )
        )
    return page("Pair accuracy", parts)
