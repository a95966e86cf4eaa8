"""Scores judges, and a planner, on held-out pairs."""

import gc
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from egotsr_ros.core import EgotsrError, Image, Judge, SourceError, Task
from egotsr_ros.core.output import require_free, staged, write_json, write_page
from egotsr_ros.data.clouds import Intrinsics
from egotsr_ros.data.images import encode_jpeg
from egotsr_ros.data.signatures import is_among, warn_of_learnt
from egotsr_ros.judges.card import Card, find_card
from egotsr_ros.judges.load import load_judge
from egotsr_ros.judges.planner import load_planner, or_instruction
from egotsr_ros.judges.plugin import PluginJudge, is_import_path
from egotsr_ros.judges.runtime import Runtime
from egotsr_ros.reports.pair_report import Mistake, pair_report
from egotsr_ros.reports.pair_sets import PairSet, open_annotated, open_pair_sets
from egotsr_ros.reports.pairs import Scored, judge_pairs, summarise
from egotsr_ros.reports.plans import score_plans

__all__ = ["evaluate"]

FORMAT_VERSION = 1
MAX_JUDGES = 10
WORST, THUMBNAIL = 6, 220
log = logging.getLogger(__name__)


def evaluate(
    shards: str | Path,
    judge: str | Path | Sequence[str | Path] | None,
    out: str | Path,
    *,
    split: str = "test",
    device: str = "auto",
    precision: str = "auto",
    model: str = "",
    planner: str | Path | None = None,
    max_pairs: int | None = None,
    depth: str | None = None,
    intrinsics: str | None = None,
) -> dict[str, Any]:
    """Write metrics.json, report.html and plots to `out`, and return the metrics.

    With no judge, the `planner` is scored alone.
    """
    shards, out, runtime = Path(shards), Path(out), Runtime(device, precision, model)
    names = [judge] if isinstance(judge, str | Path) else list(judge or ())
    if not (names or planner):
        raise EgotsrError("eval needs a --judge, a --planner or both")
    if len(names) > MAX_JUDGES:
        raise EgotsrError(
            f"eval takes up to {MAX_JUDGES} judges, not {len(names)}: split them over several runs"
        )
    if max_pairs is not None and max_pairs < 1:
        raise EgotsrError(f"--max-pairs must be 1 or more, not {max_pairs}")
    if max_pairs is not None and not names:
        raise EgotsrError("--max-pairs needs a --judge: a planner is asked about episodes, not pairs")
    if planner and shards.is_file():
        raise EgotsrError(
            "--planner needs shards, since a CSV does not say which frame is the first: "
            "make some with `egotsr shard`"
        )
    require_free(out)
    pair_sets = open_pair_sets(shards, split, max_pairs) if names else open_annotated(shards, split)
    cards = [None if is_import_path(name) else find_card(name) for name in names]
    asked = [_tasks(pair_sets, card) for card in cards]
    cloud = _depth_camera(depth, intrinsics, names, device)
    metrics: dict[str, Any] = {"version": FORMAT_VERSION, "split": None if shards.is_file() else split}
    if planner:
        plans, metrics["planner"] = _plan(
            planner, runtime, pair_sets, asked[0] if asked else _tasks(pair_sets, None)
        )
        asked = [list(map(_planned, tasks, plans)) for tasks in asked]
        gc.collect()  # A text planner refers to itself, and would hold its gigabytes beside the judge's.
    results, mistakes = [], []
    for name, tasks in zip(names, asked, strict=True):
        scorer, training = _load(name, runtime, cloud, pair_sets)
        scored = score_pairs(scorer, pair_sets, tasks)
        del scorer  # Two large models may not fit at once.
        results.append({"judge": str(name), "pairs": summarise(scored), "training": training})
        mistakes.append(_worst(scored, pair_sets))
    if results:
        metrics |= {"judge": results[0]["judge"], "pairs": results[0]["pairs"]}
    metrics["judges"] = results
    with staged(out) as folder:
        write_report(folder, metrics, mistakes)
    return metrics


def write_report(folder: Path, metrics: dict[str, Any], mistakes: Sequence[Sequence[Mistake]] = ()) -> None:
    """Write the metrics, their plots and their page."""
    from egotsr_ros.reports.plots import draw_plots  # matplotlib is slow to import.

    write_json(folder / "metrics.json", metrics)
    plots = draw_plots(metrics["judges"]) if metrics["judges"] else {}
    for name, png in plots.items():
        (folder / name).write_bytes(png)
    write_page(folder, [pair_report(metrics, plots, mistakes)])


