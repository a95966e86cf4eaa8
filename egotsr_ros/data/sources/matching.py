"""Finds the recording that each `episode` of an annotations file means."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from egotsr_ros.core import SourceError
from egotsr_ros.data.annotations import Annotation
from egotsr_ros.data.annotations.cells import as_cell
from egotsr_ros.data.annotations.rows import tidy
from egotsr_ros.data.sources import rosbag
from egotsr_ros.data.sources.files import stem
from egotsr_ros.data.sources.recording import Entry, UsageError
from egotsr_ros.data.sources.selection import Selection
from egotsr_ros.data.sources.views import is_video

_NO_NUMBER = "\0"
Written = Mapping[str, Sequence[Annotation]]


class Note(NamedTuple):
    """What a file says of one attempt."""

    says: Annotation
    path: Path
    label: str
    """What the file has under `episode`."""
    name: str = ""
    """A new name for this stretch of the recording."""


class Matched(NamedTuple):
    """An annotations file, laid beside the recordings."""

    path: Path
    notes: Mapping[str, Sequence[Note]]
    """By the recording's name."""
    unused: Written
    among: int
    """How many recordings it could have named."""
    example: str
    """The name of one of them."""


def match(
    path: Path, written: Written, entries: Sequence[Entry], by_number: bool = True, whole: bool = False
) -> Matched:
    """Refuse a label that could mean two recordings. With `whole`, the entries are all of their folder's."""
    by_key = _by_key(entries)
    beside = _neighbours(entries[0].path, written) if len(entries) == 1 and not whole else {}
    if len(entries) == 1 and not beside and _cuts_it(written, by_key):
        return Matched(path, {entries[0].name: _stretches(written, path)}, {}, 1, entries[0].name)
    if len(entries) == 1:
        by_key[""] = list(entries)
    elif "" in written:
        raise UsageError(f"{path} must say which of the {len(entries)} recordings it means, under 'episode'")

    holders: dict[str, tuple[int, str]] = {}
    for entry in reversed(entries):
        for key, count in _numbers(entry.name).items():
            if count >= holders.get(key, (0, ""))[0]:
                holders[key] = count, entry.name
    labels: dict[str, str] = {}
    for label in written:
        key = _number_key(label)
        if not by_number and key != _NO_NUMBER and _key(label) not in by_key:
            raise UsageError(f"{path}: cutting has changed the numbers, so write a name for episode {label}")
        found = by_key.get(_key(label)) or by_key.get(key, [])
        found = [entry for entry in found if entry.name == label] or found
        if len(found) > 1:
            raise UsageError(
                f"{path}: episode {label!r} could be {found[0].name} or {found[1].name}: write its path"
            )
        if found and _key(label) not in by_key:
            count, holder = holders.get(key, (0, ""))
            if key in beside or count > _numbers(found[0].name)[key]:
                raise UsageError(
                    f"{path}: episode {label!r} could be {beside.get(key, holder)}, by its name, or "
                    f"{found[0].name}, by its position: write names under 'episode'"
                )
        if found and labels.setdefault(found[0].name, label) != label:
            raise UsageError(
                f"{path}: {labels[found[0].name]!r} and {label!r} name the same episode: keep one"
            )
    notes = {name: [Note(says, path, label) for says in written[label]] for name, label in labels.items()}
    unused = {label: written[label] for label in written.keys() - labels.values()}
    return Matched(path, notes, unused, len(entries), entries[0].name)


def of_clips(file: Matched, clips: Sequence[Entry]) -> Matched:
    """Match a file's unused rows that have no times to the clips that annotations have cut."""
    by_key, notes, unused = _by_key(clips), {}, dict(file.unused)
    for label, (says, *more) in file.unused.items():
        if len(found := by_key.get(_key(label), [])) == 1 and not more and not _span(says):
            notes[found[0].name] = [Note(says, file.path, label)]
            del unused[label]
    return file._replace(notes=notes, unused=unused)


