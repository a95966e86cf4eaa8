"""The commands that put a review to use."""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain
from pathlib import Path

from egotsr_ros.core.plural import counted
from egotsr_ros.core.task import task_key
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.selection import format_numbers
from egotsr_ros.reports.commands import beside, command
from egotsr_ros.review import files
from egotsr_ros.review.board import Board
from egotsr_ros.review.judging import Judge


def next_steps(board: Board, judge: Judge | None) -> list[dict[str, str]]:
    """Return a `title`, a `command` and a `note` for each. No judge's outcome is ever taught."""
    from egotsr_ros.judges.endings import EPISODES

    views = [board.opened(reel).view() for reel in board.reels]
    attempts = [
        one for view in views if not view["problem"] for one in view["attempts"] if one["mark"] != "exclude"
    ]
    if not attempts:
        return []
    selection, notes = in_use(board.selection), []
    shown = {clip.entry.name for reel in board.reels for clip in reel.clips}
    steps = []

    unmarked = sum(not one["mark"] for one in attempts)
    only_marked = bool(judge) or any(one["judged"] for one in attempts)
    taught = {one["name"] for one in attempts if one["mark"] or not only_marked}
    episodes, lost = _choosing(board, taught)
    if unmarked:
        fate = "stay out" if only_marked else "count as successes"
        notes.append(f"Attempts without an outcome ({unmarked}) {fate}.")
    if lost:
        notes.append(
            f"It misses {counted(lost, 'attempt')}, as the sources share numbers: review each alone."
        )
    task, tasks = (
        selection.task,
        {task_key(one["task"]): one["task"] for one in attempts if one["name"] in taught},
    )
    if not task and tasks.pop("", None) is not None:
        task = None if len(tasks) > 1 else next(iter(tasks.values()), judge.task if judge else None)
        notes += [] if task else ['Add --task "what the robot does", which some recordings do not say.']
    title, options = "Teach a judge", dict[str, object](out=_free("my-judge"))
    if judge and Path(judge.name, EPISODES).expanduser().is_dir():
        folder = Path(judge.name).expanduser()
        title, options = "Teach the judge again", {"from": folder, "out": beside(folder, "new")}
    if len(taught) > lost:
        line = command("teach", board.sources, replace(selection, episodes=episodes, task=task), options)
        steps.append({"title": title, "command": line, "note": " ".join(notes)})
    if judge:
        options = {"judge": judge.name, **judge.runtime, "out": _free("scores")}
        line = command(
            "score", board.sources, replace(selection, episodes=_choosing(board, shown)[0]), options
        )
        steps.append({"title": "Score", "command": line, "note": "Your outcomes overrule the judge's."})
    return steps


def in_use(selection: Selection) -> Selection:
    """Leave out an annotations file that is yet to be written, which the other commands would refuse."""
    path = selection.annotations and selection.annotations.expanduser()
    return (
        selection if path and files.has_rows(path, files.read(path)) else replace(selection, annotations=None)
    )


def _choosing(board: Board, names: Collection[str]) -> tuple[str | None, int]:
    """Return an `--episodes` that takes no episode but these, and how many of them it cannot take."""
    entries = [one for one in chain(*board.ledger.annotated.groups) if not one.excluded]
    barred = {one.number for one in entries if one.name not in names}
    chosen = [one.number or 0 for one in entries if one.number not in barred]
    lost = sum(one.name in names for one in entries) - len(chosen)
    return format_numbers(chosen, whole=True) if barred and chosen else None, lost


def _free(name: str) -> Path:
    return beside(Path(name), "new") if Path(name).exists() else Path(name)
