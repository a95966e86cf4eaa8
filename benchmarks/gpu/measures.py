"""The four measurements. Each returns a row of figures."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from egotsr_ros.core import Image
from egotsr_ros.data.images import decode_image
from egotsr_ros.data.shards import ShardSet
from egotsr_ros.judges.ladder import Ladder, LadderEvidence
from egotsr_ros.judges.load import load_judge
from egotsr_ros.judges.runtime import Runtime
from egotsr_ros.judges.stock import Stock
from egotsr_ros.judges.stopwatch import Stopwatch
from egotsr_ros.training.episodes import spread
from egotsr_ros.training.vlm import frames
from egotsr_ros.training.vlm.recipe import PRESETS
from egotsr_ros.workflows.train import follow

from .stand_ins import TASK

RUNGS = np.linspace(0, 1, 11)


def agreement(judge: Path, device: str, images: Sequence[Image]) -> dict[str, Any]:
    """Return how far the device's log-odds are from the CPU's with 32 bits, at most, beside their spread.

    The questions are a ladder's. Each live frame is a call of its own, as it is live.
    """

    def odds(runtime: Runtime) -> np.ndarray:
        loaded, found = load_judge(judge, runtime), []
        model, task = loaded.judge, (*loaded.card.tasks, TASK)[0]
        (rung,) = model.encode([images[len(images) // 2]])
        for image in images:
            (live,) = model.encode([image])
            answers = model.ask(task, [(live, rung)], [live])
            found.append([answers.verdicts[0].forward, answers.verdicts[0].inverse, *answers.finished])
        return np.array(found)

    exact = odds(Runtime("cpu", "fp32"))
    gaps = {name: np.abs(odds(Runtime(device, name)) - exact).max() for name in ("fp32", "auto")}
    return {"spread": exact.std(0).mean(), **{f"gap, {name}": gap for name, gap in gaps.items()}}


def live_rate(model: Path, device: str, jpegs: Sequence[bytes], seconds: float) -> dict[str, Any]:
    """Decode and judge frame after frame, as a calibrated judge does while it follows a task.

    That is five rungs every 0.3 s and two between, each in both orders, and "finished?". Random answers
    would have the tracker search all rungs all the time, so its place on the ladder is held still.
    """
    loaded = load_judge(model, Runtime(device, "bf16"))
    judge: Any = loaded.judge
    images = [decode_image(jpeg) for jpeg in spread(jpegs, len(RUNGS))]
    ladder, stream = Ladder(tuple(RUNGS), tuple(judge.encode(images))), itertools.cycle(jpegs)

    def run(seconds: float, period: float) -> tuple[float, Stopwatch]:
        watch = Stopwatch(loaded)
        source, read_at = LadderEvidence(watch.loaded.judge, TASK, [ladder]), -np.inf
        started = time.perf_counter()
        while (now := time.perf_counter() - started) < seconds or not watch.frames:
            due = now - read_at >= period
            (source.read if due else source.skim)(source.encode([decode_image(next(stream))]), 0.5)
            read_at = now if due else read_at
        return watch.frames / now, watch

    run(seconds / 2, LadderEvidence.period)
    rate, watch = run(seconds, LadderEvidence.period)
    figures = {
        "estimates a second": rate,
        "with five rungs each": run(seconds / 2, 0)[0],
        "vision passes a second": 1 / _lap(lambda: judge.encode(images[:1]), seconds / 4),
        "peak GB": _peak_gb(),
    }
    stock = Stock(judge, "bf16")
    pair, single = (_lap(lambda n=n: stock.answer(TASK, images[:n]), seconds / 2) for n in (2, 1))
    usual = watch.frames / (2 * watch.pairs * pair + watch.singles * single)
    return figures | {"stock generate": usual, "times stock": rate / usual}


def training(model: Path, device: str, shards: ShardSet, seconds: float, **changes: Any) -> dict[str, Any]:
    """Run the preset `gpu`. No picture's tokens are kept, as few would be on a large dataset."""
    recipe = replace(PRESETS["gpu"], base=str(model), checks=0, **changes)
    with patch.object(frames, "CACHE_BYTES", 0):
        done = follow(
            recipe, shards, model.with_name("trained"), seconds / 60, device=device, calibrates=False
        )
    spent = max(60 * done["minutes"], seconds)
    return {
        "steps a second": done["stages"][-1]["until"] / spent,
        "samples a second": done["samples"] / spent,
        "tokens a second": done["tokens"] / spent,
        "peak GB": _peak_gb(),
    }


def head_rate(head: Path, device: str, images: Sequence[Image], seconds: float) -> dict[str, Any]:
    """Return the decoded frames that a head reads in a second."""
    judge = load_judge(head, Runtime(device)).judge
    rates = {
        f"in batches of {size}": size
        / _lap(lambda size=size: judge.encode(spread(images, size)), seconds / 2)
        for size in (1, 32)
    }
    return {"engine": judge.engine, **rates}


def _lap(work: Callable[[], object], seconds: float) -> float:
    """Return the median time. Each kind of work ends by copying its result from the GPU, and so waits."""
    work()
    laps: list[float] = []
    while sum(laps) < seconds:
        started = time.perf_counter()
        work()
        laps.append(time.perf_counter() - started)
    return statistics.median(laps)


def _peak_gb() -> float | None:
    return torch.cuda.max_memory_reserved() / 1e9 if torch.cuda.is_initialized() else None
