"""One recording as the page shows it: what the files, the recording itself and the judge say."""

import hashlib
from bisect import bisect
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from egotsr_ros.data.annotations import Annotation
from egotsr_ros.data.annotations.attempts import Span
from egotsr_ros.data.sources.annotate import SAME_WITHIN, Clip
from egotsr_ros.data.sources.recording import Broken, Recording
from egotsr_ros.review.edits import EditError, rounded
from egotsr_ros.review.footage import Footage
from egotsr_ros.review.judging import Verdict


@dataclass
class Reel:
    """`version` is the board's, from when it last changed."""

    number: int
    footage: Footage
    clips: list[Clip]
    verdicts: list[Verdict] = field(default_factory=list)
    judged: bool = False
    """Whether the judge has got to its end."""
    version: int = 1

    @property
    def saved(self) -> list[Annotation]:
        return [clip.says.clipped() for clip in self.clips]

    @property
    def proposed(self) -> list[Annotation]:
        """The judge's cuts, until the files say how the recording is cut or how it ended."""
        first = self.clips[0].says
        if not self.judged or first.span or first.subtasks or first.mark:
            return []
        cuts = [(self._span(one), one.outcome) for one in self.verdicts if one.cut]
        limits = [start for (start, _), _ in cuts[1:]] + [self.footage.track.end]
        return [
            replace(first, span=(rounded(start), rounded(min(end, limit))), judged=outcome)
            for ((start, end), outcome), limit in zip(cuts, limits, strict=False)
        ]

    def seen(self, stamp: str) -> list[Annotation]:
        """Return the attempts that a page with this stamp shows."""
        for attempts in (self.proposed, self.saved):
            if attempts and _stamp(attempts) == stamp:
                return attempts
        raise EditError(f"{self.footage.entry.name} has been changed meanwhile: look at it again")

    def view(self) -> dict[str, Any]:
        """Until the recording is opened, it has no `end`, and what it states itself is missing."""
        name, track, proposed = self.footage.entry.name, self.footage.track, self.proposed
        attempts = proposed or self.saved
        names = [f"{name}/{place}" for place in range(len(proposed))] or [
            one.entry.name for one in self.clips
        ]
        verdicts = sorted(self.verdicts, key=self._span)
        return {
            "number": self.number,
            "version": self.version,
            "stamp": _stamp(attempts),
            "name": name,
            "opened": self.footage.recording is not None,
            "start": track.start,
            "end": track.end,
            "problem": track.problem if isinstance(track, Broken) else "",
            "proposed": bool(proposed),
            "verdicts": len(self.verdicts),
            "attempts": [self._attempt(*one, verdicts) for one in zip(names, attempts, strict=True)],
        }

    def curves(self, after: int) -> list[list[tuple[float, float, str, str]]]:
        """Return each verdict's estimates. Those on a held last frame count as made at the end."""
        verdicts = self.verdicts[after:]
        return [
            [(round(min(start + time, end), 3), *rest) for time, *rest in one.curve]  # type: ignore[misc]
            for one, (start, end) in zip(verdicts, map(self._span, verdicts), strict=True)
        ]

    def _attempt(self, name: str, says: Annotation, verdicts: Sequence[Verdict]) -> dict[str, Any]:
        own, track = self.footage.recording or Recording({}), self.footage.track
        start, end = max(says.extent[0], track.start), min(says.extent[1], track.end)
        steps = Annotation(span=(start, end), subtasks=says.subtasks or own.subtasks).clipped().subtasks
        verdict = self._verdict((start, end), verdicts)
        return {
            "name": name,
            "start": start,
            "end": end,
            "task": says.task or own.task,
            "mark": says.mark or (own.outcome.value if own.outcome else ""),
            "subtasks": list(map(asdict, steps)),
            "judged": verdict.outcome if verdict else says.judged or own.judged,
            "reason": verdict.reason if verdict else "",
            "doubt": verdict.doubt if verdict else None,
        }

    def _verdict(self, span: Span, in_order: Sequence[Verdict]) -> Verdict | None:
        place = bisect(in_order, span, key=self._span)
        for one in in_order[max(place - 1, 0) : place + 1]:
            start, end = self._span(one)
            if abs(start - span[0]) < SAME_WITHIN and abs(end - span[1]) < min(SAME_WITHIN, one.seconds / 4):
                return one
        return None

    def _span(self, verdict: Verdict) -> Span:
        return verdict.start, verdict.start + verdict.seconds


def _stamp(attempts: Sequence[Annotation]) -> str:
    return hashlib.sha256(repr([(one.span, one.subtasks) for one in attempts]).encode()).hexdigest()[:16]
