"""From takes to a head judge: encode, align, and fit the head."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from egotsr_ros.core import Task
from egotsr_ros.models.backbone import Backbone
from egotsr_ros.models.head import Head, HeadJudge
from egotsr_ros.models.judge import Profile
from egotsr_ros.tracking.scenes import fit_scenes
from egotsr_ros.training.calibrate import usual_pace
from egotsr_ros.training.head.alignment import reconcile
from egotsr_ros.training.head.dataset import FRAMES_PER_TASK, encode_takes, fit_basis
from egotsr_ros.training.head.fit import fit_head, steps_for
from egotsr_ros.training.head.ridge import WHOLE_VIEW
from egotsr_ros.training.takes import Take

ENCODING = 0.5
"""The share of the time by which the backbone has to be through."""


@dataclass(frozen=True)
class Taught:
    """A head that has not been calibrated yet."""

    head: Head
    judge: HeadJudge
    profiles: list[Profile]
    takes: list[Take]
    """The first camera's, kept back or not, of the episodes that were not left out."""
    left_out: dict[str, str]
    frames: int
    steps: int


def teach_head(
    backbone: Backbone,
    tasks: Sequence[Task],
    takes: Sequence[Take],
    seed: int = 0,
    deadline: float = math.inf,
    frames: int = FRAMES_PER_TASK,
    steps: int = 0,
) -> Taught:
    """Train on the takes of the split `train`, for `steps` or as many as the tasks need, or to `deadline`."""
    started = time.monotonic()
    takes = [take for take in takes if take.record.split == "train" or not take.camera]
    basis = fit_basis(takes, backbone)
    encoded = encode_takes(takes, backbone, basis, started + ENCODING * (deadline - started), seed, frames)
    unseen = {take.record.name for take in takes} - {d.take.record.name for d in encoded if not d.take.camera}
    left_out = dict.fromkeys(unseen, "there was no time to look at it: give more --minutes")
    kept, backwards = reconcile(encoded)
    left_out |= dict.fromkeys(backwards, "it runs the opposite way to the other demonstrations")
    demos = [demo for demo in kept if demo.take.record.split == "train"]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        head = Head(basis, len(tasks))
        steps = fit_head(head, demos, len(tasks), deadline, steps or steps_for(len(tasks)))
    # Only successes say what the scene looks like: a failed episode may show a covered lens.
    successes = [demo for demo in demos if not demo.take.failed]
    profiles = []
    for index, task in enumerate(tasks):
        own = [demo for demo in successes if demo.take.task == index]
        scenes = fit_scenes([demo.cells[:, WHOLE_VIEW].flatten(1).numpy() for demo in own])
        config = usual_pace([demo.take for demo in own if not demo.take.camera])
        profiles.append(Profile(task, replace(config, finished_above=0.0), (scenes,)))
    used = [demo.take for demo in kept if not demo.take.camera]
    judge = HeadJudge(backbone, head.read, tasks)
    return Taught(head, judge, profiles, used, left_out, sum(len(demo.frames) for demo in demos), steps)