def labels_for(entry: Entry, folder: Path | None) -> list[str]:
    """Return what a new row could call an entry, the plainest first. A `folder`'s file starts from there."""
    last = entry.name.rpartition("/")[2]
    parts = [*entry.path.parts[:-1], stem(entry.path), *[last] * (not entry.path.name.startswith(last))]
    tails = ["/".join(parts[first:]) for first in range(len(folder.parts) if folder else len(parts), 0, -1)]
    labels = filter(None, [*tails[:1], entry.name, *tails[1:], str(entry.path)])
    return list(dict.fromkeys(form for one in labels for form in (as_cell(one), one)))


def _by_key(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    by_key: dict[str, list[Entry]] = {}
    for entry in entries:
        for key in _keys(entry):
            by_key.setdefault(key, []).append(entry)
    return by_key


def _key(text: str) -> str:
    return tidy(text).replace("\\", "/").strip("/").removeprefix("./").casefold()


def _number_key(label: str) -> str:
    digits = label.removesuffix(".0")
    return f"\0{int(digits)}" if digits.isdecimal() else _NO_NUMBER


def _numbers(name: str) -> Counter[str]:
    """Count the numbers in a name, so that the 1 of cam1_take_1 outweighs that of cam1_take_2."""
    return Counter(map(_number_key, re.findall(r"\d+", name)))


def _neighbours(path: Path, labels: Iterable[str]) -> dict[str, str]:
    """Return, by key, the recordings beside `path` that the labels name or give the number of."""
    wanted = {key for label in labels for key in (_key(label).rpartition("/")[2], _number_key(label))}
    own, found = stem(path), {}
    with suppress(OSError):
        for other in path.parent.iterdir():
            name = stem(other)
            keys = {_key(name), _key(other.name)}
            if re.split(r"\d+", name) == re.split(r"\d+", own):
                keys.update(_numbers(name) - _numbers(own))
            keys &= wanted
            with suppress(SourceError):
                if keys and other != path and (is_video(other) or rosbag.find(other, Selection())):
                    found.update(dict.fromkeys(keys, name))
    return found


def _keys(entry: Entry) -> set[str]:
    """Return the ways to name an entry: its number, and any tail of its name or of its file's path."""
    paths = [entry.name.split("/")]
    if entry.path.name.startswith(paths[0][-1]):
        paths += [list(entry.path.parts[1:]), list(entry.path.with_suffix("").parts[1:])]
    else:  # One of a dataset's episodes, or a clip of a recording.
        paths.append([*entry.path.parts[1:-1], stem(entry.path), paths[0][-1]])
    tails = {_key("/".join(parts[first:])) for parts in paths for first in range(len(parts))}
    return tails | {_number_key(str(entry.number))}


def _span(note: Annotation) -> tuple[float, float] | None:
    return note.span or ((note.subtasks[0].start, note.subtasks[-1].end) if note.subtasks else None)


def _cuts_it(written: Written, keys: Mapping[str, object]) -> bool:
    """Say whether the file's episodes are stretches of the only recording, under names of their own."""
    notes = [note for attempts in written.values() for note in attempts]
    spans = sorted(span for span in map(_span, notes) if span)
    if len(spans) < len(notes) or any(_key(label) in keys for label in written):
        return False
    if any(note.judged for note in notes):  # A command wrote it, for another recording.
        return False
    if len(written) == 1:
        label = next(iter(written))
        return bool(label and notes[0].span and _number_key(label) not in keys)
    return all(
        start < following and (end <= following or math.isinf(end))
        for (start, end), (following, _) in pairwise(spans)
    )


def _stretches(written: Written, path: Path) -> list[Note]:
    named = sorted(
        (span, f"{label}/{position}" if attempts[1:] else label, label, says)
        for label, attempts in written.items()
        for position, says in enumerate(attempts)
        if (span := _span(says))
    )
    limits = [start for (start, _), *_ in named[1:]] + [math.inf]
    return [
        Note(replace(says, span=(start, min(end, limit))), path, label, name)
        for ((start, end), name, label, says), limit in zip(named, limits, strict=True)
    ]
