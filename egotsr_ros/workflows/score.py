"""Policies' rollouts in; who succeeded how often, and whether that is more than chance, out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, astuple, fields
from itertools import permutations
from pathlib import Path
from typing import Any

from egotsr_ros.core import Outcome, SourceError, Task
from egotsr_ros.core.output import require_free, write_csv, write_json, write_page
from egotsr_ros.core.plural import counted
from egotsr_ros.core.spool import spool
from egotsr_ros.core.task import task_key
from egotsr_ros.data.annotations.cells import as_cell
from egotsr_ros.data.jobs.workspace import workspace
from egotsr_ros.data.sources.catalog import Listed, Sources, as_paths
from egotsr_ros.data.sources.files import stem
from egotsr_ros.reports.commands import sources_of
from egotsr_ros.reports.cut_rows import recording_of, span_of, start_of, stated
from egotsr_ros.reports.policies import Rollout, compare, sum_up
from egotsr_ros.reports.rollouts import Ruling
from egotsr_ros.reports.score_report import score_page
from egotsr_ros.workflows.following import Following, Options

__all__ = ["score"]

FORMAT_VERSION = 1
UNEVEN = 0.15
"""Two policies' shares of one task may differ by this much without a warning."""
UNTESTED = (
    "A judge that follows a reference, or was never tested on the task, can miss a good ending, so it calls "
    "no rollout a failure. One from `egotsr teach` or `egotsr calibrate` on this task's demonstrations does."
)
CUT = (
    "Long recordings were cut into attempts. One that never got a quarter of the way is not found, and so "
    "not counted: check the cuts with `egotsr review`."
)
REVIEW = ("episode", "task", "outcome", "start", "end", "judged")


def score(
    sources: Sources, judge: str | Path, out: str | Path, *, ray: str | None = None, **options: Any
) -> dict[str, Any]:
    """Score each source as one policy, write the report to `out`, and return its metrics.

    The `options` are those of `replay`. An outcome in the selection's annotations overrules the judge's.
    After an interruption the same call resumes. `ray` is the address of a cluster to judge on.
    """
    require_free(Path(out))
    roots = as_paths(sources)
    names = _policy_names(roots)
    following = Following(roots, judge, Options(**options), apart=True)
    if empty := [root for root in roots if not sources_of([root], following.listed)]:
        raise SourceError(f"no rollout of {empty[0]} is selected: widen --episodes, or leave that source out")
    rollouts, tested, warnings = [], True, []
    review = [(one, one.episode.task, one.episode.judged) for one in following.left_out]

    def add(one: Listed, task: Task, ruling: Ruling) -> None:
        home = next(filter(one.path.is_relative_to, roots))
        rollouts.append(_rollout(names[home], one, task, ruling))
        if one.stretch or one.episode.outcome_known or not ruling.outcome:
            review.append((one, task.instruction, ruling.judged))

    with workspace(Path(out)) as work, spool(work.scratch) as keep:
        pictures = {}
        for one, task, attempt in following.judge_all(work, ray, pictures=True):
            add(one, task, attempt.ruling)
            pictures[one.episode.name], tested = keep(attempt.pictures.encode()), tested and attempt.tested
        for one, task in zip(following.listed, following.tasks, strict=True):
            name = one.episode.name
            if (problem := following.skipped.get(name)) and name in following.cut:
                warnings.append(f"The rest of {name} cannot be read, and is not counted: {problem}")
            elif problem:  # A crash is no reason to drop a rollout.
                add(one, task, Ruling(None, f"it cannot be read: {problem}"))
        policies = [
            sum_up(name, [one for one in rollouts if one.policy == name], tested) for name in names.values()
        ]
        warnings += _warnings(rollouts, len(following.learnt))
        if not tested and any(one.outcome == "unsure" for one in rollouts):
            warnings.insert(0, UNTESTED)
        metrics = {
            "version": FORMAT_VERSION,
            "judge": str(judge),
            "policies": policies,
            "comparisons": compare(policies),
            "rollouts": list(map(asdict, rollouts)),
            "warnings": warnings + [CUT] * bool(following.cut),
        }
        write_csv(work.folder / "scores.csv", [one.name for one in fields(Rollout)], map(astuple, rollouts))
        write_json(work.folder / "metrics.json", metrics)
        if review:
            columns = len(REVIEW) if any(one.stretch for one, *_ in review) else 3
            rows = (_review_row(*each, roots)[:columns] for each in review)
            write_csv(work.folder / "review.csv", REVIEW[:columns], rows)
        write_page(
            work.folder, score_page(metrics, rollouts, lambda name: pictures.get(name, bytes)().decode())
        )
    return metrics


def _policy_names(roots: Sequence[Path]) -> dict[Path, str]:
    """Name each policy by as much of its path's end as tells them all apart."""
    if not roots:
        raise SourceError("give at least one source")
    for inner, outer in permutations(roots, 2):
        if inner.resolve().is_relative_to(outer.resolve()):
            raise SourceError(f"{inner} and {outer} share rollouts: give one source for each policy")
    depth = 1
    while len({root.parts[-depth:] for root in roots}) < len(roots):
        depth += 1
    return {root: str(Path(*root.parts[-depth:])) for root in roots}


def _rollout(policy: str, listed: Listed, task: Task, ruling: Ruling) -> Rollout:
    episode = listed.episode
    outcome = episode.outcome if episode.outcome_known else ruling.outcome
    finished = ruling.finished if outcome is Outcome.SUCCESS else None
    failed = ruling.stopped if outcome is Outcome.FAILURE else None
    finished_at, failed_at = (
        round(min(one.time, episode.seconds), 2) if one else None for one in (finished, failed)
    )
    return Rollout(
        policy,
        episode.name,
        task.instruction,
        outcome.value if outcome else "unsure",
        "annotation" if episode.outcome_known else "judge",
        ruling.judged,
        None if ruling.furthest is None else round(ruling.furthest, 4),
        finished_at,
        failed_at,
        failed.subtask if failed else "",
        round(episode.seconds, 2),
        ruling.reason,
        start_of(listed),
    )


def _review_row(one: Listed, task: str, judged: str, roots: Sequence[Path]) -> tuple[object, ...]:
    """A cut goes by its times, and each name holds its source's, so that no answer fits another rollout."""
    name, home = recording_of(one), stem(next(filter(one.path.is_relative_to, roots)))
    name = name if home in name.split("/") else f"{home}/{name}"
    return as_cell(name), task, stated(one), *span_of(one), judged


def _warnings(rollouts: Sequence[Rollout], learnt: int) -> list[str]:
    tasks: dict[str, Counter[str]] = {}
    for one in rollouts:
        tasks.setdefault(one.policy, Counter())[task_key(one.task)] += 1
    warnings = []
    gaps = (
        abs(a[key] / a.total() - b[key] / b.total()) for a, b in permutations(tasks.values(), 2) for key in a
    )
    if max(gaps, default=0) > UNEVEN:
        warnings.append(
            "The policies were not given the same tasks equally often, so their rates may differ by that."
        )
    annotated = [one for one in rollouts if one.decided_by == "annotation"]
    if decided := [one.judged == one.outcome for one in annotated if one.judged != "unsure"]:
        warnings.append(
            f"Annotations decided {counted(len(annotated), 'rollout')}. "
            f"The judge agrees on {sum(decided)} of the {len(decided)} that it was sure of."
        )
    if learnt:
        warnings.append(f"The judge learnt from {learnt} of these rollouts, so it is too kind to them.")
    return warnings
