"""Saves attempts to the annotations files, and only what reads back as it was meant."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from egotsr_ros.core import SourceError
from egotsr_ros.core.task import task_key
from egotsr_ros.data.annotations import Annotation
from egotsr_ros.data.annotations.attempts import Span, overlap
from egotsr_ros.data.annotations.editing import rewrite
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.annotate import Annotated, Annotator, Clip
from egotsr_ros.data.sources.matching import Note
from egotsr_ros.data.sources.recording import Entry
from egotsr_ros.review import files
from egotsr_ros.review.edits import EditError


class Saved(NamedTuple):
    """What it takes to undo a save: the file, and the recording's attempts, before and after."""

    entry: Entry
    data: tuple[bytes, bytes]
    attempts: tuple[list[Annotation], list[Annotation]]


class Ledger:
    """`annotated` is always what the other commands' own reader makes of the files."""

    def __init__(self, groups: Sequence[Sequence[Entry]], selection: Selection) -> None:
        if not (selection.annotations or selection.folder_annotations):
            raise SourceError("with --no-folder-annotations, say where to save: --annotations FILE")
        self._annotator = Annotator(groups, selection)
        self.paths = {entry.name: self._annotator.file_for(entry) for entry in chain(*groups)}
        """Where each recording's changes go."""
        if asked := self._annotator.asked:
            files.require_writable(asked)
            files.start_from_yaml(asked)
        self._data: dict[Path, bytes] = {}
        self.annotated = Annotated([], {}, [])
        self.refresh()
        self._annotator.report(self.annotated)

    def attempts(self, name: str) -> list[Annotation]:
        return _attempts(self.annotated.clips[name])

    def refresh(self) -> None:
        """Take in what other programs have written. If that cannot be read, raise `SourceError`."""
        data = {path: files.read(path) for path in {*self.paths.values(), *self._annotator.lying()}}
        if data != self._data:
            self.annotated, self._data = self._read(data), data

    def save(self, entry: Entry, wanted: Sequence[Annotation]) -> Saved:
        """Make these a recording's attempts. What they leave empty, another file may still state."""
        name, path, before = entry.name, self.paths[entry.name], self.attempts(entry.name)
        old, known = self._data[path], _notes(self.annotated, path, name)
        clips = self._named_clips(name, renumbering=len(wanted) != len(before))
        problem = f"{path} does not count for {name} given alone: give its folder, or --annotations FILE"
        for new in [""] if known else self._annotator.labels(entry):
            sheet = files.sheet_of(path, old)
            if not known and any(line.row.episode == new for line in sheet.rows):
                continue  # It is another recording's.
            labels = [_nearest(known, one).label if known else new for one in wanted]
            rewrite(sheet, list(zip(labels, wanted, strict=True)), {one.label for one in known}, clips)
            try:
                data = {**self._data, path: bytes(sheet)}
                after = self._read(data)
            except (SourceError, UnicodeError) as error:
                problem = str(error)
                continue
            if not (known or any(not one.name for one in _notes(after, path, name))):
                continue  # The label was taken for no recording, or for the new name of a stretch.
            if self._is_meant(after, name, wanted):
                files.write(path, data[path], old)
                self.annotated, self._data = after, data
                return Saved(entry, (old, data[path]), (before, self.attempts(name)))
            problem = f"{path} cannot say this of {name}: another annotations file overrules it"
        raise EditError(problem)

    def undo(self, saved: Saved) -> None:
        """Put the file back as it was, or if others have written to it since, this recording's rows."""
        path = self.paths[saved.entry.name]
        if self._data[path] == saved.data[1]:
            files.write(path, *saved.data)
            self.refresh()
        elif self.attempts(saved.entry.name) == saved.attempts[1]:
            self.save(saved.entry, saved.attempts[0])
        else:
            raise EditError(f"{saved.entry.name} has been changed in {path} since, so that cannot be undone")

    def _named_clips(self, name: str, renumbering: bool) -> dict[str, Span]:
        """Return the attempts that a recording's file names by position. Another file's must keep theirs."""
        named = {}
        for file, late in self.annotated.files:
            for clip in self.annotated.clips[name]:
                for note in late.notes.get(clip.entry.name, ()):
                    if file.path == self.paths[name]:
                        named[note.label] = clip.says.extent
                    elif renumbering:
                        raise EditError(
                            f"{file.path} names attempts by their position: review with that file"
                        )
        return named

    def _read(self, data: Mapping[Path, bytes]) -> Annotated:
        """A file that has only a header is yet to be filled in."""
        return self._annotator.apply(
            {path: one if files.has_rows(path, one) else b"" for path, one in data.items()}
        )

    def _is_meant(self, after: Annotated, name: str, wanted: Sequence[Annotation]) -> bool:
        found = _attempts(after.clips[name])
        others = (one for one in after.clips if one != name)
        return (
            len(found) == len(wanted)
            and all(map(_states, found, wanted))
            and all(_attempts(after.clips[one]) == self.attempts(one) for one in others)
        )


def _notes(annotated: Annotated, path: Path, name: str) -> list[Note]:
    return [note for file, _ in annotated.files if file.path == path for note in file.notes.get(name, ())]


def _nearest(notes: Sequence[Note], attempt: Annotation) -> Note:
    return max(notes, key=lambda note: overlap(note.says.extent, attempt.extent))


def _attempts(clips: Sequence[Clip]) -> list[Annotation]:
    return [clip.says.clipped() for clip in clips]


def _states(found: Annotation, wanted: Annotation) -> bool:
    return (
        wanted.span in (None, found.span)
        and wanted.mark in ("", found.mark)
        and wanted.subtasks in ((), found.subtasks)
        and task_key(wanted.task) in ("", task_key(found.task))
    )
