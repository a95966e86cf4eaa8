"""Writes what `replay` and `demo` leave behind: progress.csv, metrics.json and report.html."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from egotsr_ros.core import Progress, SourceError
from egotsr_ros.core.output import staged, write_csv, write_json, write_page
from egotsr_ros.core.plural import counted
from egotsr_ros.reports.chart import KEYFRAMES, completion_chart, expected_ending
from egotsr_ros.reports.curves import score_curve
from egotsr_ros.reports.page import OPEN, folded, page, strip, table, tag
from egotsr_ros.reports.runs import Run

COLUMNS = ("episode", "time", "completion", "confidence", "state", "subtask_index", "subtask", "remaining")
FORMAT_VERSION = 1


def write_replay(
    out: Path,
    judge_name: str,
    runs: Sequence[Run],
    skipped: Sequence[tuple[str, str]] = (),
    worth_adding: Sequence[dict[str, str]] = (),
    writers: Sequence[Callable[[Path, Sequence[Run]], None]] = (),
    next_command: str = "",
) -> dict[str, Any]:
    """Write the three files and what `writers` add, all or none, and return the metrics.

    `skipped` is (episode, reason). `next_command` adds the runs that are worth it.
    """
    if not runs or not all(run.estimates for run in runs):
        raise SourceError("there are no estimates to report: check the source with `egotsr inspect`")
    scores: list[dict[str, Any]] = [
        {
            "name": run.episode.name,
            "task": run.task.instruction,
            "start": run.start,
            **score_curve(run.estimates),
        }
        for run in runs
    ]
    metrics = {
        "version": FORMAT_VERSION,
        "judge": judge_name,
        "spearman": round(fmean(score["spearman"] for score in scores), 4),
        "clock_spearman": round(fmean(score["clock_spearman"] for score in scores), 4),
        "episodes": scores,
        "skipped": [{"name": name, "reason": reason} for name, reason in skipped],
        "worth_adding": list(worth_adding),
        "next": next_command,
    }
    with staged(out) as folder:
        write_csv(folder / "progress.csv", COLUMNS, (_row(run, e) for run in runs for e in run.estimates))
        write_json(folder / "metrics.json", metrics)
        write_page(folder, [_page(metrics, runs)])
        for write in writers:
            write(folder, runs)
    return metrics


def _row(run: Run, e: Progress) -> list[object]:
    numbers = f"{e.time:.3f}", f"{e.completion:.4f}", f"{e.confidence:.4f}"
    remaining = None if e.remaining is None else f"{e.remaining:.1f}"
    return [run.episode.name, *numbers, e.state.name, e.subtask_index, e.subtask, remaining]


def headline(metrics: dict[str, Any]) -> str:
    """Return how many episodes got `DONE`, and how many raised an alarm."""
    scores = metrics["episodes"]
    done, brief = (sum(one["outcome"] == kind for one in scores) for kind in ("done", "confirming"))
    alarms = sum(bool(one["alarm"]) for one in scores)
    said = f"DONE came in {done} of {counted(len(scores), 'episode')}, and an alarm in {alarms}."
    return f"{said} {brief} stopped just short of DONE, which `egotsr score` decides." if brief else said


def how_to_add(metrics: dict[str, Any]) -> str:
    """Return what to do with the runs that are worth adding. The command `next` follows, if there is one."""
    if metrics["next"].startswith("egotsr review"):
        return "Mark their outcomes on this page, which ends with the command that adds them:"
    then = "add them:" if metrics["next"] else "teach anew from them and the first recordings."
    return f"Mark those that failed in an annotations file, or they count as successes. Then {then}"


def in_words(score: dict[str, Any]) -> tuple[str, str]:
    """Return an episode's outcome and its first alarm."""
    outcomes = {
        "done": f"DONE at {score['done_at'] or 0:.1f} s",
        "confirming": "stopped before DONE could be confirmed",
        "unsure": "never DONE, and ended UNSURE",
        "not done": f"never DONE, and ended at {score['last']:.0%}",
    }
    alarm = score["alarm"]
    return outcomes[score["outcome"]], f"{alarm['state']} at {alarm['time']:.1f} s" if alarm else "no alarm"


def _page(metrics: dict[str, Any], runs: Sequence[Run]) -> str:
    ranked = sorted(
        zip(metrics["episodes"], runs, strict=True),
        key=lambda pair: (pair[0]["outcome"] in ("done", "confirming"), not pair[0]["alarm"]),
    )
    outcomes = [[score["name"], *in_words(score)] for score, _ in ranked]
    header = ["Episode", "Outcome", "First alarm"]
    parts = [tag("h2", headline(metrics)), table(header, outcomes[:OPEN], words=True)]
    if rest := outcomes[OPEN:]:
        parts.append(folded("", f"{len(rest)} more", "", table(header, rest, words=True)))
    parts += [tag("p", f"Skipped {entry['name']}: {entry['reason']}") for entry in metrics["skipped"]]
    parts.append(
        tag("p", f"An alarm is STALLED, REGRESSING or a second of UNSURE. Judge: {metrics['judge']}")
    )
    if metrics["worth_adding"]:
        parts.append(tag("h2", "Worth adding to the judge"))
        parts += [tag("p", f"{entry['name']}: {entry['reason']}.") for entry in metrics["worth_adding"]]
        parts += [tag("p", how_to_add(metrics)), tag("pre", metrics["next"]) * bool(metrics["next"])]
    parts.append(tag("h2", "Episodes"))
    for place, (score, run) in enumerate(ranked):
        lines = [": ".join(filter(None, (run.task.instruction, " → ".join(run.task.subtasks))))]
        lines += [f"Status: {status}" for status in sorted({e.status for e in run.estimates} - {""})]
        keyframes = run.keyframes(_keyframe_times(run))
        body = "".join(tag("p", line) for line in lines) + completion_chart(run.estimates, keyframes)
        if expected := expected_ending(run):
            body += strip(
                [("the last frame: the ring is what speaks against DONE", keyframes[-1][1]), *expected]
            )
        kind = score["outcome"].replace("done", "DONE").replace("unsure", "UNSURE")
        parts.append(folded(kind, run.episode.name, "; ".join(in_words(score)), body, place < OPEN))
    return page("Task completion", [*parts, folded("", "The curves in figures", "", _figures(metrics))])


def _figures(metrics: dict[str, Any]) -> str:
    rows = [
        [
            score["name"],
            *(f"{score[key]:.0%}" for key in ("first", "last", "unsure")),
            *(f"{score[key]:.3f}" for key in ("spearman", "clock_spearman")),
        ]
        for score in metrics["episodes"]
    ]
    return table(["Episode", "First", "Last", "UNSURE", "Spearman", "Clock"], rows) + tag(
        "p",
        "Spearman is the curve's rank correlation with time. A clock scores 1 whatever the robot "
        "does, so check the curve against the pictures, and replay a failed episode too.",
    )


def keeping_keyframes(run: Run) -> Run:
    """Return the run with just those of its pictures that the report shows, held in memory."""
    assert run.jpeg_at
    return replace(run, jpeg_at={time: run.jpeg_at(time) for time in _keyframe_times(run)}.__getitem__)


def _keyframe_times(run: Run) -> list[float]:
    last = len(run.estimates) - 1
    return [run.estimates[round(last * step / (KEYFRAMES - 1))].time for step in range(KEYFRAMES)]
