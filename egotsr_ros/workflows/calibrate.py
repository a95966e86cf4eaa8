"""Gives a judge the ladders, subtasks and thresholds for the tasks in some demonstrations."""

import logging
import math
import shutil
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from egotsr_ros.calibration import summary as advice
from egotsr_ros.calibration import thresholds
from egotsr_ros.calibration.alarms import FALSE_ALARMS, choose_rate
from egotsr_ros.calibration.evidence import as_it_is, read_takes
from egotsr_ros.calibration.ladders import LADDER_EPISODES, ladder_profile, with_landmarks
from egotsr_ros.calibration.stages import Hints, describe_stages, take_hints, with_stages
from egotsr_ros.core import EgotsrError, ModelError, Task
from egotsr_ros.core.output import require_free, staged
from egotsr_ros.core.task import list_tasks, task_key
from egotsr_ros.data.shards import ShardConfig, ShardSet
from egotsr_ros.data.signatures import is_among, stack, stored_signature, warn_of_learnt
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.catalog import Sources, open_preferring
from egotsr_ros.data.sources.extra_cameras import open_extra_cameras
from egotsr_ros.judges.base import Profile
from egotsr_ros.judges.card import WHOLE_MODEL, Card, find_card
from egotsr_ros.judges.checkpoint import SIGNATURES, save_checkpoint
from egotsr_ros.judges.head.load import backbone_weights, open_for_landmarks
from egotsr_ros.judges.head.weights import write_weights
from egotsr_ros.judges.load import Loaded, load_judge
from egotsr_ros.judges.patch_reader import See
from egotsr_ros.judges.runtime import Runtime, count_threads
from egotsr_ros.training.archive import copy_archive
from egotsr_ros.training.episodes import (
    CameraEpisode,
    at_most,
    camera_name,
    sharded,
    takes_of,
    with_extra_cameras,
)
from egotsr_ros.training.tasks import check_episodes, plan_tasks

__all__ = ["calibrate"]

MAX_HELD = 20
"""Of each task's successes, and of its failures, the most that are followed. Each frame costs an estimate."""
log = logging.getLogger(__name__)


def calibrate(
    sources: Sources,
    judge: str | Path,
    out: str | Path,
    *,
    selection: Selection | None = None,
    extra_cameras: Sequence[str] = (),
    device: str = "auto",
    precision: str = "auto",
    model: str = "",
    false_alarms: float | None = None,
    subtasks: Sequence[str] = (),
) -> dict[str, Any]:
    """Write a copy of `judge` that is calibrated on `sources` to `out`, and return what was measured."""
    out, runtime = Path(out), Runtime(device, precision, model)
    require_free(out)
    card = find_card(judge)
    rate = choose_rate(false_alarms, card)
    episodes = open_preferring(sources, selection or Selection(), card.camera)
    episodes = [replace(one, task=card.wording(one.task)) for one in episodes]
    check_episodes(episodes, "calibrate", 1)
    if not card.takes_any_task:
        _check_head(card, [episode.task for episode in episodes if episode.seconds], extra_cameras)
    episodes, hints = take_hints(episodes, subtasks)
    cameras = [episodes, *open_extra_cameras(episodes, extra_cameras)]
    with staged(out) as folder:
        loaded = load_judge(judge, runtime)
        if extra_cameras and loaded.card.kind == "lerobot":
            raise EgotsrError("a reward model reads one camera: choose it with --camera")
        with sharded(cameras, ShardConfig(validation=0, test=0), folder) as shards:
            records = shards[0].episodes("all")
            learnt = [
                one.name for one in records if is_among(stored_signature(shards[0], one), loaded.learnt)
            ]
            if false_alarms is not None and len(learnt) == len(records):
                raise EgotsrError(
                    f"--false-alarms needs episodes that {judge} did not learn from: "
                    "add some, or leave it out"
                )
            warn_of_learnt(learnt, judge, "thresholds come from the other episodes alone")
            measured = save_calibrated(loaded, shards, learnt, folder, rate, hints)
        if loaded.folder:
            copy_archive(loaded.folder, folder)
        if loaded.folder and (loaded.folder / WHOLE_MODEL).is_dir():
            shutil.copytree(loaded.folder / WHOLE_MODEL, folder / WHOLE_MODEL)
    return measured


