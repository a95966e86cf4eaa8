"""The state of a review. The page's requests, the judge and the reading ahead all go through it."""

import logging
import threading
from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from egotsr_ros.core import SourceError
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.catalog import as_paths, choose
from egotsr_ros.data.sources.discovery import discover
from egotsr_ros.data.sources.selection import parse_numbers
from egotsr_ros.data.sources.task_topics import split_by_topic
from egotsr_ros.review import files
from egotsr_ros.review.edits import Edit, EditError, apply
from egotsr_ros.review.footage import Footage
from egotsr_ros.review.judging import Verdict
from egotsr_ros.review.ledger import Ledger, Saved
from egotsr_ros.review.reel import Reel

UNDO_DEPTH = 200
log = logging.getLogger(__name__)


class Board:
    """Lists the recordings without opening them. `camera` is the one that a judge prefers."""

    def __init__(self, sources: Sequence[Path], selection: Selection, camera: str = "") -> None:
        groups = discover(as_paths(sources), selection)
        groups = split_by_topic(groups, selection, camera) if selection.task_topic else groups
        self.sources, self.selection, self.ledger = sources, selection, Ledger(groups, selection)
        clips, entries = self.ledger.annotated.clips, list(chain(*groups))
        if selection.episodes is not None:
            chosen = {
                one.name
                for one in chain(*choose(self.ledger.annotated.groups, parse_numbers(selection.episodes)))
            }
            entries = [one for one in entries if any(clip.entry.name in chosen for clip in clips[one.name])]
        self.paths = sorted({self.ledger.paths[entry.name] for entry in entries})
        for path in self.paths:
            files.require_writable(path)
        locks: dict[Path, threading.Lock] = defaultdict(threading.Lock)
        self.reels = [
            Reel(number, Footage(entry, selection, camera, locks[entry.path]), clips[entry.name])
            for number, entry in enumerate(entries)
        ]
        self.judging = False
        self._by_name = {reel.footage.entry.name: reel for reel in self.reels}
        self._lock, self._version, self._gave_up = threading.RLock(), 1, ""
        self._followed: Reel | None = None
        self._undo: deque[tuple[Edit, Saved]] = deque(maxlen=UNDO_DEPTH)

    @property
    def changed(self) -> bool:
        """Whether anything was saved and not undone."""
        return bool(self._undo)

    def state(self, since: int) -> dict[str, Any]:
        """Return the recordings that have changed since a `version` of this answer."""
        with self._lock:
            try:
                self._refresh()
                problem = self._gave_up
            except SourceError as error:
                problem = f"Nothing can be saved until this is corrected: {error}"
            return {
                "version": self._version,
                "recordings": [reel.view() for reel in self.reels if reel.version > since],
                "files": list(map(str, self.paths)),
                "task": self.selection.task,
                "judging": self.judging,
                "undo": self.changed,
                "problem": problem,
            }

    def opened(self, reel: Reel) -> Reel:
        """Open a recording, which takes long for a long bag, and holds up nothing else."""
        if reel.footage.recording is None:
            reel.footage.open()
            self._touch(reel)
        return reel

    def details(self, reel: Reel, after: int = 0) -> dict[str, Any]:
        """Return a recording, with the curves that have come `after` so many."""
        self.opened(reel)
        with self._lock:
            return {"recording": reel.view(), "curves": reel.curves(after)}

    def edit(self, edit: Edit) -> None:
        """Save a change, and with it any cuts that the judge had only proposed."""
        if not 0 <= edit.recording < len(self.reels):
            raise EditError("there is no such recording")
        reel = self.opened(self.reels[edit.recording])
        with self._lock:
            self._refresh()
            seen, track = reel.seen(edit.stamp), reel.footage.track
            wanted = apply(edit, seen, (track.start, track.end))
            for span in {one.extent for one in wanted} - {one.extent for one in seen}:
                if not reel.footage.has_frames(*span):
                    raise EditError("that would leave an attempt without a picture: choose another moment")
            if wanted != reel.saved:
                self._undo.append((edit, self.ledger.save(reel.footage.entry, wanted)))
                self._take_in()

    def undo(self) -> Edit:
        """Take back the last change, and return it."""
        with self._lock:
            if not self._undo:
                raise EditError("there is nothing to undo")
            self._refresh()
            edit, saved = self._undo[-1]
            try:
                self.ledger.undo(saved)
            except EditError:
                self._undo.pop()  # It never will be, and earlier changes may.
                raise
            self._undo.pop()
            self._take_in()
            return edit

    def hear(self, message: Verdict | str) -> None:
        """Take a verdict, or the end of the judging. The judge goes through one recording after another."""
        reel = self._by_name.get(message.recording) if isinstance(message, Verdict) else None
        if reel:
            self.opened(reel)
        gave_up = isinstance(message, str) and message
        with self._lock:
            if self._followed and self._followed is not reel and not gave_up:
                self._followed.judged = True
                self._touch(self._followed)
            self._followed = reel
            if isinstance(message, str):
                self._gave_up = f"The judge gave up: {message}" if gave_up and self.judging else ""
                self.judging = False
                if self._gave_up:
                    log.warning("%s", self._gave_up)
            elif reel:
                reel.verdicts.append(message)
                self._touch(reel)

    def _refresh(self) -> None:
        before = self.ledger.annotated
        self.ledger.refresh()
        if self.ledger.annotated is not before:
            self._take_in()

    def _take_in(self) -> None:
        for name, reel in self._by_name.items():
            old, reel.clips = reel.clips, self.ledger.annotated.clips[name]
            if [(one.entry.name, one.says) for one in old] != [
                (one.entry.name, one.says) for one in reel.clips
            ]:
                self._touch(reel)

    def _touch(self, reel: Reel) -> None:
        with self._lock:
            self._version += 1
            reel.version = self._version
