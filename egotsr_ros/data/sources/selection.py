"""Which part of the recordings the user wants."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from egotsr_ros.core import SourceError


@dataclass(frozen=True)
class Selection:
    """The options that every command which reads recordings shares."""

    camera: str | None = None
    episodes: str | None = None
    """Numbers and inclusive ranges, such as '0,3,10-19'."""
    task: str | None = None
    """Replaces the instruction of every episode."""
    task_topic: str | None = None
    annotations: Path | None = None


def parse_numbers(text: str) -> list[range]:
    """Read '0,3,10-19'."""
    ranges = []
    for part in re.split(r"[,\s]+", re.sub(r"\s*[-\u2013]\s*", "-", text).strip(", ")):
        match = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise SourceError(f"--episodes takes numbers and rising ranges such as 0,3,10-19, not {text!r}")
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return ranges


def format_numbers(numbers: Iterable[int], whole: bool = False) -> str:
    """Write numbers the way that `parse_numbers` reads them, and unless `whole`, only a few runs."""
    parts = []
    for _, run in groupby(enumerate(sorted(set(numbers))), lambda item: item[1] - item[0]):
        first, *rest = (number for _, number in run)
        parts.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ",".join(parts if whole or len(parts) <= 12 else [*parts[:10], "...", parts[-1]])
