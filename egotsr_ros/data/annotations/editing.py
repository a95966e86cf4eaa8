"""Makes a sheet's rows describe other attempts, changing as few cells as will do."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from egotsr_ros.core.task import task_key
from egotsr_ros.data.annotations.attempts import WHOLE, Annotation, Span, gather, overlap, spans_and_steps
from egotsr_ros.data.annotations.cells import MARKS, judged_of, mark_of, parse_time
from egotsr_ros.data.annotations.rows import COLUMNS
from egotsr_ros.data.annotations.sheet import Line, Sheet

_MEANINGS: dict[str, Callable[[str], str]] = {"task": task_key, "outcome": mark_of, "judged": judged_of}


@dataclass
class _Placed:
    """An attempt, and the rows that are to describe it: first its own, if it needs one, then its steps'."""

    label: str
    says: Annotation
    rows: list[Line]

    def text(self, column: str) -> str:
        return {"task": self.says.task, "outcome": self.says.mark, "judged": self.says.judged}[column]


def rewrite(
    sheet: Sheet, wanted: Sequence[tuple[str, Annotation]], labels: Collection[str], clips: Mapping[str, Span]
) -> None:
    """Replace one recording's attempts by those `wanted`, each under its label.

    The sheet calls that recording by `labels`, and some of its `clips` by their own names.
    A row stays with the attempt or the subtask that takes most of its time, and so do the user's own cells.
    """
    own = {line.row.line: line for line in sheet.rows if line.row.episode in (*labels, *clips)}
    spans: dict[Line, Span] = {}
    steps: dict[Line, Span] = {}
    for label in labels:
        found = spans_and_steps([line.row for line in own.values() if line.row.episode == label])
        for kind, timed in zip((spans, steps), found, strict=True):
            kind.update({own[one.row.line]: (one.start, one.end) for one in timed})
    general = [line for line in own.values() if line not in spans and line not in steps]
    spare = {
        one: clips.get(one.row.episode, WHOLE) for one in general if one.row.episode in clips or not spans
    }
    before = [(label, one) for label, all_ in gather(one.row for one in own.values()).items() for one in all_]
    moved = _times(before) != _times(wanted)

    heads = _pair([says.extent for _, says in wanted], spans, spare)
    step_rows = iter(_pair([(one.start, one.end) for _, says in wanted for one in says.subtasks], steps))
    placed, last = [], next(iter(own.values()), None)
    for (label, says), head in zip(wanted, heads, strict=True):
        parts = [(head, "", says.span)] if head or says.span or not says.subtasks else []
        parts += [(next(step_rows), one.text, (one.start, one.end)) for one in says.subtasks]
        placed.append(_Placed(label, says, []))
        for line, text, span in parts:
            placed[-1].rows.append(
                last := line or sheet.add(label, last, below=bool(placed[0].rows) or not own)
            )
            if moved or not line:
                _retime(sheet, last, label, text, span)

    shared, kept = [], [label for label, _ in wanted]
    for line in set(own.values()).difference(*(one.rows for one in placed)):
        if line in general and line.row.episode in kept:
            if moved:
                sheet.put(line, "episode", line.row.episode)
            shared.append(line)
        elif any(text for _, text in line.row.unread):
            label = line.row.episode if line.row.episode in (*kept, *clips) else kept[0]
            for column in COLUMNS:
                sheet.put(line, column, label if column == "episode" else "")
        else:
            sheet.remove(line)
    for label in dict.fromkeys(kept):
        for column in _MEANINGS:
            ones = [one for one in placed if one.label == label]
            _restate(sheet, column, [line for line in shared if line.row.episode == label], ones)


def _times(attempts: Sequence[tuple[str, Annotation]]) -> set[object]:
    return {(label, says.span, says.clipped().subtasks) for label, says in attempts}


def _pair(spans: Sequence[Span], *pools: Mapping[Line, Span]) -> list[Line | None]:
    """Give each span the row that overlaps it most, from the first pool that has one."""
    chosen: dict[int, Line] = {}
    for pool in pools:
        pairs = [
            (-shared, place, line)
            for place, (start, end) in enumerate(spans)
            for line, span in pool.items()
            if span[0] < end and start < span[1] and (shared := overlap((start, end), span))
        ]
        taken = set()
        for _, place, line in sorted(pairs, key=lambda pair: pair[0]):
            if place not in chosen and line not in taken:
                chosen[place] = line
                taken.add(line)
    return [chosen.get(place) for place in range(len(spans))]


def _retime(sheet: Sheet, line: Line, label: str, subtask: str, span: Span | None) -> None:
    """Nothing is left to follow from the rows around it, since those may come and go."""
    sheet.put(line, "episode", label)
    if line.row.subtask != subtask:
        sheet.put(line, "subtask", subtask)
    for column, time in zip(("start", "end"), span or (math.inf, math.inf), strict=True):
        if math.isinf(time):
            sheet.put(line, column, "")
        elif parse_time(getattr(line.row, column), 0) != time:
            sheet.put(line, column, np.format_float_positional(time, trim="-").replace(".", _point(sheet)))


def _point(sheet: Sheet) -> str:
    """Spreadsheets that separate by semicolons write 1,5, and take 1.5 for a date."""
    times = (line.row.start + line.row.end for line in sheet.rows)
    return next((one for one in chain(*times) if one in ".,"), "," if sheet.separator == ";" else ".")


def _restate(sheet: Sheet, column: str, shared: Sequence[Line], placed: Sequence[_Placed]) -> None:
    """Correct one column of an episode's rows. Those that are `shared` count for each of its attempts."""
    meaning = _MEANINGS[column]

    def agrees(one: _Placed) -> bool:
        said = {"", *(meaning(getattr(line.row, column)) for line in (*shared, *one.rows))}
        said = {"", max(said, key=MARKS.index)} if column == "outcome" else said
        return said == {"", meaning(one.text(column))}

    if all(map(agrees, placed)):
        return
    texts = [getattr(line.row, column) for line in sheet.rows] if column == "outcome" else []
    spelling = {meaning(text): text for text in reversed(texts)}  # Such as 1 and 0.
    for line in shared:
        if any(meaning(one.text(column)) != meaning(getattr(line.row, column)) for one in placed):
            sheet.put(line, column, "")
    for one in (one for one in placed if not agrees(one)):
        for line in [line for line in one.rows if getattr(line.row, column)] or one.rows[:1]:
            sheet.put(line, column, spelling.get(one.text(column), one.text(column)))
