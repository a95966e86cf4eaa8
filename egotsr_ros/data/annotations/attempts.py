"""Groups rows into attempts, and refuses rows that contradict one another."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from egotsr_ros.core import Outcome, Segment, SourceError
from egotsr_ros.core.task import MAX_SUBTASKS, MAX_TEXT, task_key
from egotsr_ros.data.annotations.cells import EXCLUDE, excludes, judged_of, parse_outcome, parse_time
from egotsr_ros.data.annotations.rows import Row

MAX_ROWS = 100_000
Span = tuple[float, float]
WHOLE: Span = (0.0, math.inf)


@dataclass(frozen=True)
class Annotation:
    """What a person wrote about one attempt. Times count from the recording's start."""

    task: str = ""
    outcome: Outcome | None = None
    span: tuple[float, float] | None = None
    """An end that was left open is infinite, here and in the last subtask."""
    subtasks: tuple[Segment, ...] = ()
    judged: str = ""
    """As `Episode.judged`."""
    excluded: bool = False

    @property
    def mark(self) -> str:
        """What its `outcome` cell says."""
        return EXCLUDE if self.excluded else self.outcome.value if self.outcome else ""

    @property
    def extent(self) -> Span:
        return self.span or WHOLE

    def clipped(self) -> "Annotation":
        """Return it with only as much of its subtasks as lies in its span."""
        start, end = self.extent
        steps = (Segment(one.text, max(one.start, start), min(one.end, end)) for one in self.subtasks)
        return replace(self, subtasks=tuple(step for step in steps if step.start < step.end))


def overlap(one: Span, other: Span) -> float:
    """Return the seconds that two spans share, or minus the gap between them."""
    return min(one[1], other[1]) - max(one[0], other[0])


@dataclass(frozen=True)
class Timed:
    """A row, with the times that it left out filled in."""

    row: Row
    start: float
    end: float


def gather(rows: Iterable[Row]) -> dict[str, list[Annotation]]:
    """Group rows by episode. An empty episode cell continues the one above, as merged cells save."""
    groups: dict[str, list[Row]] = {}
    episode = ""
    for count, row in enumerate(rows):
        if count == MAX_ROWS:
            raise SourceError(f"the limit for annotations is {MAX_ROWS} rows: divide the file")
        if max(len(row.episode), len(row.task), len(row.subtask)) > MAX_TEXT:
            raise SourceError(f"line {row.line}: the limit for a text is {MAX_TEXT} characters: shorten it")
        if row != Row(row.line):
            episode = row.episode or episode
            groups.setdefault(episode, []).append(row)
    return {episode: _attempts(group) for episode, group in groups.items()}


def spans_and_steps(rows: Sequence[Row]) -> tuple[list[Timed], list[Timed]]:
    """Return those of one episode's rows that cut it, and those that are its subtasks."""
    spans = _in_order([row for row in rows if not row.subtask and (row.start or row.end)])
    return spans, _in_order([row for row in rows if row.subtask])


def _attempts(rows: Sequence[Row]) -> list[Annotation]:
    spans, steps = spans_and_steps(rows)
    general = [row for row in rows if not (row.subtask or row.start or row.end)]
    if not spans:
        return [_attempt(general, None, steps)]
    inside = [[step for step in steps if span.start <= step.start < span.end] for span in spans]
    strays = set(steps).difference(*inside)
    if strays:
        line = min(step.row.line for step in strays)
        raise SourceError(
            f"line {line}: the subtask starts outside its episode's start and end: correct one of the times"
        )
    return [
        _attempt([*general, span.row], (span.start, span.end), own)
        for span, own in zip(spans, inside, strict=True)
    ]


def _in_order(rows: Sequence[Row]) -> list[Timed]:
    """Sort by time. A missing start is the end above, and a missing end is the next start."""
    started: list[Timed] = []
    for row in rows:
        start, end = parse_time(row.start, row.line), parse_time(row.end, row.line)
        if start is None:
            start = started[-1].end if started else 0.0
        if math.isinf(start):
            raise SourceError(f"line {row.line}: give a start, or an end in the row above")
        if end is not None and end <= start:
            raise SourceError(
                f"line {row.line}: the end ({row.end}) is not after the start ({start:g} s): "
                "correct one of them"
            )
        started.append(Timed(row, start, math.inf if end is None else end))
    started.sort(key=lambda timed: timed.start)
    closed = []
    for this, following in pairwise(started):
        if this.start == following.start or following.start < this.end < math.inf:
            raise SourceError(
                f"lines {this.row.line} and {following.row.line} overlap in time: end the first sooner"
            )
        closed.append(Timed(this.row, this.start, min(this.end, following.start)))
    return closed + started[-1:]


def _attempt(rows: Sequence[Row], span: tuple[float, float] | None, steps: Sequence[Timed]) -> Annotation:
    rows = [*rows, *(step.row for step in steps)]
    if len(steps) > MAX_SUBTASKS:
        raise SourceError(
            f"line {rows[-1].line}: the limit for an episode is {MAX_SUBTASKS} subtasks: merge some"
        )
    tasks = [row for row in rows if row.task]
    for row in tasks:
        if task_key(row.task) != task_key(tasks[0].task):
            hint = "" if any(one.episode for one in rows) else ": name each one in a column 'episode'"
            raise SourceError(f"lines {tasks[0].line} and {row.line} give one episode two tasks{hint}")
    outcomes = {parse_outcome(row.outcome, row.line) for row in rows}
    return Annotation(
        task=tasks[0].task if tasks else "",
        outcome=next((one for one in (Outcome.FAILURE, Outcome.SUCCESS) if one in outcomes), None),
        span=span,
        subtasks=tuple(Segment(step.row.subtask, step.start, step.end) for step in steps),
        judged=next(filter(None, (judged_of(row.judged) for row in rows)), ""),
        excluded=any(excludes(row.outcome) for row in rows),
    )
