"""Applies annotations: those that lie with the recordings, then the file that was asked for."""

import logging
import math
import os
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import chain, pairwise, product
from pathlib import Path
from typing import NamedTuple

from egotsr_ros.core import SourceError
from egotsr_ros.data.annotations import Annotation, read_annotations
from egotsr_ros.data.annotations.attempts import overlap
from egotsr_ros.data.sources.discovery import discover, number
from egotsr_ros.data.sources.matching import Matched, Note, labels_for, match, of_clips
from egotsr_ros.data.sources.recording import Entry, Recording, Stretch, UsageError
from egotsr_ros.data.sources.selection import Selection

FOLDER_FILE = "annotations.csv"
SAME_WITHIN = 1.5
"""Seconds. An attempt whose start or end has moved further is another one."""
Drafts = Mapping[Path, bytes]
"""What to take some files to hold, in place of reading them. An empty one is taken to be absent."""
log = logging.getLogger(__name__)


class Clip(NamedTuple):
    """One attempt of a recording, and all that the files say of it."""

    entry: Entry
    says: Annotation


class Annotated(NamedTuple):
    """The recordings, as the annotations files make them."""

    groups: list[list[Entry]]
    clips: dict[str, list[Clip]]
    """By the recording's name."""
    files: list[tuple[Matched, Matched]]
    """What each says of whole recordings, and of the clips that were cut from them."""


def annotate(groups: Sequence[Sequence[Entry]], selection: Selection) -> list[list[Entry]]:
    """Return the groups numbered, with tasks, subtasks and outcomes filled in, and long recordings cut."""
    annotator = Annotator(groups, selection)
    annotated = annotator.apply({})
    annotator.report(annotated)
    return annotated.groups


class Annotator:
    """Lays the files on the same recordings as often as they change. It opens no recording."""

    def __init__(self, groups: Sequence[Sequence[Entry]], selection: Selection) -> None:
        self.asked = None if selection.annotations is None else Path(selection.annotations).expanduser()
        self._groups = [number(group) for group in groups]
        self._below: dict[Path, list[Entry]] = {}
        for entry in chain(*groups) if selection.folder_annotations else ():
            for folder in _folders(entry):
                self._below.setdefault(folder, []).append(entry)
        self._at_first = cache(lambda folder: sorted(_files_in(folder), reverse=True))
        self._peers = cache(lambda folder: number(list(chain(*discover([folder], selection)))))

    def file_for(self, entry: Entry) -> Path:
        """Return the file that has the last word on a recording, or that would if it were there."""
        lying = (file for folder in _folders(entry) for file in self._at_first(folder))
        return self.asked or next(lying, (entry.home or entry.path.parent) / FOLDER_FILE)

    def labels(self, entry: Entry) -> list[str]:
        """Return what a new row of that file could call it. One given alone has its folder's name for it."""
        if self.asked:
            return labels_for(entry, None)
        folder, places = self.file_for(entry).parent, {entry.path, *_places(entry)}
        peers = self._peers(folder) if entry.alone and entry.home == folder and not entry.announced else []
        return labels_for(next((one for one in peers if not places.isdisjoint(_places(one))), entry), folder)

    def lying(self) -> list[Path]:
        """Return the files that lie with the recordings."""
        return [file for folder in self._below for file in _files_in(folder)]

    def apply(self, drafts: Drafts) -> Annotated:
        """Read the files, the nearer of two later, and last the one that was asked for."""
        files = []
        for path in sorted({*self.lying(), *drafts}, key=lambda path: (len(path.parts), path)):
            if drafts.get(path) != b"" and not _same(path, self.asked):
                files.append(self._match_folder(path, drafts.get(path)))
        entries = list(chain(*self._groups))
        if self.asked and drafts.get(self.asked) != b"":
            recut = any(len(notes) > 1 for file in files for notes in file.notes.values())
            written = read_annotations(self.asked, drafts.get(self.asked))
            files.append(match(self.asked, written, entries, by_number=not recut))
        notes: dict[str, list[Note]] = {}
        for file in files:
            notes |= {name: _overrule(notes.get(name, []), own) for name, own in file.notes.items()}
        result = [_cut(group, notes) for group in self._groups]
        names = {entry.name for entry in entries}
        lates = [of_clips(file, [one for one in chain(*result) if one.name not in names]) for file in files]
        for late in lates:
            result = [_cut(group, late.notes) for group in result]
        cut, clips = chain(*result), dict[str, list[Clip]]()
        for entry in entries:
            for says in [note.says for note in notes.get(entry.name, ())] or [Annotation()]:
                clip = next(cut)
                later = (note.says for late in lates for note in late.notes.get(clip.name, ()))
                clips.setdefault(entry.name, []).append(Clip(clip, reduce(_over, later, says)))
        return Annotated(result, clips, list(zip(files, lates, strict=True)))

    def report(self, annotated: Annotated) -> None:
        """Say what each file did, and refuse one that was asked for and did nothing."""
        for file, late in annotated.files:
            _report(file, late, asked=file.path is self.asked)

    def _match_folder(self, path: Path, draft: bytes | None) -> Matched:
        """Its names and numbers are those that its folder has as a source, however little of it was given."""
        own = self._below[path.parent]
        try:
            written = read_annotations(path, draft)
            if not any(entry.alone and entry.home == path.parent for entry in own):
                return match(path, written, number(own), whole=True)
            if any(entry.announced for entry in own):
                return match(path, written, own, by_number=False)._replace(unused={})
            peers = self._peers(path.parent)
            matched = match(path, written, peers, whole=True)
        except SourceError as error:
            raise UsageError(f"{error} (--no-folder-annotations leaves this file unread)") from error
        described = {
            place: peer.name for peer in peers if peer.name in matched.notes for place in _places(peer)
        }
        notes = {
            entry.name: matched.notes[described[place]]
            for entry in own
            for place in (entry.path, *_places(entry))
            if place in described
        }
        return matched._replace(notes=notes, among=len(own))


