"""Policies' rollouts in; who succeeded how often, and whether that is more than chance, out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, astuple, fields, replace
from itertools import permutations
from pathlib import Path
from typing import Any

from egotsr_ros.core import Outcome, SourceError
from egotsr_ros.core.output import is_formula, require_free, staged, write_csv, write_json
from egotsr_ros.core.task import task_key
from egotsr_ros.data.sources.catalog import Sources, as_paths
from egotsr_ros.evaluation.chart import deciding_frames
from egotsr_ros.evaluation.policies import Rollout, compare, sum_up
from egotsr_ros.evaluation.rollouts import rule
from egotsr_ros.evaluation.score_report import score_page
from egotsr_ros.workflows.following import Followed, Following, Options

__all__ = ["score"]

FORMAT_VERSION = 1


def score(sources: Sources, judge: str | Path, out: str | Path, **options: Any) -> dict[str, Any]:
    """Score each source as one policy, write the report to `out`, and return its metrics.

    The `options` are those of `replay`. An outcome in the selection's annotations overrules the judge's.
    """
    require_free(Path(out))
    roots = as_paths(sources)
    names = _policy_names(roots)
    following = Following(roots, judge, Options(**options))
    owners = {
        one.episode.name: next(name for root, name in names.items() if one.path.is_relative_to(root))
        for one in following.listed
    }
    rollouts, pictures = [], {}
    for followed in following.start(holding=True):
        name = followed.run.episode.name
        rollout, pictures[name] = _rollout(owners[name], followed)
        rollouts.append(rollout)
    policies = [sum_up(name, [one for one in rollouts if one.policy == name]) for name in names.values()]
    metrics = {
        "version": FORMAT_VERSION,
        "judge": str(judge),
        "policies": policies,
        "comparisons": compare(policies),
        "rollouts": list(map(asdict, rollouts)),
        "skipped": [{"name": name, "reason": reason} for name, reason in following.skipped.items()],
        "warnings": _warnings(rollouts, len(following.learnt)),
    }
    with staged(Path(out)) as folder:
        write_csv(folder / "scores.csv", [one.name for one in fields(Rollout)], map(astuple, rollouts))
        write_json(folder / "metrics.json", metrics)
        _write_review(folder / "review.csv", rollouts)
        (folder / "report.html").write_text(score_page(metrics, rollouts, pictures), encoding="utf-8")
    return metrics


def _policy_names(roots: Sequence[Path]) -> dict[Path, str]:
    """Name each policy by as much of its path's end as tells them all apart."""
    if not roots:
        raise SourceError("give at least one source")
    for inner, outer in permutations(roots, 2):
        if inner.resolve().is_relative_to(outer.resolve()):
            raise SourceError(f"{inner} and {outer} share rollouts: each source has to be one policy's")
    depth = 1
    while len({root.parts[-depth:] for root in roots}) < len(roots):
        depth += 1
    return {root: str(Path(*root.parts[-depth:])) for root in roots}


def _rollout(policy: str, followed: Followed) -> tuple[Rollout, str]:
    """Return its row, and its deciding frames as HTML."""
    run = replace(followed.run, estimates=followed.revised())
    episode, ruling = run.episode, rule(run.estimates, followed.views, followed.tracker.config)
    judged = ruling.outcome.value if ruling.outcome else "unsure"
    outcome = episode.outcome if episode.outcome_known else ruling.outcome
    finished = ruling.finished if outcome is Outcome.SUCCESS else None
    failed = ruling.stopped if outcome is Outcome.FAILURE else None
    finished_at, failed_at = (
        round(min(one.time, episode.seconds), 2) if one else None for one in (finished, failed)
    )
    rollout = Rollout(
        policy,
        episode.name,
        run.task.instruction,
        outcome.value if outcome else "unsure",
        "annotation" if episode.outcome_known else "judge",
        judged,
        None if ruling.furthest is None else round(ruling.furthest, 4),
        finished_at,
        failed_at,
        failed.subtask if failed else "",
        round(episode.seconds, 2),
        ruling.reason,
    )
    moment = ruling.finished or ruling.stopped
    return rollout, deciding_frames(run, moment.time if moment else episode.seconds / 2)


def _write_review(path: Path, rollouts: Sequence[Rollout]) -> None:
    """Earlier answers stay in it, so that the newest file is the only one to keep."""
    rows = []
    for one in rollouts:
        if one.outcome == "unsure" or one.decided_by == "annotation":
            name = f"./{one.episode}" if is_formula(one.episode) else one.episode
            rows.append((name, one.task, "" if one.outcome == "unsure" else one.outcome))
    if rows:
        write_csv(path, ("episode", "task", "outcome"), rows)


def _warnings(rollouts: Sequence[Rollout], learnt: int) -> list[str]:
    tasks: dict[str, Counter[str]] = {}
    for one in rollouts:
        tasks.setdefault(one.policy, Counter())[task_key(one.task)] += 1
    warnings = []
    if len({frozenset(counts) for counts in tasks.values()}) > 1:
        warnings.append("The policies were not given the same tasks, so their rates may differ by the task.")
    annotated = [one for one in rollouts if one.decided_by == "annotation"]
    if decided := [one.judged == one.outcome for one in annotated if one.judged != "unsure"]:
        warnings.append(
            f"Annotations decided {len(annotated)} rollouts. "
            f"The judge agrees on {sum(decided)} of the {len(decided)} that it was sure of."
        )
    if learnt:
        warnings.append(f"The judge learnt from {learnt} of these rollouts, so it is too kind to them.")
    return warnings
