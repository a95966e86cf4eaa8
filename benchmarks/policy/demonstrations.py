"""Simulated demonstrations of which half are poor, and the weight that each method gives their frames."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.sim.arm import Vector
from benchmarks.sim.episode import Episode
from benchmarks.sim.recording import record
from egotsr_ros.core.output import staged
from egotsr_ros.data.sources import Selection
from egotsr_ros.workflows.audit import audit
from egotsr_ros.workflows.label import label

TASK, FPS = "toys", 5
POOR = ("missed", "dropped", "undone", "freeze", "wander", "wrong")
FIRST_SEED = 7000
"""Far from the seeds of the episodes that the demo's judge learnt from."""
BLIND = Selection(task="put the toys in the bin", folder_annotations=False, split=False)
"""Keeps the simulator's own outcomes from `audit` and `label`."""
KAPPA = 0.01
"""LeRobot's default: a frame that gains more progress over its chunk has full weight."""


def episodes(seed: int, count: int) -> list[Episode]:
    """Every second one is poor."""
    mishaps = (POOR[index // 2 % len(POOR)] if index % 2 else "" for index in range(count))
    return [Episode(FIRST_SEED + seed, index, TASK, mishap) for index, mishap in enumerate(mishaps)]


def film(folder: Path, seed: int, count: int) -> None:
    if not (folder / "videos").exists():
        with staged(folder / "videos") as unfinished:
            record(unfinished, episodes(seed, count), FPS)


def kept_by_audit(folder: Path) -> list[bool]:
    """If `audit` asks which ending is right, it is told the true outcome of the one episode that it names."""
    out = folder / "audit"
    if not out.exists():
        audit(folder / "videos", out, selection=BLIND)
    for question in json.loads((out / "metrics.json").read_text())["questions"]:
        (name, *_), out = question["kinds"][0], out / "answered"
        with (folder / "videos" / "annotations.csv").open(newline="", encoding="utf-8") as file:
            outcome = next(row["outcome"] for row in csv.DictReader(file) if row["episode"] == name)
        (answer := out.with_suffix(".csv")).write_text(f"episode,outcome\n{name},{outcome}\n")
        if not out.exists():
            audit(folder / "videos", out, selection=replace(BLIND, annotations=answer))
    findings = json.loads((out / "metrics.json").read_text())["episodes"]
    return [one["verdict"] != "drop" for one in sorted(findings, key=lambda one: one["number"])]


def labelled_progress(folder: Path, judge: Path) -> list[Vector]:
    """Return each episode's progress by frame. It is NaN where the judge read nothing."""
    if not (folder / "label").exists():
        label(folder / "videos", judge, folder / "label", selection=BLIND)
    curves: dict[str, list[float]] = {}
    with (folder / "label" / "labels.csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            curves.setdefault(row["episode"], []).append(float(row["progress"] or "nan"))
    return [np.array(curves[name]) for name in sorted(curves)]


def rabc_weights(curves: list[Vector], chunk: int) -> Vector:
    """Return all frames' weights in reward-aligned behaviour cloning, by the rule of LeRobot 0.7.1."""
    gains = np.concatenate(
        [one[np.minimum(np.arange(len(one)) + chunk, len(one) - 1)] - one for one in curves]
    )
    mean, spread = max(np.nanmean(gains), 0), max(np.nanstd(gains), 1e-6)
    soft = np.clip(0.5 + (gains - mean) / (4 * spread), 0, 1)
    return np.select([gains < 0, gains <= KAPPA], [0.0, soft], 1.0)
