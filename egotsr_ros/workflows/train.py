"""Shards in, a judge and planner out, by the paper's curriculum."""

import fcntl
import gc
import hashlib
import json
import logging
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from egotsr_ros.calibration.shard_stages import as_hints
from egotsr_ros.core import EgotsrError, Outcome, OutputError, SourceError, Task
from egotsr_ros.core.output import require_free, scratch, staged
from egotsr_ros.core.task import task_key
from egotsr_ros.data.shards import ShardSet
from egotsr_ros.data.signatures import stack, stored_signature
from egotsr_ros.judges.card import CARD_FILE, WHOLE_MODEL, Card, full_name
from egotsr_ros.judges.checkpoint import SIGNATURES, save_checkpoint
from egotsr_ros.judges.load import load_judge
from egotsr_ros.judges.runtime import Runtime
from egotsr_ros.training.tasks import MAX_TASKS
from egotsr_ros.training.vlm.model_card import model_card
from egotsr_ros.training.vlm.recipe import Recipe, read_recipe
from egotsr_ros.workflows.calibrate import save_calibrated

if TYPE_CHECKING:
    from egotsr_ros.training.vlm.frames import Frames

__all__ = ["train"]

SMALLER_RUN = "lower the recipe's batch, cot_batch or side, or set recompute: true"
log = logging.getLogger(__name__)


def train(
    shards: str | Path,
    out: str | Path,
    *,
    config: str | Path = "small",
    minutes: float | None = None,
    resume: bool = False,
    device: str = "auto",
) -> dict[str, Any] | None:
    """Write a checkpoint to `out`, and return its card's `training`. Of several processes, the first does."""
    if minutes is not None and not 0 < minutes < math.inf:
        raise EgotsrError(f"--minutes must be a positive number, not {minutes:g}")
    return follow(read_recipe(config), ShardSet.open(shards), Path(out), minutes, resume, device)


def run_folder(out: Path) -> Path:
    """Return where the logs and the unfinished state of a checkpoint are."""
    return out.resolve().with_name(f"{out.resolve().name}.run")


def follow(
    recipe: Recipe,
    shards: ShardSet,
    out: Path,
    minutes: float | None = None,
    resume: bool = False,
    device: str = "auto",
    frames: "Frames | None" = None,
    calibrates: bool = True,
) -> dict[str, Any] | None:
    """Do what `train` does. Runs of one design on the same shards may share their `frames`."""
    require_free(out)
    rank, size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    recipe, run = _fitted(recipe, shards, size, quiet=bool(rank)), run_folder(out)
    data = hashlib.sha256(json.dumps(shards.manifest).encode()).hexdigest()
    terms = {**asdict(recipe), "shards": data, "minutes": minutes, "number of processes": size}
    _check_run(run, json.loads(json.dumps(terms)), resume)
    # torch takes seconds to import, so bad input is refused before it.
    from egotsr_ros.judges.devices import memory_advice
    from egotsr_ros.judges.hub import cached_revision
    from egotsr_ros.training.vlm.curriculum import Curriculum
    from egotsr_ros.training.vlm.distributed import ProcessGroup
    from egotsr_ros.training.vlm.frames import Frames
    from egotsr_ros.training.vlm.model import TrainingModel

    processes = ProcessGroup(device)
    with memory_advice(SMALLER_RUN):
        model = TrainingModel(recipe, frames or Frames(shards), processes.device)
        with _claimed(run, rank, terms):
            at = Curriculum(model, recipe, processes, run, 60 * (minutes or math.inf)).complete()
    whole = None if recipe.lora_rank else processes.whole_state(model.vlm.model)
    processes.part()
    if rank:
        return None
    learnt = shards.episodes("train")
    training = {
        "recipe": asdict(recipe),
        "labels": shards.manifest.get("labels", {}),
        "episodes": len(learnt),
        "processes": size,
        "minutes": round(at.seconds / 60, 2),
        "samples": at.samples,
        "tokens": at.tokens,
        "stages": [
            {"name": name, "until": end} for (name, _), end in zip(recipe.stages, at.ends, strict=True)
        ],
        "checks": at.checks,
    }
    card = Card("vlm", recipe.base, recipe.design, cached_revision(recipe.base), training=training)
    with staged(out) as folder:
        signatures = stack(stored_signature(shards, record) for record in learnt)
        save_checkpoint(folder, card, model.vlm.arrays() | {SIGNATURES: signatures})
        if whole is not None:
            model.vlm.model.save_pretrained(folder / WHOLE_MODEL, state_dict=whole)
            model.vlm.base.tokenizer.save_pretrained(folder / WHOLE_MODEL)
        (folder / "README.md").write_text(model_card(training), encoding="utf-8")
    for state in run.glob("state*"):
        shutil.rmtree(state)
    del model, whole  # Calibration loads the judge as users will, and two copies may not fit.
    gc.collect()
    if calibrates and (obstacle := _calibration_obstacle(recipe, shards) or _calibrate(out, shards, device)):
        log.warning("the judge is not calibrated, since %s", obstacle)
    return training


