"""Reads the times and outcomes that people type."""

import math
import re
from collections.abc import Iterable

from egotsr_ros.core import Outcome, SourceError
from egotsr_ros.core.output import is_formula

_OUTCOMES = {
    **dict.fromkeys(("success", "successful", "succeeded", "ok", "pass", "passed"), Outcome.SUCCESS),
    **dict.fromkeys(("yes", "y", "true", "1"), Outcome.SUCCESS),
    **dict.fromkeys(("failure", "fail", "failed", "no", "n", "false", "0"), Outcome.FAILURE),
}
EXCLUDE = "exclude"
"""Stands in place of an outcome, for an episode that no command is to use."""
_EXCLUDING = (EXCLUDE, "excluded", "skip", "leave out", "leave-out")
MARKS = ("", "success", "failure", EXCLUDE)
"""What an outcome's cell may mean. Among the rows of one attempt, each overrules those before it."""
JUDGED = ("success", "failure", "unsure")
_TIME = re.compile(
    r"(?:(?:(\d{1,3}):)?(\d{1,4}):(?=[0-5]\d(?!\d)))?"  # hours and minutes
    r"((?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d\d?)?)"  # seconds
    r" ?(?:s|secs?)?"
)


def parse_time(text: str, line: int) -> float | None:
    """Return the seconds in '90', '1,5', '1:30' or '0:01:30.5', or None for an empty cell."""
    if not text:
        return None
    match = _TIME.fullmatch(text.casefold())
    if not match:
        raise SourceError(f"line {line}: {text[:40]!r} is not a time; write seconds (90.5) or m:ss (1:30.5)")
    hours, minutes, seconds = match.groups("0")
    return int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))


def like_outcomes(texts: Iterable[str]) -> bool:
    """Say whether a column holds nothing but outcomes, or any plain word for failure."""
    words = set(map(_word, texts))
    return words <= _OUTCOMES.keys() or not words.isdisjoint(("fail", "failed", "failure"))


def parse_outcome(text: str, line: int) -> Outcome | None:
    """Return the outcome that a word stands for, or None for an empty cell."""
    outcome = outcome_of(text)
    if text and outcome is None and not excludes(text):
        raise SourceError(
            f"line {line}: the outcome {text[:40]!r} is neither 'success' nor 'failure', nor {EXCLUDE!r}"
        )
    return outcome


def excludes(text: str) -> bool:
    """Say whether an outcome's cell leaves its episode out."""
    return _word(text) in _EXCLUDING


def mark_of(text: str) -> str:
    """Return one of `MARKS`."""
    return EXCLUDE if excludes(text) else outcome.value if (outcome := outcome_of(text)) else ""


def judged_of(text: str) -> str:
    """Return one of `JUDGED`, or nothing for any other text."""
    return _word(text) if _word(text) in JUDGED else ""


def outcome_of(text: str) -> Outcome | None:
    """Return the outcome that a word stands for, or None for any other text."""
    return _OUTCOMES.get(_word(text))


def _word(text: str) -> str:
    return text.casefold().removesuffix(".0").rstrip(".")


def round_down(time: float) -> float:
    """Round to a millisecond, so that a cut at a frame's time stays before that frame."""
    return math.floor(time * 1000 + 0.05) / 1000


def as_cell(name: str) -> str:
    """Return an episode's name in a form that a spreadsheet neither changes as a number nor runs."""
    return f"./{name}" if is_formula(name) or name.isdecimal() else name
