"""Applies an annotations file to the recordings that it names."""

import logging
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

from egotsr_ros.core import SourceError
from egotsr_ros.data.annotations import Annotation, read_annotations
from egotsr_ros.data.sources import rosbag, video
from egotsr_ros.data.sources.discovery import number, stem
from egotsr_ros.data.sources.recording import Entry, Recording, UsageError
from egotsr_ros.data.sources.selection import Selection

log = logging.getLogger(__name__)


def annotate(groups: Sequence[Sequence[Entry]], path: Path) -> list[list[Entry]]:
    """Return the groups with tasks, subtasks and outcomes filled in, and long recordings cut."""
    written = read_annotations(path)
    entries = [entry for group in groups for entry in group]
    by_key: dict[str, list[Entry]] = {}
    for entry in entries:
        for key in _keys(entry):
            by_key.setdefault(key, []).append(entry)
    beside = _neighbours(entries[0].path, written) if len(entries) == 1 else {}
    if len(entries) == 1 and not beside and _cuts_it(written, by_key):
        parts = _cut(entries[0], written, path)
        _note_split(path, {entries[0].name: len(parts)})
        return [parts]
    if len(entries) == 1:
        by_key[""] = entries
    elif "" in written:
        raise UsageError(f"{path} must say which of the {len(entries)} recordings it means, under 'episode'")

    holders: dict[str, tuple[int, str]] = {}
    for entry in reversed(entries):
        for key, count in _numbers(entry.name).items():
            if count >= holders.get(key, (0, ""))[0]:
                holders[key] = count, entry.name
    labels: dict[str, str] = {}
    for label in written:
        found = by_key.get(_key(label)) or by_key.get(_number_key(label), [])
        found = [entry for entry in found if entry.name == label] or found
        if len(found) > 1:
            raise UsageError(f"{path}: episode {label!r} could be {found[0].name} or {found[1].name}")
        if found and _key(label) not in by_key:
            key = _number_key(label)
            count, holder = holders.get(key, (0, ""))
            if key in beside or count > _numbers(found[0].name)[key]:
                raise UsageError(
                    f"{path}: episode {label!r} could be {beside.get(key, holder)}, by its name, or "
                    f"{found[0].name}, by its position: write names under 'episode'"
                )
        if found and labels.setdefault(found[0].name, label) != label:
            raise UsageError(f"{path}: {labels[found[0].name]!r} and {label!r} name the same episode")
    verdicts = _of_parts([one for one in entries if one.name in labels], labels, written)
    unused = sorted(written.keys() - labels.values() - set(verdicts.values()))
    if not labels:
        raise UsageError(
            f"{path} names none of these episodes: it has {unused[0]!r}, "
            f"and the recordings have names such as {entries[0].name!r}"
        )
    if unused and len(entries) > 1:
        log.warning("%s: no recording for %d of its episodes, such as %r", path.name, len(unused), unused[0])
    if len(labels) < len(entries):
        log.info("%s describes %d of the %d episodes", path.name, len(labels), len(entries))
    _note_split(path, {name: len(written[label]) for name, label in labels.items()})

    result = []
    for group in groups:
        parts = [
            part
            for entry in group
            for part in (
                _parts(entry, written[labels[entry.name]], path) if entry.name in labels else [entry]
            )
        ]
        parts = [
            next(_parts(part, written[verdicts[part.name]], path)) if part.name in verdicts else part
            for part in parts
        ]
        if len(parts) > len(group):
            parts = number([replace(part, number=None) for part in parts], by_position=True)
        result.append(parts)
    return result


def _of_parts(
    entries: Sequence[Entry], labels: Mapping[str, str], written: Mapping[str, Sequence[Annotation]]
) -> dict[str, str]:
    """Return, by a part's name, the label of a row without times that is about one of the file's own cuts."""
    free = {_key(label): label for label, notes in written.items() if not any(map(_span, notes))}
    free = {key: label for key, label in free.items() if "/" in key and label not in labels.values()}
    found = {}
    for entry in entries:
        count = len(written[labels[entry.name]])
        for name in (f"{entry.name}/{position}" for position in range(count) if count > 1):
            if keys := sorted(_keys(replace(entry, name=name)) & free.keys()):
                found[name] = free[keys[0]]
    return found


def _note_split(path: Path, parts: Mapping[str, int]) -> None:
    if split := [name for name, count in parts.items() if count > 1]:
        log.info(
            "%s splits %s into %d episodes%s; the steps of one episode need its name and a 'subtask'",
            path.name,
            split[0],
            parts[split[0]],
            f", and splits {len(split) - 1} more" if split[1:] else "",
        )