def score_pairs(judge: Judge, pair_sets: Sequence[PairSet], tasks: Sequence[Task]) -> list[Scored]:
    """Return the judge's verdicts on all `pair_sets`. Each picture that a pair uses is encoded once."""
    scored = []
    for pair_set, task in zip(tqdm(pair_sets, "scoring", disable=None), tasks, strict=True):
        used = {index for pair in pair_set.pairs for index in (pair.img1, pair.img2)}
        images = enumerate(pair_set.images() if used else ())
        frames = {index: judge.encode([image])[0] for index, image in images if index in used}
        scored += judge_pairs(judge, task, frames, pair_set.pairs, pair_set.name)
    return scored


def _load(
    name: str | Path, runtime: Runtime, cloud: Callable[[Image], Any] | None, pair_sets: Sequence[PairSet]
) -> tuple[Judge, dict[str, Any] | None]:
    if is_import_path(name):
        return PluginJudge(str(name), cloud), None
    loaded = load_judge(name, runtime)
    learnt = [one.name for one in pair_sets if one.signature and is_among(one.signature(), loaded.learnt)]
    warn_of_learnt(learnt, name, "its scores are higher than new episodes would give")
    training = loaded.card.training
    curves = {key: training[key] for key in ("stages", "checks")} if training.get("checks") else None
    return loaded.judge, curves


def _depth_camera(
    depth: str | None, intrinsics: str | None, judges: Sequence[str | Path], device: str
) -> Callable[[Image], Any] | None:
    if not (depth or intrinsics):
        return None
    if not (depth and intrinsics and any(map(is_import_path, judges))):
        raise EgotsrError("point clouds need --depth, --intrinsics and a --judge given as module:name")
    camera = Intrinsics.parse(intrinsics)
    from egotsr_ros.judges.depth import DepthCamera

    return DepthCamera(depth, camera, device)


def _plan(
    name: str | Path, runtime: Runtime, pair_sets: Sequence[PairSet], tasks: Sequence[Task]
) -> tuple[list[tuple[str, ...]], dict[str, Any]]:
    planner = load_planner(str(name), runtime)
    plans = [
        planner.own_plan(task.instruction, next(iter(pair_set.images())))
        for pair_set, task in zip(tqdm(pair_sets, "planning", disable=None), tasks, strict=True)
    ]
    known = [
        (plan, pair_set.annotated)
        for plan, pair_set in zip(plans, pair_sets, strict=True)
        if pair_set.annotated
    ]
    listed = [
        {"episode": pair_set.name, "generated": list(plan), "annotated": list(pair_set.annotated)}
        for plan, pair_set in zip(plans, pair_sets, strict=True)
    ]
    return plans, {"name": str(name), **(score_plans(known) if known else {}), "plans": listed}


def _planned(task: Task, plan: tuple[str, ...]) -> Task:
    return Task(task.instruction, or_instruction(plan, task.instruction))


def _worst(scored: Sequence[Scored], pair_sets: Sequence[PairSet]) -> list[Mistake]:
    wrong = {(one.episode, one.frames): one for one in scored if one.verdict.log_odds < 0}
    named, found = {pair_set.name: pair_set for pair_set in pair_sets}, []
    for one in sorted(wrong.values(), key=lambda one: one.verdict.log_odds)[:WORST]:
        images = {at: image for at, image in enumerate(named[one.episode].images()) if at in one.frames}
        caption = (
            f"{one.episode}, frames {one.frames[0]} and {one.frames[1]}: log-odds {one.verdict.log_odds:.1f}"
        )
        found.append(Mistake(caption, [encode_jpeg(images[at], THUMBNAIL) for at in one.frames]))
    return found


def _tasks(pair_sets: Sequence[PairSet], card: Card | None) -> list[Task]:
    tasks = [_task(pair_set, card) for pair_set in pair_sets]
    if card and not card.takes_any_task:
        for instruction in sorted({task.instruction for task in tasks if task not in card.tasks}):
            log.warning(
                "the judge was not taught %r: it is scored, but live it would say UNSURE", instruction
            )
    return tasks


def _task(pair_set: PairSet, card: Card | None) -> Task:
    """Use a head's own wording, as the tracker does, and a judge's only task when none is named."""
    if card and len(card.tasks) == 1 and not pair_set.instruction:
        return card.tasks[0]
    if card and not card.takes_any_task and (entry := card.find(pair_set.instruction)):
        return entry.task
    if not pair_set.instruction:
        raise SourceError("the shards name no task: shard them again with --task")
    return Task(pair_set.instruction, pair_set.subtasks)