def save_calibrated(
    loaded: Loaded,
    cameras: Sequence[ShardSet],
    learnt: Collection[str],
    folder: Path,
    false_alarms: float = FALSE_ALARMS,
    hints: Hints | None = None,
) -> dict[str, Any]:
    """Write the judge into `folder`, with these shards' tasks added. `learnt` names episodes it knows."""
    tasks, leading, left_out = plan_tasks(takes_of(cameras[0]), cameras[0].skipped, least=1)
    takes, card = with_extra_cameras(leading, cameras[1:]), loaded.card
    loaded, backbone = _with_backbone(loaded, folder)
    profiles, references, held = [], [], []
    for index, task in enumerate(tasks):
        own = [take for take in leading if take.task == index]
        rungs = _references(own, learnt) if card.takes_any_task else []
        fresh = [take for take in own if take.record.name not in learnt and take not in rungs]
        for failed in (False, True):
            held += at_most([take for take in fresh if take.failed == failed], MAX_HELD)
        references += rungs or [take for take in own if take.record.name in learnt]
        views = [take for take in takes if take.task == index]
        profiles.append(_profile(loaded, task, rungs, views, held, backbone))
    if held:
        frames = sum(len(one.record.times) for one in held)
        log.info("following %d frames of %d episodes, to set the thresholds", frames, len(held))
    keys = {task_key(task.instruction) for task in tasks}
    others = [one for one in loaded.profiles if task_key(one.task.instruction) not in keys]
    threads = 1 if card.takes_any_task else count_threads()
    read = partial(read_takes, as_it_is(loaded.judge, [*profiles, *others]), threads=threads)
    readings = read(held)
    fitted, validation = thresholds.calibrate([*profiles, *others], readings, false_alarms)
    measured = advice.summary(fitted[: len(tasks)], readings, references, held, left_out, validation, leading)
    # A bar that earlier failures set must not fall. These endings can raise those of the other tasks.
    profiles = [
        *(
            one if card.takes_any_task else _higher_bar(one, old)
            for one, old in zip(fitted, profiles, strict=False)
        ),
        *map(_higher_bar, others, fitted[len(tasks) :]),
    ]
    profiles[: len(tasks)] = with_stages(profiles[: len(tasks)], readings, leading, read, hints or Hints())
    measured["subtasks"] = describe_stages(profiles[: len(tasks)])
    if bare := [one.task for one in others if one.ladders and not one.landmarks]:
        measured["warnings"].append(
            f"there are no landmarks for {list_tasks(bare)}: calibrate it again to add them"
        )
    if others and card.takes_any_task:
        measured["warnings"].append(
            "DONE was not tested on the other tasks' endings: calibrate similar tasks together"
        )
    elif card.takes_any_task:
        camera, *extra = map(camera_name, cameras)
        card = replace(card, camera=camera, extra_cameras=tuple(extra))
    new = (stored_signature(one.shards, one.record) for one in references if one.record.name not in learnt)
    arrays = loaded.arrays | {SIGNATURES: np.concatenate([loaded.learnt, stack(new)])}
    every = {task_key(profile.task.instruction): profile for profile in (*loaded.profiles, *profiles)}
    save_checkpoint(folder, replace(card, calibration=measured), arrays, loaded.judge, list(every.values()))
    return measured


def _with_backbone(loaded: Loaded, folder: Path) -> tuple[Loaded, See | None]:
    """Put the backbone that the judge needs into the new checkpoint, and open one for landmarks alone."""
    card = loaded.card
    if not card.needs_backbone:
        return loaded, None
    try:
        weights = backbone_weights(card, loaded.arrays, loaded.folder)
    except ModelError as error:  # A server in a lab without internet can be calibrated all the same.
        log.warning("Warning: landmarks are left out, since %s", error)
        return loaded, None
    arrays = loaded.arrays | (write_weights(folder, weights) if weights else {})
    return replace(loaded, arrays=arrays), None if card.has_patches else open_for_landmarks(weights)


def _higher_bar(profile: Profile, other: Profile) -> Profile:
    bar = max(profile.config.finished_above, other.config.finished_above)
    return replace(profile, config=replace(profile.config, finished_above=bar))


def _check_head(card: Card, instructions: Sequence[str], extra_cameras: Sequence[str]) -> None:
    if unknown := next((text for text in instructions if not card.find(text)), None):
        raise EgotsrError(
            f"a head judge knows only {list_tasks(card.tasks)}: for {unknown!r}, use `egotsr teach`"
        )
    if extra_cameras:
        raise EgotsrError("a head judge knows only the cameras that it was taught: use `egotsr teach`")


def _references(takes: Sequence[CameraEpisode], learnt: Collection[str]) -> list[CameraEpisode]:
    """Choose the successes for a ladder: those that cannot set thresholds anyway, or else a third of all."""
    successes = [take for take in takes if not take.failed]
    known = [take for take in successes if take.record.name in learnt]
    return at_most(known or at_most(successes, math.ceil(len(successes) / 3)), LADDER_EPISODES)


def _profile(
    loaded: Loaded,
    task: Task,
    rungs: Sequence[CameraEpisode],
    takes: Sequence[CameraEpisode],
    held: Sequence[CameraEpisode],
    backbone: See | None,
) -> Profile:
    """A head keeps what it was taught. Any other judge gets ladders, scenes and landmarks from the `takes`.

    Those that are `held` to set the thresholds give no landmarks, since they would never lack their own.
    """
    taught = loaded.profile(task.instruction)
    if taught and not loaded.card.takes_any_task:
        return taught
    names = {take.record.name for take in rungs}
    successes = [take for take in takes if not take.failed]
    made = ladder_profile(
        loaded.judge, task, [one for one in successes if one.record.name in names], successes
    )
    if backbone or loaded.card.has_patches:
        tested = {take.name for take in held}
        untested = [one for one in successes if one.name not in tested]
        made = with_landmarks(made, loaded.judge, untested, backbone)
    if taught is None:
        return made
    return replace(made, aliases=taught.aliases, stages=None if task.subtasks else taught.stages)