def _calibrate(out: Path, shards: ShardSet, device: str) -> str:
    """Add tasks to a finished checkpoint, or return why not. It stays whole whatever happens."""
    learnt = {record.name for record in shards.episodes("train")}
    try:
        with scratch(out.resolve().parent) as folder:
            save_calibrated(
                load_judge(out, Runtime(device)), [shards], learnt, folder, hints=as_hints(shards)
            )
            # The card goes last, since the new weights serve the old one too.
            for path in sorted(folder.iterdir(), key=lambda path: path.name == CARD_FILE):
                path.replace(out / path.name)
    except EgotsrError as error:
        return f"{error}. `egotsr calibrate` can try again"
    return ""


def _calibration_obstacle(recipe: Recipe, shards: ShardSet) -> str:
    tasks = len({task_key(record.task) for record in shards.episodes("train")})
    if not {"tag", "longtag"} & set(recipe.kinds) or recipe.design.reasons:
        return "its last stage of pairs was neither tag nor longtag"
    if tasks > MAX_TASKS:
        return (
            f"the shards hold {tasks} tasks: run `egotsr calibrate` on the {MAX_TASKS} or fewer that you need"
        )
    return ""


def _fitted(recipe: Recipe, shards: ShardSet, processes: int, quiet: bool) -> Recipe:
    """Drop what the shards cannot teach, and refuse shards that teach nothing."""
    good = [record for record in shards.episodes("train") if record.outcome is Outcome.SUCCESS]
    if len(good) < processes:
        raise SourceError(
            f"{shards.path} has {len(good)} successful training episodes, and needs {processes}: "
            "shard more successes, or start fewer processes"
        )
    for record in (record for record in shards.episodes("all") if record.outcome is Outcome.SUCCESS):
        if not record.task.strip():
            raise SourceError(f"{record.name} names no task: shard it again with --task")
        Task(record.task, record.subtasks)
    lacking = {}
    if "reasoning" not in shards.manifest.get("labels", {}):
        lacking["cot"] = "the shards hold no reasoning text, which `egotsr shard --reasoning` adds"
    if not any(record.subtasks for record in good):
        lacking["plan"] = "the shards hold no subtasks, which --annotations adds"
        recipe = replace(recipe, planning=0.0)
    for kind, reason in lacking.items():
        if set(recipe.kinds) == {kind}:
            raise SourceError(f"the stage {kind} cannot run: {reason}")
        if kind in recipe.kinds and not quiet:
            log.warning("the stage %s is left out: %s", kind, reason)
        recipe = recipe.without(kind)
    return replace(recipe, base=full_name(recipe.base))


def _check_run(run: Path, terms: dict[str, Any], resume: bool) -> None:
    if not any(run.glob("state-*")):
        return
    if not resume:
        raise OutputError(f"{run} holds an unfinished run: add --resume, or remove it to start again")
    try:
        before = dict(json.loads((run / "run.json").read_bytes()))
    except (ValueError, TypeError) as error:
        raise OutputError(f"{run / 'run.json'} is damaged: remove {run} to start again") from error
    if changed := [name for name, value in before.items() if terms.get(name) != value]:
        raise OutputError(
            f"--resume needs the same run, and this differs in: {', '.join(changed)}. "
            f"Set those as they were, or remove {run} to start again"
        )


@contextmanager
def _claimed(run: Path, rank: int, terms: dict[str, Any]) -> Iterator[None]:
    run.mkdir(parents=True, exist_ok=True)
    with (run / "lock").open("a") as lock:
        if not rank:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise OutputError(
                    f"another `egotsr train` is using {run}: wait for it, or choose another --out"
                ) from None
            if not any(run.glob("state-*")):
                (run / "run.json").write_text(json.dumps(terms, indent=1))
        yield
