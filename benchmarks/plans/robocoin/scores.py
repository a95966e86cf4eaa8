"""F1 for each task, and its mean with a bootstrap interval over the tasks."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

import numpy as np

from benchmarks.plans.robocoin.tasks import Recording
from egotsr_ros.reports.plans import subtask_f1
from egotsr_ros.reports.steps import gist, without_hand

Plans = Mapping[str, Sequence[str]]
"""By the recording's name."""
COSINE = 0.5
"""It agreed best with model-labelled verdicts on 312 pairs of steps from the validation tasks: F1 0.84."""
RESAMPLES = 10_000


def same_by_embedding(cosine: Callable[[str, str], float], first: str, second: str) -> bool:
    """The actions must agree too, since an embedding puts grasping a cup close to placing it."""
    return gist(first).action == gist(second).action and cosine(*map(without_hand, (first, second))) > COSINE


def task_scores(
    tasks: Sequence[Sequence[Recording]], plans: Plans, same: Callable[[str, str], bool]
) -> list[float]:
    """Return, in points, the mean F1 of each task's recordings. Tasks that were not asked are left out."""
    scores = (
        [subtask_f1(plans[one.name], one.subtasks, same) for one in task if one.name in plans]
        for task in tasks
    )
    return [100 * fmean(own) for own in scores if own]


def summary(scores: Sequence[float]) -> str:
    """Return the mean, its 95% interval, and the number of tasks."""
    if not len(scores):
        return ""
    means = np.random.default_rng(0).choice(scores, (RESAMPLES, len(scores))).mean(1)
    low, high = np.percentile(means, (2.5, 97.5))
    return f"{fmean(scores):.1f} ({low:.1f} to {high:.1f}) of {len(scores)}"
