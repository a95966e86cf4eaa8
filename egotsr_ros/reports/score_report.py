"""The page that `score` writes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from egotsr_ros.reports.page import folded, page_lines, table, tag
from egotsr_ros.reports.policies import Rollout, in_words, rate_in_words

HEADER = ("Policy", "Rollouts", "Success rate", "95% interval", "Unsure", "Mean furthest", "Median time")
SHOWN_COMPARISONS = 45


def score_page(
    metrics: dict[str, Any], rollouts: Sequence[Rollout], pictures: Callable[[str], str]
) -> Iterator[str]:
    """Yield its pieces. `pictures` gives a rollout's deciding frames and curve as HTML, by its name."""

    def listed(chosen: Sequence[Rollout]) -> Iterator[str]:
        return (folded(one.outcome, one.episode, _line(one), pictures(one.episode)) for one in chosen)

    def parts() -> Iterator[str]:
        yield table(HEADER, map(_row, metrics["policies"]))
        yield from (tag("p", rate_in_words(one)) for one in metrics["policies"] if not one["interval"])
        yield from (tag("p", in_words(one)) for one in metrics["comparisons"][:SHOWN_COMPARISONS])
        yield from (tag("p", line) for line in metrics["warnings"])
        yield tag("p", f"Click a rollout to see its deciding frames. Judge: {metrics['judge']}")
        if unsure := [one for one in rollouts if one.outcome == "unsure"]:
            yield from (tag("h2", "For you to decide"), tag("p", to_decide("review.csv")))
            yield from listed(unsure)
        for policy in metrics["policies"]:
            own = [one for one in rollouts if one.policy == policy["name"] and one.outcome != "unsure"]
            yield from [tag("h2", policy["name"])] * bool(own)
            yield from (
                tag("p", f"{count} failed in: {text}") for text, count in policy["failed_subtasks"].items()
            )
            yield from listed(sorted(own, key=lambda one: one.outcome))

    return page_lines("Policy scores", parts())


def to_decide(review: object, annotations: object = None) -> str:
    """Return how a person settles the unsure rollouts, which the file `review` lists."""
    then = (
        f"copy its rows into {annotations} and score again"
        if annotations
        else "score again with it as --annotations"
    )
    return f"To settle the unsure rollouts, write success or failure for each in {review}, then {then}."


def _row(policy: dict[str, Any]) -> list[object]:
    def shown(key: str, style: str) -> str | None:
        return None if policy[key] is None else style.format(policy[key])

    rate, interval = (
        shown("success_rate", "{:.0%}") or "none yet",
        shown("interval", "{0[0]:.0%} to {0[1]:.0%}"),
    )
    rest = shown("furthest", "{:.0%}"), shown("finished_at", "{:.1f} s")
    return [policy["name"], policy["rollouts"], rate, interval, policy["unsure"], *rest]


def _line(rollout: Rollout) -> str:
    if rollout.outcome == "unsure":
        return f"of {rollout.policy}: {rollout.reason}"
    if rollout.decided_by == "annotation" and rollout.judged != rollout.outcome:
        return f"as annotated. The judge said {rollout.judged}: {rollout.reason}"
    if rollout.finished_at is not None:
        return f"finished at {rollout.finished_at:.1f} s"
    where = f", in “{rollout.failed_subtask}”" if rollout.failed_subtask else ""
    return (
        rollout.reason
        if rollout.failed_at is None
        else f"at {rollout.failed_at:.1f} s{where}: {rollout.reason}"
    )
