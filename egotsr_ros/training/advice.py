"""Says in plain words how far a calibrated judge can be trusted, and what to record next."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from egotsr_ros.core import Task
from egotsr_ros.core.task import list_tasks
from egotsr_ros.models.judge import Profile
from egotsr_ros.training.takes import Take
from egotsr_ros.training.tasks import uneven

TRUSTED_ACCURACY = 90
GUESSING_ACCURACY = 60
TRUSTED_ERROR, USELESS_ERROR = 0.1, 0.25
TRUSTED_UNSURE = 0.05
ENOUGH_EPISODES = 10
ENOUGH_FAILURES = 5


def summary(
    profiles: Sequence[Profile],
    taught: Sequence[Take],
    held: Sequence[Take],
    left_out: Mapping[str, str],
    validation: dict[str, Any],
    given: Sequence[Take] = (),
) -> dict[str, Any]:
    """Return what a card records of a calibration. All takes are the first camera's.

    `given` are all that were usable, if there were more than `taught` and `held`.
    """
    tasks, used = [profile.task for profile in profiles], given or [*taught, *held]
    untested = [task for index, task in enumerate(tasks) if all(take.task != index for take in held)]
    unmeasured = [f"no episode of {list_tasks(untested)} was kept back, so its thresholds are defaults"]
    return {
        "episodes": {
            "train": sorted(take.record.name for take in taught),
            "validation": sorted(take.record.name for take in held),
            "left_out": [{"name": name, "reason": reason} for name, reason in sorted(left_out.items())],
        },
        "validation": validation,
        "warnings": warnings(validation, used, len(held))
        + (unmeasured if untested else [])
        + uneven(tasks, used),
        "trust": trust(validation, any(profile.config.finished_above for profile in profiles)),
        "advice": advice(validation, tasks, used),
    }


def warnings(validation: dict[str, Any], used: Sequence[Take], held: int = 0) -> list[str]:
    """Return what is wrong with a judge. Of the episodes that were `used`, `held` were kept back."""
    accuracy = validation["pairs"]["long"]["accuracy"]
    missed = validation["successes"] - validation["ends_recognised"]
    fewest = min(Counter(take.task for take in used if not take.failed).values())
    found = []
    if accuracy is None:
        found.append("no episode could be kept back, so nothing says how good this judge is")
    elif accuracy < TRUSTED_ACCURACY:
        found.append(f"only {accuracy:.0f}% of long pairs were right: do not rely on this judge")
    if missed:
        found.append(
            f"the end of {missed} of {validation['successes']} kept-back successes was not recognised"
        )
    if validation["failures_called_done"]:
        found.append("a kept-back failure was called DONE: do not act on DONE alone")
    if (tried := validation["successes"] + validation["failures"]) < held:
        found.append(
            f"there was time to try only {tried} of the {held} kept-back episodes: give more --minutes"
        )
    if fewest < ENOUGH_EPISODES:
        found.append(f"a task has only {fewest} of the {ENOUGH_EPISODES} or more successes that do well")
    return found


def trust(validation: dict[str, Any], tuned: bool = False) -> list[str]:
    """Return what the kept-back episodes show of the number, of `DONE` and of alarms.

    If the bar for `DONE` was `tuned` on them, they cannot bound its mistakes.
    """
    good, bad, error = validation["successes"], validation["failures"], validation["completion_error"]
    if not good:
        return ["Nothing was tested. Replay a new recording before you rely on this judge."]
    quality = (
        "a fair guide"
        if error <= TRUSTED_ERROR
        else "only a rough guide"
        if error <= USELESS_ERROR
        else "no guide"
    )
    said = [
        f"Completion is {quality}: it was off by {error:.0%} of the task, on average.",
        f"DONE came in {validation['ends_recognised']} of {good} successes, "
        f"and a needless alarm in {validation['false_alarms']}.",
    ]
    if not bad:
        return [*said, "No failure was tested, so it is not known whether a failed attempt can pass as DONE."]
    wrong = validation["failures_called_done"]
    said.append(
        f"Of {bad} failures, {validation['failures_noticed']} raised an alarm and {wrong} passed as DONE."
    )
    if tuned:
        said.append("The bar for DONE was set on these same episodes, so expect more mistakes on new ones.")
    elif not wrong:
        # The largest rate that would still give no such case one time in twenty.
        said.append(f"So few show only that under {1 - 0.05 ** (1 / bad):.0%} of failures pass as DONE.")
    return said


def advice(validation: dict[str, Any], tasks: Sequence[Task], used: Sequence[Take]) -> list[str]:
    """Return the recordings that would help most."""
    if (validation["pairs"]["long"]["accuracy"] or 100) < GUESSING_ACCURACY:
        return ["Nothing yet: this judge cannot order these frames. Try another model or camera."]
    counts = Counter((take.task, take.failed) for take in used)
    wanted = []
    for index, task in enumerate(tasks):
        if (more := ENOUGH_EPISODES - counts[index, False]) > 0:
            wanted.append(f"{more} more successes of {task.instruction.rstrip('.')!r}.")
        if (more := ENOUGH_FAILURES - counts[index, True]) > 0:
            wanted.append(
                f"{more} failed attempts at {task.instruction!r}, such as a missed grasp or a drop, "
                "marked as failures with --annotations."
            )
    if validation["ends_recognised"] < validation["successes"]:
        wanted.append("Successes that run on for two seconds after the task ends, with the result in view.")
    if validation["failures_called_done"]:
        wanted.append("More failures that end much like a success, or a view that shows the difference.")
    if validation["successes"] and (
        validation["completion_error"] > TRUSTED_ERROR or validation["unsure"] > TRUSTED_UNSURE
    ):
        wanted.append("More successes with the same steps in the same order, and their subtasks annotated.")
    return wanted or ["Any attempt that the judge gets wrong in use; then run this again."]
