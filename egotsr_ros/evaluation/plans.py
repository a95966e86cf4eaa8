"""Scores generated skeletons against annotated ones."""

from collections.abc import Sequence
from statistics import fmean

from egotsr_ros.core.task import task_key


def score_plans(plans: Sequence[tuple[Sequence[str], Sequence[str]]]) -> dict[str, float]:
    """Take (generated, annotated) pairs. A subtask matches when its words are the same."""
    keyed = [(list(map(task_key, made)), list(map(task_key, true))) for made, true in plans]
    scores = [2 * len(set(made) & set(true)) / (len(set(made)) + len(set(true))) for made, true in keyed]
    exact = fmean(made == true for made, true in keyed)
    return {"count": len(plans), "f1": round(fmean(scores), 3), "exact": round(exact, 3)}
