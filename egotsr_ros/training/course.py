"""From shards to a checkpoint: look, align, spot, scout, train, calibrate and validate."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from egotsr_ros.core import Task
from egotsr_ros.data.shards import ShardSet
from egotsr_ros.models.base import Base
from egotsr_ros.models.card import Architecture, Card, Lesson, ScoutShape
from egotsr_ros.models.checkpoint import save_checkpoint
from egotsr_ros.models.connector import CENTRES, SpottingConnector, spotted_code
from egotsr_ros.models.devices import choose_dtype
from egotsr_ros.models.judge import TaughtJudge
from egotsr_ros.models.language import Language
from egotsr_ros.models.prompt import STYLES
from egotsr_ros.models.scout import Scout
from egotsr_ros.models.spotter import Spotter
from egotsr_ros.models.vision import Tower, judge_tower
from egotsr_ros.tracking import Ladder
from egotsr_ros.training import calibration, trust
from egotsr_ros.training.alignment import reconcile
from egotsr_ros.training.batches import Questions
from egotsr_ros.training.demonstrations import Demonstration, Take, encode_takes, sample_patches
from egotsr_ros.training.fitting import RUNGS, familiar, first_tokens
from egotsr_ros.training.loop import Student, train
from egotsr_ros.training.scouting import fit_scout
from egotsr_ros.training.spotting import fit_spotter, new_spotter, spot
from egotsr_ros.training.syllabus import plan_lessons, uneven

LOOKING, SPOTTING, SCOUTING, TRAINING, EXAMINING = 0.3, 0.5, 0.62, 0.9, 0.96
"""The share of the time by which each part has to be over."""
QUESTIONS_A_SECOND = 0.3
"""Of the whole time, for each of the examiner's two lists of questions."""


