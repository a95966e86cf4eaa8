"""Writes attempts as an annotations file, which every command reads."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from egotsr_ros.core import Episode
from egotsr_ros.core.output import write_csv
from egotsr_ros.data.annotations.cells import EXCLUDE, as_cell, round_down
from egotsr_ros.data.annotations.rows import COLUMNS
from egotsr_ros.data.sources.catalog import Listed


def recording_of(one: Listed) -> str:
    """Return the name of the recording that it is, or was cut from."""
    return one.stretch.recording if one.stretch else one.episode.name


def stated(one: Listed) -> str:
    """Return its cell under `outcome`."""
    return EXCLUDE if one.excluded else one.episode.outcome.value if one.episode.outcome_known else ""


def start_of(one: Listed) -> float | None:
    """Return the second of its recording at which an attempt starts, if it was cut from one."""
    return round(one.origin, 3) if one.stretch else None


def span_of(one: Listed) -> tuple[float | None, float | None]:
    """Return the `start` and `end` of its row. The start is rounded down, to keep its first frame."""
    if one.stretch is None:
        return None, None
    _, start, end = one.stretch
    return round_down(start), round_down(min(end, one.origin + one.episode.seconds))


def write_attempts(path: Path, attempts: Iterable[Listed]) -> None:
    """Write a row for each, and one for each of its subtasks."""
    write_csv(path, COLUMNS, (row for one in attempts for row in _rows(one, one.episode)))


def _rows(one: Listed, episode: Episode) -> Iterator[tuple[object, ...]]:
    name, offset = recording_of(one), one.origin
    yield as_cell(name), episode.task, "", *span_of(one), stated(one), episode.judged
    for step in episode.subtasks:
        yield (
            as_cell(name),
            "",
            step.text,
            round_down(offset + step.start),
            round_down(offset + step.end),
            "",
            "",
        )
