"""Scores generated skeletons against annotated ones."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

from egotsr_ros.core.task import task_key
from egotsr_ros.reports.steps import same_step


def score_plans(plans: Sequence[tuple[Sequence[str], Sequence[str]]]) -> dict[str, float]:
    """Take (generated, annotated) pairs. `f1` goes by meaning, and `exact` by the words."""
    f1, exact = (fmean(score(*pair) for pair in plans) for score in (subtask_f1, is_exact))
    dropped = sum(not generated for generated, _ in plans)
    return {"count": len(plans), "f1": round(f1, 3), "exact": round(exact, 3), "dropped": dropped}


def plan_summary(scores: Mapping[str, Any]) -> str:
    """Put `score_plans`' figures in words."""
    dropped = f"; {scores['dropped']} dropped as unusable" if scores["dropped"] else ""
    return "subtask F1 {f1:.3f}, and {exact:.0%} of {count} plans exact".format(**scores) + dropped


def subtask_f1(
    generated: Sequence[str], annotated: Sequence[str], same: Callable[[str, str], bool] = same_step
) -> float:
    """Score one plan's different subtasks, whatever their order. Each can match only one of the others."""
    made, true = set(map(task_key, generated)), set(map(task_key, annotated))
    fits = {step: [other for other in true if same(step, other)] for step in made}
    partners: dict[str, str] = {}

    def pair(step: str, tried: set[str]) -> bool:
        """Find the step a partner, if need be by finding another for an earlier step."""
        for other in fits[step]:
            if other not in tried:
                tried.add(other)
                if other not in partners or pair(partners[other], tried):
                    partners[other] = step
                    return True
        return False

    return 2 * sum(pair(step, set()) for step in made) / (len(made) + len(true))


def is_exact(generated: Sequence[str], annotated: Sequence[str]) -> bool:
    """Tell whether a plan has the annotation's subtasks, in its order."""
    return list(map(task_key, generated)) == list(map(task_key, annotated))