def run_course(
    cameras: Sequence[ShardSet],
    base: Base,
    shape: Architecture,
    folder: Path,
    started: float,
    deadline: float,
    seed: int,
    scouting: Tower | None = None,
) -> dict[str, Any]:
    """Write a checkpoint into `folder` before `deadline`, and return what was done and measured.

    `cameras` hold the same episodes. The first gives the labels and the split, and is the one examined.
    With the tower `scouting`, of the default `ScoutShape`, a scout is trained too.
    """
    torch.manual_seed(seed)
    seconds = max(deadline - time.monotonic(), 1.0)

    def by(share: float) -> float:
        return deadline - (1 - share) * seconds

    tasks, records, left_out = plan_lessons(cameras[0].episodes("all"))
    left_out |= {skip.name: skip.reason for skip in cameras[0].skipped}
    takes = _with_further([Take(cameras[0], *entry) for entry in records], cameras[1:])
    tower = judge_tower(base, shape, choose_dtype("auto", base.model.device))
    spotter = new_spotter(sample_patches(takes, tower), len(tasks))
    recruit = (scouting, new_spotter(sample_patches(takes, scouting), len(tasks))) if scouting else None
    eyes = (recruit[0], recruit[1].reduce) if recruit else None
    encoded = encode_takes(takes, tower, spotter.reduce, by(LOOKING), seed, scout=eyes)
    unseen = {record.name for record, _ in records} - {
        demo.record.name for demo in encoded if not demo.camera
    }
    left_out |= dict.fromkeys(unseen, "there was no time to look at it: give more --minutes")
    kept, backwards = reconcile(encoded)
    left_out |= dict.fromkeys(backwards, "it runs the opposite way to the other demonstrations")
    taught = [demo for demo in kept if demo.record.split == "train"]
    held = [demo for demo in kept if demo.record.split != "train"]
    led = [demo for demo in taught if not demo.camera]

    spotting_steps = fit_spotter(spotter, taught, len(tasks), by(SPOTTING))
    scout = _train_scout(*recruit, spotter, taught, by(SCOUTING)) if recruit else None
    table = base.language.get_input_embeddings().weight
    connector = SpottingConnector(spotter, *_familiar(taught), first_tokens(table))
    student = Student(Language(base, STYLES[shape.prompt]), connector.to(table.device), shape)
    codes = _codes(spotter, taught)
    steps = train(
        student,
        [Questions(task, index, taught, codes) for index, task in enumerate(tasks)],
        by(TRAINING),
        seed,
    )

    judge = TaughtJudge(tower, connector, student.language, tasks)
    examiner = calibration.Examiner(judge, held, _codes(spotter, held))
    questions = max(20, int(QUESTIONS_A_SECOND * seconds))
    lessons = [
        _lesson(task, index, led, examiner.bar(index, 1 + questions // len(tasks)))
        for index, task in enumerate(tasks)
    ]
    pairs = examiner.pairs(questions)
    ladders = [Ladder(lesson.rungs, connector.rungs(RUNGS), lesson.calibration) for lesson in lessons]
    rehearsals = examiner.rehearse(ladders, by(EXAMINING))
    hits = calibration.hits(rehearsals)
    validation = {"pairs": pairs, **calibration.tally(rehearsals)}
    tuned = any(lesson.calibration.finished_above > 0 for lesson in lessons)
    summary = {
        "minutes": round((time.monotonic() - started) / 60, 2),
        "seed": seed,
        "frames": sum(len(demo.frames) for demo in taught),
        "spotting_steps": spotting_steps,
        "steps": steps,
        "episodes": {
            "train": sorted(demo.record.name for demo in led),
            "validation": sorted(demo.record.name for demo in held),
            "left_out": [{"name": name, "reason": reason} for name, reason in sorted(left_out.items())],
        },
        "validation": validation,
        "warnings": trust.warnings(validation, sum(steps.values()), led, len(held)) + uneven(tasks, records),
        "trust": trust.trust(validation, tuned),
        "advice": trust.advice(validation, tasks, led + held),
    }
    camera, *further = (
        Counter(one.camera for one in shards.episodes("all")).most_common(1)[0][0] for shards in cameras
    )
    calibrated = tuple(replace(one, calibration=replace(one.calibration, hits=hits)) for one in lessons)
    card = Card(shape, camera, calibrated, summary, tuple(further), ScoutShape() if scout else None)
    save_checkpoint(folder, card, judge, [RUNGS.clone() for _ in tasks], scout)
    return summary


def _train_scout(
    tower: Tower, recruit: Spotter, teacher: Spotter, demos: Sequence[Demonstration], deadline: float
) -> Scout:
    seen = [replace(demo, cells=demo.scouted[0], patches=demo.scouted[1]) for demo in demos if demo.scouted]
    fit_scout(recruit, seen, [spot(teacher, demo) for demo in demos], deadline)
    return Scout(tower, recruit, *_familiar(seen))


def _familiar(demos: Sequence[Demonstration]) -> tuple[torch.Tensor, torch.Tensor]:
    """Only successes say what the scene looks like: a failed episode may show a covered lens."""
    return familiar([demo.cells for demo in demos if not demo.failed])


def _with_further(leading: Sequence[Take], further: Sequence[ShardSet]) -> list[Take]:
    """Put the further cameras' takes of each training episode after the first camera's."""
    named = [{record.name: record for record in shards.episodes("all")} for shards in further]
    takes = []
    for take in leading:
        takes.append(take)
        for camera, (shards, records) in enumerate(zip(further, named, strict=True), 1):
            if take.record.split == "train" and take.record.name in records:
                takes.append(
                    Take(shards, replace(records[take.record.name], split="train"), take.lesson, camera)
                )
    return takes


def _codes(spotter: Spotter, demos: Sequence[Demonstration]) -> list[torch.Tensor]:
    return [spotted_code(spot(spotter, demo)) for demo in demos]


def _lesson(task: Task, index: int, demos: Sequence[Demonstration], bar: float) -> Lesson:
    pace = calibration.pace([demo for demo in demos if demo.lesson == index and not demo.failed])
    return Lesson(
        task, tuple(round(centre, 4) for centre in CENTRES.tolist()), replace(pace, finished_above=bar)
    )