def _key(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\\", "/").strip("/").removeprefix("./").casefold()


def _number_key(label: str) -> str:
    digits = label.removesuffix(".0")
    return f"\0{int(digits)}" if digits.isdecimal() else "\0"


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
                if keys and other != path and any(one.find(other, Selection()) for one in (video, rosbag)):
                    found.update(dict.fromkeys(keys, name))
    return found


def _keys(entry: Entry) -> set[str]:
    """Return the ways to name an entry: its number, and any tail of its name or of its file's path."""
    paths = [entry.name.split("/")]
    if entry.path.name.startswith(paths[0][-1]):
        paths += [list(entry.path.parts[1:]), list(entry.path.with_suffix("").parts[1:])]
    else:  # One of a dataset's episodes, or a part of a recording.
        paths.append([*entry.path.parts[1:-1], stem(entry.path), paths[0][-1]])
    tails = {_key("/".join(parts[first:])) for parts in paths for first in range(len(parts))}
    return tails | {_number_key(str(entry.number))}


def _span(note: Annotation) -> tuple[float, float] | None:
    return note.span or ((note.subtasks[0].start, note.subtasks[-1].end) if note.subtasks else None)


def _cuts_it(written: Mapping[str, Sequence[Annotation]], keys: Mapping[str, object]) -> bool:
    """Say whether the file's episodes are stretches of the only recording, under names of their own."""
    notes = [note for attempts in written.values() for note in attempts]
    spans = sorted(span for span in map(_span, notes) if span)
    if len(spans) < len(notes) or any(_key(label) in keys for label in written):
        return False
    if len(written) == 1:
        label = next(iter(written))
        return bool(label and notes[0].span and _number_key(label) not in keys)
    return all(
        start < following and (end <= following or math.isinf(end))
        for (start, end), (following, _) in pairwise(spans)
    )


def _cut(entry: Entry, written: Mapping[str, Sequence[Annotation]], path: Path) -> list[Entry]:
    named = sorted(
        (span, label if len(notes) == 1 else f"{label}/{position}", note)
        for label, notes in written.items()
        for position, note in enumerate(notes)
        if (span := _span(note))
    )
    whole = replace(entry, load=cache(entry.load))
    limits = [start for (start, _), _, _ in named[1:]] + [math.inf]
    parts = [
        Entry(name, entry.path, partial(_apply, whole, replace(note, span=(start, min(end, limit))), path))
        for ((start, end), name, note), limit in zip(named, limits, strict=True)
    ]
    return number(parts)


def _parts(entry: Entry, notes: Sequence[Annotation], path: Path) -> Iterator[Entry]:
    whole = entry if len(notes) == 1 else replace(entry, load=cache(entry.load))
    for position, note in enumerate(notes):
        name = entry.name if len(notes) == 1 else f"{entry.name}/{position}"
        yield replace(entry, name=name, load=partial(_apply, whole, note, path))


def _apply(entry: Entry, note: Annotation, path: Path) -> Recording:
    recording = entry.load()
    length = max((track.end for track in recording.tracks.values()), default=0.0)
    starts = [step.start for step in note.subtasks] + [note.span[0] if note.span else 0.0]
    ends = [step.end for step in note.subtasks] + [note.span[1] if note.span else 0.0]
    # People round an end up, but one far beyond the recording is in another unit.
    latest = 1.5 * length + 5
    late = [time for time in starts if time >= length]
    late += [time for time in ends if latest < time < math.inf]
    if length and late:
        advice = "times are seconds, m:ss or h:mm:ss"
        if entry.announced:
            advice += ", from the start of this part and not of its bag"
        if late[0] % 60 == 0 and late[0] / 60 <= latest:
            minutes, seconds = divmod(int(late[0] / 60), 60)
            advice += (
                f". A spreadsheet saves a typed {minutes}:{seconds:02} as {minutes:02}:{seconds:02}:00, "
                "so type plain seconds there"
            )
        raise UsageError(
            f"{path}: {late[0]:g} s is past the end of {entry.name}, which lasts {length:.1f} s; {advice}"
        )
    recording = replace(
        recording,
        task=note.task or recording.task,
        subtasks=note.subtasks or recording.subtasks,
        outcome=note.outcome or recording.outcome,
    )
    return recording.cut(*note.span) if note.span else recording
