"""Describes frames in words for the `cot` stage: from a table, or from the robot's own joints."""

import csv
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from egotsr_ros.core import Episode, SourceError
from egotsr_ros.data.annotations.cells import parse_time
from egotsr_ros.data.shards.reasoning import MAX_TEXT

COLUMNS = ("episode", "time", "text")
GRIPPER = re.compile(r"grip|finger|hand|jaw", re.IGNORECASE)
GRIPPERS, JOINTS = 2, 3
"""Only those that move the most are named, since every word costs training time."""
SLACK = 0.005

Table = Mapping[str, Sequence[tuple[float, str]]]


def from_joints(episode: Episode, times: Sequence[float]) -> list[str]:
    """Return the positions in the dataset's own units, since it does not say which end is open."""
    positions = episode.joints(times) if episode.joints else {}
    moving = sorted(
        (name for name, values in positions.items() if np.isfinite(values).all()),
        key=lambda name: -np.ptp(positions[name]),
    )
    grippers = [name for name in moving if GRIPPER.search(name)]
    chosen = sorted(grippers[:GRIPPERS]) + sorted([name for name in moving if name not in grippers][:JOINTS])
    return [
        ", ".join(f"{name} {float(f'{positions[name][frame]:.2g}'):g}" for name in chosen)
        for frame in range(len(times))
    ]


def from_table(rows: Sequence[tuple[float, str]], times: Sequence[float]) -> list[str]:
    """A row holds from its time until the next row's."""
    places = np.searchsorted([time for time, _ in rows], np.add(times, SLACK), side="right")
    return [rows[place - 1][1] if place else "" for place in places]


def read_table(path: Path, episodes: Sequence[str]) -> Table:
    """Read a CSV of `COLUMNS`, into each episode's rows in order of time."""
    table: dict[str, dict[float, str]] = defaultdict(dict)
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            written = file.readlines()
            separator = max(",;\t", key=next((line for line in written if line.strip()), "").count)
            reader = csv.reader(written, delimiter=separator, skipinitialspace=True, strict=True)
            lines = ([" ".join(cell.split()) for cell in cells] for cells in reader if "".join(cells).strip())
            header = [title.lower() for title in next(lines, [])]
            if any(header.count(name) != 1 for name in COLUMNS):
                raise SourceError(f"its first line must be {separator.join(COLUMNS)}")
            for cells in lines:
                if len(cells) < max(map(header.index, COLUMNS)) + 1 or any(cells[len(header) :]):
                    raise SourceError(
                        f"line {reader.line_num} has {len(cells)} cells: quote text with {separator!r}"
                    )
                name, when, text = (cells[header.index(column)] for column in COLUMNS)
                time = parse_time(when, reader.line_num)
                if time is None or len(text) > MAX_TEXT or table[name].setdefault(time, text) != text:
                    raise SourceError(
                        f"line {reader.line_num} needs a time of its own, and at most {MAX_TEXT} characters"
                    )
    except UnicodeDecodeError as error:
        raise SourceError(f"{path} is not UTF-8: save it as CSV UTF-8") from error
    except (SourceError, csv.Error) as error:
        raise SourceError(f"{path}: {error}") from error
    if table.keys().isdisjoint(episodes):
        raise SourceError(f"{path} describes none of the episodes, which have names such as {episodes[0]}")
    return {name: sorted(rows.items()) for name, rows in table.items()}
