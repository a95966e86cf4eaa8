"""Sums up each policy's rollouts, and compares every two policies."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, median
from typing import Any

from egotsr_ros.core import Outcome
from egotsr_ros.reports.statistics import fisher, holm, wilson

LEVEL = 0.05


@dataclass(frozen=True)
class Rollout:
    """A row of scores.csv. Times are in seconds from the rollout's start."""

    policy: str
    episode: str
    task: str
    outcome: str
    """success, failure or unsure: the annotation's if there is one, and else `judged`."""
    decided_by: str
    judged: str
    furthest: float | None
    finished_at: float | None
    failed_at: float | None
    failed_subtask: str
    seconds: float
    reason: str
    start: float | None = None
    """The second of its recording at which it starts, if it was cut from one."""


def sum_up(name: str, rollouts: Sequence[Rollout], tested: bool = True) -> dict[str, Any]:
    """Return a policy's figures. Its rate leaves out the unsure rollouts, which `bounds` counts both ways.

    A judge that was not `tested` leaves every failure unsure, so there is no rate until all are decided.
    """
    counts = Counter(one.outcome for one in rollouts)
    wins, losses = counts[Outcome.SUCCESS.value], counts[Outcome.FAILURE.value]
    decided, total = wins + losses, len(rollouts)
    rated = decided and (tested or decided == total)
    reached = [one.furthest for one in rollouts if one.furthest is not None]
    times = [one.finished_at for one in rollouts if one.finished_at is not None]
    return {
        "name": name,
        "rollouts": total,
        "successes": wins,
        "failures": losses,
        "unsure": total - decided,
        "success_rate": round(wins / decided, 4) if rated else None,
        "interval": [round(edge, 4) for edge in wilson(wins / decided, decided)] if rated else None,
        "bounds": [round(wins / total, 4), round(1 - losses / total, 4)] if total else None,
        "furthest": round(fmean(reached), 4) if reached else None,
        "finished_at": round(median(times), 2) if times else None,
        "failed_subtasks": dict(
            Counter(filter(None, (one.failed_subtask for one in rollouts))).most_common()
        ),
    }


def compare(policies: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return every two of the summed-up policies that have a rate, the one with the higher first."""
    rated = sorted((one for one in policies if one["interval"]), key=lambda one: -one["success_rate"])
    pairs = list(combinations(rated, 2))
    plain = holm([fisher(*((p["successes"], p["rollouts"] - p["unsure"]) for p in pair)) for pair in pairs])
    adverse = holm([_adverse(*pair) for pair in pairs])
    return [
        {
            "higher": higher["name"],
            "lower": lower["name"],
            "difference": round(higher["success_rate"] - lower["success_rate"], 4),
            "p": p,
            "more_than_chance": p < LEVEL,
            "rests_on_unsure": p < LEVEL <= worst,
        }
        for (higher, lower), p, worst in zip(pairs, plain, adverse, strict=True)
    ]


def _adverse(higher: dict[str, Any], lower: dict[str, Any]) -> float:
    """Return the p if every unsure rollout went against the difference."""
    if higher["bounds"][0] <= lower["bounds"][1]:
        return 1.0
    helped = lower["successes"] + lower["unsure"]
    return fisher((higher["successes"], higher["rollouts"]), (helped, lower["rollouts"]))


def rate_in_words(policy: dict[str, Any]) -> str:
    """Return a policy's success rate as a sentence, or else what it can still be."""
    name, wins, unsure = policy["name"], policy["successes"], policy["unsure"]
    if not policy["interval"]:
        low, high = policy["bounds"]
        return (
            f"{name} has no rate yet: {wins} succeeded, {policy['failures']} failed and {unsure} unsure, "
            f"so it lies between {low:.0%} and {high:.0%}."
        )
    low, high = policy["interval"]
    return (
        f"{name}: {wins} of {wins + policy['failures']} succeeded, {policy['success_rate']:.0%} "
        f"(95% interval {low:.0%} to {high:.0%}){f'; {unsure} unsure' * bool(unsure)}."
    )


def in_words(comparison: dict[str, Any]) -> str:
    """Return a comparison as a sentence."""
    higher, lower, p = comparison["higher"], comparison["lower"], comparison["p"]
    if not comparison["difference"]:
        return f"{higher} and {lower} have the same success rate."
    points = round(100 * comparison["difference"])
    lead = f"{higher} is {points or 'under 1'} point{'s' * (points > 1)} above {lower}"
    figure = "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
    if not comparison["more_than_chance"]:
        return f"{lead}, which may be chance ({figure})."
    caveat = " The unsure rollouts could overturn that." if comparison["rests_on_unsure"] else ""
    return f"{lead}, which is more than chance ({figure}).{caveat}"
