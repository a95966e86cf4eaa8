"""Applies annotations: those that lie with the recordings, then the file that was asked for."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from egotsr_ros.core import SourceError
from egotsr_ros.data.annotations import Annotation, read_annotations
from egotsr_ros.data.sources.discovery import discover, number
from egotsr_ros.data.sources.matching import Matched, Note, match, of_clips
from egotsr_ros.data.sources.recording import Entry, Recording, Stretch, UsageError
from egotsr_ros.data.sources.selection import Selection

FOLDER_FILE = "annotations.csv"
log = logging.getLogger(__name__)


def annotate(groups: Sequence[Sequence[Entry]], selection: Selection) -> list[list[Entry]]:
    """Return the groups numbered, with tasks, subtasks and outcomes filled in, and long recordings cut."""
    asked = None if selection.annotations is None else Path(selection.annotations).expanduser()
    lying = _folder_files(groups) if selection.folder_annotations else {}
    files = [_match_folder(path, own, selection) for path, own in lying.items() if not _same(path, asked)]
    groups = [number(group) for group in groups]
    if asked:
        recut = any(len(notes) > 1 for file in files for notes in file.notes.values())
        entries = [entry for group in groups for entry in group]
        files.append(match(asked, read_annotations(asked), entries, by_number=not recut))
    notes: dict[str, list[Note]] = {}
    for file in files:
        notes |= {name: _overrule(notes.get(name, []), own) for name, own in file.notes.items()}
    names = {entry.name for group in groups for entry in group}
    result = [_cut(group, notes) for group in groups]
    clips = [clip for group in result for clip in group if clip.name not in names]
    for file in files:
        late = of_clips(file, clips)
        result = [_cut(group, late.notes) for group in result]
        _report(file, late, asked=file.path is asked)
    return result


def _same(path: Path, other: Path | None) -> bool:
    return other is not None and path.resolve() == other.resolve()


def _folder_files(groups: Sequence[Sequence[Entry]]) -> dict[Path, list[Entry]]:
    """Return the entries that lie with or below each file. The nearer of two files comes later."""

    @cache
    def files_in(folder: Path) -> list[Path]:
        return [file for file in folder.glob("*.[cC][sS][vV]") if file.name.lower() == FOLDER_FILE]

    found: dict[Path, list[Entry]] = {}
    for entry in (entry for group in groups for entry in group):
        for folder in (entry.path, *entry.path.parents):
            for file in files_in(folder) if entry.home and folder.is_relative_to(entry.home) else ():
                found.setdefault(file, []).append(entry)
    return dict(sorted(found.items(), key=lambda item: len(item[0].parts)))


def _match_folder(path: Path, own: Sequence[Entry], selection: Selection) -> Matched:
    """Its names and numbers are those that its folder has as a source, however little of that was given."""
    try:
        written = read_annotations(path)
        if not any(entry.alone and entry.home == path.parent for entry in own):
            return match(path, written, number(own), whole=True)
        if any(entry.announced for entry in own):
            return match(path, written, own, by_number=False)._replace(unused={})
        peers = number([peer for group in discover([path.parent], selection) for peer in group])
        matched = match(path, written, peers, whole=True)
    except SourceError as error:
        raise UsageError(f"{error} (--no-folder-annotations leaves this file unread)") from error
    notes = {
        entry.name: matched.notes[peer.name]
        for peer in peers
        for entry in own
        if peer.name in matched.notes and _is_peer(entry, peer)
    }
    return matched._replace(notes=notes, among=len(own))


def _is_peer(entry: Entry, peer: Entry) -> bool:
    same_name = entry.name.rpartition("/")[2] == peer.name.rpartition("/")[2]
    return not {entry.path, *entry.views}.isdisjoint(peer.views) or (entry.path == peer.path and same_name)


def _overrule(old: Sequence[Note], new: Sequence[Note]) -> list[Note]:
    """What `new` leaves empty still holds, except for cuts that it makes anew."""
    if not old or (old[1:] and any(note.says.span or note.says.subtasks for note in new)):
        return list(new)
    merged = []
    for under, over in ((under, over) for under in old for over in new):
        says = replace(under.says, **{key: value for key, value in vars(over.says).items() if value})
        says = replace(says, excluded=over.says.excluded) if over.says.outcome else says
        timed = over.says.span or over.says.subtasks
        merged.append(Note(says, over.path if timed else under.path, over.name or under.name))
    return merged


def _report(file: Matched, late: Matched, asked: bool) -> None:
    if not (file.notes or late.notes) and asked:
        raise UsageError(
            f"{file.path} names none of these episodes: it has {min(late.unused)!r}, "
            f"and the recordings have names such as {file.example!r}"
        )
    if late.unused and (file.among > 1 or not (file.notes or late.notes)):
        count, first = len(late.unused), min(late.unused)
        log.warning("%s: no recording for %d of its episodes, such as %r", file.path, count, first)
    if len(file.notes) < file.among or not asked:
        log.info("%s describes %d of the %d episodes", file.path, len(file.notes), file.among)
    if split := [name for name, notes in file.notes.items() if notes[1:]]:
        log.info(
            "%s splits %s into %d episodes%s; the steps of one episode need its name and a 'subtask'",
            file.path.name,
            split[0],
            len(file.notes[split[0]]),
            f", and splits {len(split) - 1} more" if split[1:] else "",
        )


def _cut(group: Sequence[Entry], notes: Mapping[str, Sequence[Note]]) -> list[Entry]:
    clips = [clip for entry in group for clip in _clips(entry, notes.get(entry.name, ()))]
    named = any(note.name for entry in group for note in notes.get(entry.name, ()))
    if named or len(clips) > len(group):
        return number([replace(clip, number=None) for clip in clips], by_position=not named)
    return clips


def _clips(entry: Entry, notes: Sequence[Note]) -> Iterator[Entry]:
    if not notes:
        yield entry
    whole = replace(entry, load=cache(entry.load)) if notes[1:] else entry
    for position, note in enumerate(notes):
        name = note.name or (f"{entry.name}/{position}" if notes[1:] else entry.name)
        says = note.says
        yield replace(
            entry,
            name=name,
            load=partial(_apply, whole, says, note.path),
            stretch=Stretch(entry.name, *says.span) if says.span else entry.stretch,
            excluded=says.excluded or (entry.excluded and not says.outcome),
        )


def _apply(entry: Entry, note: Annotation, path: Path) -> Recording:
    recording = entry.load()
    length = recording.seconds
    starts = [step.start for step in note.subtasks] + [note.span[0] if note.span else 0.0]
    ends = [step.end for step in note.subtasks] + [note.span[1] if note.span else 0.0]
    # People round an end up, but one far beyond the recording is in another unit.
    latest = 1.5 * length + 5
    late = [time for time in starts if time >= length]
    late += [time for time in ends if latest < time < math.inf]
    if length and late:
        advice = "times are seconds, m:ss or h:mm:ss"
        if entry.announced:
            advice += ", from the start of this clip and not of its bag"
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
        judged=note.judged or recording.judged,
    )
    return recording.cut(*note.span) if note.span else recording