def _same(path: Path, other: Path | None) -> bool:
    return other is not None and path.resolve() == other.resolve()


def _folders(entry: Entry) -> list[Path]:
    """Return where a file would describe this entry, the nearest first."""
    folders = [entry.path, *entry.path.parents]
    return folders[: folders.index(entry.home) + 1] if entry.home in folders else []


def _files_in(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [folder / name for name in os.listdir(folder) if name.lower() == FOLDER_FILE]  # noqa: PTH208
    return []


def _places(entry: Entry) -> list[object]:
    """Return what tells a recording from others, whichever source it was found through."""
    return [*entry.views, (entry.path, entry.name.rpartition("/")[2])]


def _overrule(old: Sequence[Note], new: Sequence[Note]) -> list[Note]:
    """What `new` leaves empty still holds, except for cuts that it makes anew."""
    if not old:
        return list(new)
    if old[1:] and any(note.says.span or note.says.subtasks for note in new):
        return [over._replace(says=_over(_same_attempt(old, over.says), over.says)) for over in new]
    merged = []
    for under, over in product(old, new):
        # It is another attempt, or one of several that a judge found in what was taken for one.
        whole = over.says.judged and not under.says.span
        apart = new[1:] and (whole or overlap(under.says.extent, over.says.extent) <= 0)
        says = _over(Annotation(under.says.task) if apart else under.says, over.says)
        timed = over.says.span or over.says.subtasks
        merged.append((over if timed else under)._replace(says=says, name=over.name or under.name))
    return merged


def _same_attempt(notes: Sequence[Note], says: Annotation) -> Annotation:
    """Return what the notes say of the stretch with about these ends."""
    place = bisect(notes, says.extent, key=lambda note: note.says.extent)
    for note in notes[max(place - 1, 0) : place + 1]:
        ends = zip(note.says.extent, says.extent, strict=True)
        near = min(SAME_WITHIN, overlap(note.says.extent, says.extent) / 4)
        if all(a == b or abs(a - b) < near for a, b in ends):
            return note.says
    return Annotation()


def _over(under: Annotation, over: Annotation) -> Annotation:
    says = replace(under, **{key: value for key, value in vars(over).items() if value})
    return replace(says, excluded=over.excluded) if over.outcome else says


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
        spans = [note.says.extent for note in file.notes[split[0]]]
        steps = all(end == start for (_, end), (start, _) in pairwise(spans))
        log.info(
            "%s splits %s into %d episodes%s%s",
            file.path.name,
            split[0],
            len(file.notes[split[0]]),
            f", and splits {len(split) - 1} more" if split[1:] else "",
            "; the steps of one episode need its name and a 'subtask'" * steps,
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
