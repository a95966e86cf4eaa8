"""Scores judges, and a planner, on held-out pairs."""

import json
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from egotsr_ros.core import EgotsrError, Image, Judge, SourceError, Task
from egotsr_ros.core.output import require_free, staged
from egotsr_ros.data.clouds import Intrinsics
from egotsr_ros.data.images import encode_jpeg
from egotsr_ros.evaluation.pair_report import Mistake, pair_report
from egotsr_ros.evaluation.pairs import Scored, judge_pairs, summarise
from egotsr_ros.evaluation.plans import score_plans
from egotsr_ros.models.card import Card, find_card
from egotsr_ros.models.loading import load_judge
from egotsr_ros.models.outside import OutsideJudge, is_import_path
from egotsr_ros.models.planner import ModelPlanner, or_instruction
from egotsr_ros.models.runtime import Runtime
from egotsr_ros.workflows.exams import Exam, open_annotated, open_exams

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
    shards, out, runtime = Path(shards), Path(out), Runtime(device, precision, model, scout=False)
    names = [judge] if isinstance(judge, str | Path) else list(judge or ())
    if not (names or planner):
        raise EgotsrError("eval needs a --judge, a --planner or both")
    if len(names) > MAX_JUDGES:
        raise EgotsrError(f"eval takes up to {MAX_JUDGES} judges, not {len(names)}")
    if max_pairs is not None and max_pairs < 1:
        raise EgotsrError(f"--max-pairs must be 1 or more, not {max_pairs}")
    if max_pairs is not None and not names:
        raise EgotsrError("--max-pairs needs a --judge: a planner is asked about episodes, not pairs")
    if planner and shards.is_file():
        raise EgotsrError("--planner needs shards, since a CSV does not say which frame is the first")
    require_free(out)
    exams = open_exams(shards, split, max_pairs) if names else open_annotated(shards, split)
    cards = [None if is_import_path(name) else find_card(name) for name in names]
    asked = [tasks_for(exams, card) for card in cards]
    cloud = _depth_camera(depth, intrinsics, names, device)
    metrics: dict[str, Any] = {"version": FORMAT_VERSION, "split": None if shards.is_file() else split}
    if planner:
        plans, metrics["planner"] = _plan(
            planner, runtime, exams, asked[0] if asked else tasks_for(exams, None)
        )
        asked = [
            [
                Task(task.instruction, or_instruction(plan, task.instruction))
                for task, plan in zip(tasks, plans, strict=True)
            ]
            for tasks in asked
        ]
    results, mistakes = [], []
    for name, tasks in zip(names, asked, strict=True):
        examinee, training = _load(name, runtime, cloud)
        scored = sit(examinee, exams, tasks)
        del examinee  # Two large models may not fit at once.
        results.append({"judge": str(name), "pairs": summarise(scored), "training": training})
        mistakes.append(_worst(scored, exams))
    if results:
        metrics |= {"judge": results[0]["judge"], "pairs": results[0]["pairs"]}
    metrics["judges"] = results
    with staged(out) as folder:
        write_report(folder, metrics, mistakes)
    return metrics


def write_report(folder: Path, metrics: dict[str, Any], mistakes: Sequence[Sequence[Mistake]] = ()) -> None:
    """Write the metrics, their plots and their page."""
    from egotsr_ros.evaluation.plots import draw_plots  # matplotlib is slow to import.

    (folder / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")
    plots = draw_plots(metrics["judges"]) if metrics["judges"] else {}
    for name, png in plots.items():
        (folder / name).write_bytes(png)
    (folder / "report.html").write_text(pair_report(metrics, plots, mistakes), encoding="utf-8")


def sit(judge: Judge, exams: Sequence[Exam], tasks: Sequence[Task]) -> list[Scored]:
    """Return the judge's verdicts on all `exams`. Each picture that a pair uses is encoded once."""
    scored = []
    for exam, task in zip(tqdm(exams, "scoring", disable=None), tasks, strict=True):
        used = {index for pair in exam.pairs for index in (pair.img1, pair.img2)}
        images = enumerate(exam.images() if used else ())
        frames = {index: judge.encode([image])[0] for index, image in images if index in used}
        scored += judge_pairs(judge, task, frames, exam.pairs, exam.name)
    return scored


def _load(
    name: str | Path, runtime: Runtime, cloud: Callable[[Image], Any] | None
) -> tuple[Judge, dict[str, Any] | None]:
    if is_import_path(name):
        return OutsideJudge(str(name), cloud), None
    loaded = load_judge(name, runtime)
    curve = (
        {key: loaded.training[key] for key in ("stages", "checks")} if loaded.training.get("checks") else None
    )
    return loaded.judge, curve


def _depth_camera(
    depth: str | None, intrinsics: str | None, judges: Sequence[str | Path], device: str
) -> Callable[[Image], Any] | None:
    if not (depth or intrinsics):
        return None
    if not (depth and intrinsics and any(map(is_import_path, judges))):
        raise EgotsrError("point clouds need --depth, --intrinsics and a --judge given as module:name")
    camera = Intrinsics.parse(intrinsics)
    from egotsr_ros.models.depth import DepthCamera

    return DepthCamera(depth, camera, device)


def _plan(
    name: str | Path, runtime: Runtime, exams: Sequence[Exam], tasks: Sequence[Task]
) -> tuple[list[tuple[str, ...]], dict[str, Any]]:
    planner = ModelPlanner(load_judge(name, runtime))
    plans = [
        planner.own_plan(task.instruction, next(iter(exam.images())))
        for exam, task in zip(tqdm(exams, "planning", disable=None), tasks, strict=True)
    ]
    known = [(plan, exam.annotated) for plan, exam in zip(plans, exams, strict=True) if exam.annotated]
    listed = [
        {"episode": exam.name, "generated": list(plan), "annotated": list(exam.annotated)}
        for plan, exam in zip(plans, exams, strict=True)
    ]
    return plans, {"name": str(name), **(score_plans(known) if known else {}), "plans": listed}


def _worst(scored: Sequence[Scored], exams: Sequence[Exam]) -> list[Mistake]:
    wrong = {(one.episode, one.frames): one for one in scored if one.verdict.log_odds < 0}
    named, found = {exam.name: exam for exam in exams}, []
    for one in sorted(wrong.values(), key=lambda one: one.verdict.log_odds)[:WORST]:
        images = {at: image for at, image in enumerate(named[one.episode].images()) if at in one.frames}
        caption = (
            f"{one.episode}, frames {one.frames[0]} and {one.frames[1]}: log-odds {one.verdict.log_odds:.1f}"
        )
        found.append(Mistake(caption, [encode_jpeg(images[at], THUMBNAIL) for at in one.frames]))
    return found


def tasks_for(exams: Sequence[Exam], card: Card | None) -> list[Task]:
    tasks = [_task(exam, card) for exam in exams]
    for instruction in sorted({task.instruction for task in tasks if card and task not in card.tasks}):
        log.warning("the judge was not taught %r: it is scored, but live it would say UNSURE", instruction)
    return tasks


def _task(exam: Exam, card: Card | None) -> Task:
    """Use a taught task's own wording, as the tracker does, and the only one when none is named."""
    if card:
        index = card.find(exam.instruction) if exam.instruction or len(card.tasks) > 1 else 0
        if index is not None:
            return card.tasks[index]
    if not exam.instruction:
        raise SourceError("the shards name no task: shard them again with --task")
    return Task(exam.instruction, exam.subtasks)
