"""Which part of the recordings the user wants."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from egotsr_ros.core import SourceError

CHANNELS = ("rgb", "bgr")
TURNS = ("0", "90", "180", "270", "flip")
MIN_FPS, MAX_FPS = 0.01, 1000.0


@dataclass(frozen=True)
class Selection:
    """The options that every command which reads recordings shares."""

    camera: str | None = None
    episodes: str | None = None
    """Numbers and inclusive ranges, such as '0,3,10-19'. One after a ^ is left out."""
    task: str | None = None
    """Replaces the instruction of every episode."""
    task_topic: str | None = None
    annotations: Path | None = None
    fps: float | None = None
    """The frames a second of HDF5 files and folders of frames, in place of any that they give."""
    channels: str | None = None
    """'bgr' for recordings whose red and blue are swapped."""
    folder_annotations: bool = True
    """Whether to read each `annotations.csv` that lies with the recordings. `annotations` overrules them."""
    layout: str | None = None
    """Which files are one episode's cameras, such as '{episode}/{camera}.mp4'."""
    turn: str | None = None
    """What makes the stored pictures upright: degrees clockwise, or 'flip' to swap top and bottom."""
    split: bool = True
    """Whether a recording may hold many attempts. Otherwise each is taken for one."""

    def __post_init__(self) -> None:
        if self.fps is not None and not MIN_FPS <= self.fps <= MAX_FPS:
            raise SourceError(f"--fps must be {MIN_FPS:g} to {MAX_FPS:g} frames a second, not {self.fps:g}")
        if self.channels not in (None, *CHANNELS):
            raise SourceError(f"--channels is rgb or bgr, not {self.channels!r}")
        if self.turn not in (None, *TURNS):
            raise SourceError(f"--turn is one of {', '.join(map(repr, TURNS))}, not {self.turn!r}")


def choose_fps(selection: Selection, stored: Any, usual: float, kind: str) -> tuple[float, str]:
    """Return the rate that was asked for, else the `stored` one, else the `usual` one and a note on that."""
    if selection.fps is None and stored is None:
        return usual, f"{kind} without a rate are taken at {usual:g} frames a second: --fps gives theirs"
    if not MIN_FPS <= (fps := float(selection.fps or stored)) <= MAX_FPS:
        raise ValueError(f"its rate is {fps:g} frames a second; --fps gives another")
    return fps, ""


class Numbers(NamedTuple):
    """What `--episodes` asks for. With nothing `wanted`, all are."""

    wanted: list[range]
    unwanted: list[range]


def parse_numbers(text: str) -> Numbers:
    """Read '0,3,10-19,^15'."""
    numbers = Numbers([], [])
    for part in re.split(r"[,\s]+", re.sub(r"\s*[-\u2013]\s*", "-", text).strip(", ")):
        match = re.fullmatch(r"\^?(\d{1,18})(?:-(\d{1,18}))?", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise SourceError(
                f"--episodes takes numbers and rising ranges such as 0,3,10-19,^15, not {text!r}"
            )
        numbers[part.startswith("^")].append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return numbers


def format_numbers(numbers: Iterable[int], whole: bool = False) -> str:
    """Write numbers the way that `parse_numbers` reads them, and unless `whole`, only a few runs."""
    parts = []
    for _, run in groupby(enumerate(sorted(set(numbers))), lambda item: item[1] - item[0]):
        first, *rest = (number for _, number in run)
        parts.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ",".join(parts if whole or len(parts) <= 12 else [*parts[:10], "...", parts[-1]])
