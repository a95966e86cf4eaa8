"""From shards to a checkpoint: look, align, fit, train, calibrate and validate."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from egotsr_ros.data.shards import ShardSet
from egotsr_ros.models.base import Base
from egotsr_ros.models.card import Architecture, Card, Lesson
from egotsr_ros.models.checkpoint import save_checkpoint
from egotsr_ros.models.judge import VlmJudge
from egotsr_ros.models.language import Language
from egotsr_ros.models.prompt import STYLES
from egotsr_ros.models.vision import Tower
from egotsr_ros.training.alignment import CENTRES, align, contradicting
from egotsr_ros.training.batches import Questions
from egotsr_ros.training.calibration import Examiner
from egotsr_ros.training.demonstrations import Demonstration, encode_episodes
from egotsr_ros.training.fitting import choose_rungs, fit_connector
from egotsr_ros.training.loop import Student, train
from egotsr_ros.training.syllabus import plan_lessons, uneven

LOOKING_SHARE = 0.45
EXAMINING_SHARE = 0.1
QUESTIONS_A_SECOND = 10
TRUSTED_ACCURACY = 90
ENOUGH_STEPS = 150
ENOUGH_EPISODES = 10


def run_course(
    shards: ShardSet,
    base: Base,
    shape: Architecture,
    folder: Path,
    started: float,
    deadline: float,
    seed: int,
) -> dict[str, Any]:
    """Write a checkpoint into `folder` before `deadline`, and return what was done and measured."""
    torch.manual_seed(seed)
    seconds = max(deadline - time.monotonic(), 1.0)
    tasks, records, left_out = plan_lessons(shards.episodes("all"))
    left_out |= {skip.name: skip.reason for skip in shards.skipped}
    tower = Tower(base, shape)
    encoded = encode_episodes(shards, records, tower, time.monotonic() + LOOKING_SHARE * seconds, seed)
    unseen = {record.name for record, _ in records} - {demo.record.name for demo in encoded}
    left_out |= dict.fromkeys(unseen, "there was no time to look at it: give more --minutes")
    for demo in contradicting([demo for demo in encoded if not demo.failed]):
        left_out[demo.record.name] = "it runs the opposite way to the other demonstrations"
    kept = [demo for demo in encoded if demo.record.name not in left_out]
    held = [demo for demo in kept if demo.record.split != "train"]
    taught = [demo for demo in kept if demo.record.split == "train"]
    taught = align([demo for demo in taught if not demo.failed]) + [demo for demo in taught if demo.failed]

    table = base.language.get_input_embeddings().weight
    connector, codes = fit_connector(taught, len(tasks), table)
    held_codes = [connector.codes(demo.features) for demo in held]
    student = Student(Language(base, STYLES[shape.prompt]), connector.to(table.device), shape)
    questions = [Questions(task, index, taught, codes) for index, task in enumerate(tasks)]
    steps = train(student, questions, deadline - EXAMINING_SHARE * seconds, seed)

    judge = VlmJudge(lambda images: connector.looks(tower(images)), student.language)
    examiner = Examiner(judge, connector, max(20, int(QUESTIONS_A_SECOND * EXAMINING_SHARE * seconds)))
    calibrations = examiner.calibrate(tasks, taught + held, codes + held_codes)
    centres = tuple(round(centre, 4) for centre in CENTRES.tolist())
    lessons = tuple(Lesson(task, centres, found) for task, found in zip(tasks, calibrations, strict=True))
    validation = examiner.validate(lessons, held, held_codes)
    summary = {
        "minutes": round((time.monotonic() - started) / 60, 2),
        "seed": seed,
        "frames": sum(len(demo.frames) for demo in taught),
        "steps": steps,
        "episodes": {
            "train": sorted(demo.record.name for demo in taught),
            "validation": sorted(demo.record.name for demo in held),
            "left_out": [{"name": name, "reason": reason} for name, reason in sorted(left_out.items())],
        },
        "validation": validation,
        "warnings": _warnings(validation, sum(steps.values()), taught) + uneven(tasks, records),
    }
    ((camera, _),) = Counter(demo.record.camera for demo in taught).most_common(1)
    rungs = [_rungs(index, taught, codes) for index in range(len(tasks))]
    save_checkpoint(folder, Card(shape, camera, lessons, summary), connector, student.adapters(), rungs)
    return summary


def _rungs(lesson: int, demos: Sequence[Demonstration], codes: Sequence[torch.Tensor]) -> torch.Tensor:
    own = [index for index, demo in enumerate(demos) if demo.lesson == lesson and not demo.failed]
    return choose_rungs(torch.cat([demos[i].completion for i in own]), torch.cat([codes[i] for i in own]))


def _warnings(validation: dict[str, Any], steps: int, taught: Sequence[Demonstration]) -> list[str]:
    accuracy = validation["pairs"]["long"]["accuracy"]
    missed = validation["successes"] - validation["ends_recognised"]
    fewest = min(Counter(demo.lesson for demo in taught if not demo.failed).values())
    warnings = []
    if accuracy is None:
        warnings.append("no episode could be kept back, so nothing says how good this judge is")
    elif accuracy < TRUSTED_ACCURACY:
        warnings.append(f"only {accuracy:.0f}% of long pairs were right: do not rely on this judge")
    if missed:
        warnings.append(
            f"the end of {missed} of {validation['successes']} kept-back successes was not recognised, "
            "so DONE may not come. Let recordings run on for two seconds after the task ends"
        )
    if steps < ENOUGH_STEPS:
        warnings.append(f"there was time for only {steps} training steps: give more --minutes")
    if fewest < ENOUGH_EPISODES:
        warnings.append(f"a task was taught on only {fewest} successes: record {ENOUGH_EPISODES} or more")
    return warnings
