"""What a person can do to the attempts of one recording."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from egotsr_ros.core import EgotsrError, Segment
from egotsr_ros.data.annotations import Annotation
from egotsr_ros.data.annotations.attempts import Span
from egotsr_ros.data.annotations.cells import EXCLUDE, outcome_of, round_down
from egotsr_ros.data.annotations.rows import tidy

SHORTEST = 0.1
"""Seconds, for an attempt."""


class EditError(EgotsrError):
    """A change was not made, and nothing was saved."""


@dataclass(frozen=True)
class Edit:
    """A change to an `attempt`. Times are on the recording's clock."""

    recording: int
    stamp: str
    """Stands for the cuts and subtasks that the person was looking at."""
    attempt: int
    action: Literal["mark", "start", "end", "subtasks", "split", "join", "add"]
    mark: Literal["", "success", "failure", "exclude"] = ""
    time: float = 0.0
    subtasks: tuple[Segment, ...] = ()


def rounded(time: float) -> float:
    """Return a time from the page as it is saved."""
    if not 0 <= time < 1e9:
        raise EditError(f"{time:g} s is no time in this recording")
    return round_down(time)


def apply(edit: Edit, attempts: Sequence[Annotation], filmed: Span) -> list[Annotation]:
    """Return the attempts after an edit. The camera ran during `filmed`."""
    if not 0 <= edit.attempt < len(attempts) - (edit.action == "join"):
        raise EditError("there is no later attempt in this recording")
    result, place, time = list(attempts), edit.attempt, rounded(edit.time)
    this = attempts[place]
    start, end = this.extent
    match edit.action:
        case "mark":
            result[place] = replace(this, outcome=outcome_of(edit.mark), excluded=edit.mark == EXCLUDE)
            return result
        case "start":
            result[place] = _trimmed(this, (time, end), filmed)
        case "end":
            result[place] = _trimmed(this, (start, time), filmed)
        case "subtasks":
            result[place] = replace(this, subtasks=_checked(edit.subtasks))
        case "split":  # An outcome is that of an ending, so it goes with the later part.
            first = replace(this, span=(start, time), outcome=None, judged=_recut(this))
            result[place : place + 1] = first, replace(this, span=(time, end), judged=_recut(this))
        case "join":
            result[place : place + 2] = [_joined(this, attempts[place + 1])]
        case "add":
            limit = min([one.extent[0] for one in attempts if one.extent[0] > time] + [filmed[1]])
            result.append(Annotation(this.task, span=(time, rounded(min(time + end - start, limit)))))
            result.sort(key=lambda one: one.extent)
    if any(one.extent[1] > later.extent[0] for one, later in pairwise(result)):
        raise EditError("that lies within another attempt: move that one's start or end first")
    for start, end in (one.extent for one in set(result).difference(attempts)):
        if min(end, filmed[1]) - max(start, filmed[0]) < SHORTEST or filmed[1] + 1 < time:
            raise EditError("that would leave an attempt without length: choose another moment")
    return [one.clipped() for one in result]


def _trimmed(attempt: Annotation, span: Span, filmed: Span) -> Annotation:
    """A subtask that reached an end goes on reaching it."""
    steps, (start, end) = list(attempt.subtasks), attempt.extent
    if steps and steps[0].start <= max(start, filmed[0]):
        steps[0] = replace(steps[0], start=span[0])
    if steps and steps[-1].end >= min(end, rounded(filmed[1])):
        steps[-1] = replace(steps[-1], end=span[1])
    return replace(attempt, span=span, subtasks=tuple(steps))


def _joined(first: Annotation, later: Annotation) -> Annotation:
    """A subtask that a split has cut in two becomes one again."""
    before, after = list(first.subtasks), list(later.subtasks)
    if before and after and before[-1].text == after[0].text:
        after[0] = replace(after[0], start=before.pop().start)
    span, excluded = (first.extent[0], later.extent[1]), first.excluded and later.excluded
    task, judged = first.task or later.task, _recut(first) or _recut(later)
    return Annotation(task, outcome_of(later.mark), span, (*before, *after), judged, excluded)


def _recut(attempt: Annotation) -> str:
    """A judge's mark is not for the new cut. With none at all, it would count as a demonstration."""
    return attempt.judged and "unsure"


def _checked(subtasks: Sequence[Segment]) -> tuple[Segment, ...]:
    steps = tuple(Segment(tidy(one.text), rounded(one.start), rounded(one.end)) for one in subtasks)
    if not all(one.text and not re.search(r"[\x00-\x1f\ud800-\udfff]", one.text) for one in steps):
        raise EditError("a subtask needs a name, in plain text")
    if any(one.end > later.start for one, later in pairwise(steps)):
        raise EditError("subtasks must not overlap")
    return steps
