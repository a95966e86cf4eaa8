"""Writes attempts as an annotations file, which every command reads."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from egotsr_ros.core import Episode
from egotsr_ros.core.output import is_formula, write_csv
from egotsr_ros.data.annotations.cells import EXCLUDE
from egotsr_ros.data.sources.catalog import Listed

COLUMNS = ("episode", "task", "subtask", "start", "end", "outcome", "judged")


def as_cell(name: str) -> str:
    """Return an episode's name in a form that a spreadsheet keeps, and that is not taken for a number."""
    return f"./{name}" if is_formula(name) or name.isdecimal() else name


def start_of(one: Listed) -> float | None:
    """Return the second of its recording at which an attempt starts, if it was cut from one."""
    return round(one.stretch.start, 3) if one.stretch else None


def span_of(one: Listed) -> tuple[float | None, float | None]:
    """Return the `start` and `end` of its row. The start is rounded down, to keep its first frame."""
    if one.stretch is None:
        return None, None
    _, start, end = one.stretch
    return _down(start), _down(min(end, start + one.episode.seconds))


def write_attempts(path: Path, attempts: Iterable[Listed]) -> None:
    """Write a row for each, and one for each of its subtasks."""
    write_csv(path, COLUMNS, (row for one in attempts for row in _rows(one, one.episode)))


def _rows(one: Listed, episode: Episode) -> Iterator[tuple[object, ...]]:
    name, offset, _ = one.stretch or (episode.name, 0.0, 0.0)
    outcome = EXCLUDE if one.excluded else episode.outcome.value if episode.outcome_known else ""
    yield as_cell(name), episode.task, "", *span_of(one), outcome, episode.judged
    for step in episode.subtasks:
        yield as_cell(name), "", step.text, _down(offset + step.start), _down(offset + step.end), "", ""


def _down(seconds: float) -> float:
    return math.floor(seconds * 1000 + 1e-6) / 1000
