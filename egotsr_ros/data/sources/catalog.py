"""From the sources and a selection to a list of episodes: find and group, annotate, select."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import Camera, Episode, Frame, Outcome, Segment, SourceError
from egotsr_ros.core.plural import counted
from egotsr_ros.core.task import task_key
from egotsr_ros.data.sources.annotate import annotate
from egotsr_ros.data.sources.discovery import discover, root_of
from egotsr_ros.data.sources.recording import Broken, Entry, Recording, Stretch, Track
from egotsr_ros.data.sources.rigs import camera_asked, choose_cameras, no_camera
from egotsr_ros.data.sources.rows import Rows
from egotsr_ros.data.sources.selection import Numbers, Selection, format_numbers, parse_numbers
from egotsr_ros.data.sources.task_topics import split_by_topic

log = logging.getLogger(__name__)

Sources = str | Path | Iterable[str | Path]

_EVERYTHING = Selection()


@dataclass(frozen=True)
class Listed:
    """An episode, the number that selects it, and why it cannot be read if it cannot."""

    episode: Episode
    number: int
    problem: str
    path: Path
    """The file or dataset that holds it."""
    rows: Rows | None
    """Its place in a LeRobot dataset."""
    group: int = 0
    """Each folder has its own numbers, and the recordings that were named alone share theirs."""
    stretch: Stretch | None = None
    """The part of a longer recording that it is."""
    excluded: bool = False
    origin: float = 0.0
    """The second of its recording, as annotations count, at which its own time is 0."""
    chosen: bool = True

    def times(self) -> NDArray[np.float64]:
        """Return the time of each of its camera's frames."""
        assert isinstance(self.episode.reader, TrackReader)
        return self.episode.reader.tracks[self.episode.camera].times

    def cut(self, name: str, start: float, end: float) -> "Listed":
        """Return one attempt of an episode that has no subtasks, with times counted from `start`."""
        whole = self.episode
        assert isinstance(whole.reader, TrackReader)
        reader = replace(
            whole.reader, tracks={k: one.cut(start, end) for k, one in whole.reader.tracks.items()}
        )
        seconds = reader.tracks[whole.camera].end
        episode = replace(
            whole, name=name, seconds=seconds, cameras=reader.cameras, reader=reader, joints=None
        )
        rows = self.rows and replace(self.rows, offset=self.rows.offset + start)
        origin = self.origin + start
        stretch = Stretch(whole.name, origin, origin + seconds)
        return replace(self, episode=episode, rows=rows, stretch=stretch, origin=origin)


@dataclass(frozen=True)
class TrackReader:
    """The `FrameReader` of every episode that is opened here."""

    tracks: Mapping[str, Track]
    swapped: bool = False
    """Whether the recorder wrote red as blue."""
    turn: str = "0"

    def __call__(self, camera: str, rate: float | None, ending: bool = False) -> Iterator[Frame]:
        if camera not in self.tracks:
            raise SourceError(no_camera(camera, self.tracks))
        for frame in self.tracks[camera].frames(rate, ending):
            image = frame.image[..., ::-1] if self.swapped else frame.image
            image = image[::-1] if self.turn == "flip" else np.rot90(image, -int(self.turn) // 90)
            yield replace(frame, image=np.ascontiguousarray(image))

    @property
    def cameras(self) -> dict[str, Camera]:
        found = {name: track.camera for name, track in self.tracks.items()}
        if self.turn in ("90", "270"):
            return {name: Camera(one.frames, one.height, one.width) for name, one in found.items()}
        return found


def as_paths(sources: Sources) -> list[Path]:
    """Return one or several sources as the paths that their episodes' own paths start with."""
    return list(map(root_of, [sources] if isinstance(sources, str | Path) else sources))


def open_episodes(sources: Sources, selection: Selection = _EVERYTHING) -> list[Episode]:
    """List the selected episodes under unique names. A corrupt one raises `SourceError` when read."""
    return [listed.episode for listed in list_episodes(sources, selection)]


def open_preferring(sources: Sources, selection: Selection, camera: str) -> list[Episode]:
    """Open the episodes through `camera`, unless `selection` names another or they lack it."""
    return [listed.episode for listed in list_preferring(sources, selection, camera)]


def list_preferring(sources: Sources, selection: Selection, camera: str, apart: bool = False) -> list[Listed]:
    """Do what `open_preferring` does, keeping each episode's number and path."""
    return list_episodes(sources, selection, apart, camera)


def list_episodes(
    sources: Sources,
    selection: Selection = _EVERYTHING,
    apart: bool = False,
    preferred: str = "",
    left_out: bool = False,
) -> list[Listed]:
    """Do the work of `open_episodes`, keeping what `inspect` shows beside each episode.

    With `left_out`, the excluded episodes and all of the annotations' cuts are listed too, as not `chosen`.
    """
    wanted = None if selection.episodes is None else parse_numbers(selection.episodes)
    groups = discover(as_paths(sources), selection, apart)
    if selection.fps and not any(entry.untimed for group in groups for entry in group):
        log.warning("--fps is ignored: these recordings have times of their own")
    if selection.task_topic:
        groups = split_by_topic(groups, selection, preferred)
    groups = annotate(groups, selection)
    names = _included(list(chain(*(groups if wanted is None else choose(groups, wanted)))))
    groups = [
        [one for one in group if one.name in names or (left_out and (one.stretch or one.excluded))]
        for group in groups
    ]
    loaded = [[(entry, entry.open()) for entry in group] for group in groups]
    everything = [recording for group in loaded for _, recording in group]
    asked = camera_asked(everything, selection.camera, preferred)
    _note_recordings(everything, selection)
    listed = []
    for place, group in enumerate(loaded):
        cameras = choose_cameras([recording for _, recording in group], asked)
        for (entry, recording), camera in zip(group, cameras, strict=True):
            listed.append(
                replace(_list(entry, recording, camera, selection), group=place, chosen=entry.name in names)
            )
    _note_episodes(listed, asked)
    return listed


def _included(entries: Sequence[Entry]) -> set[str]:
    if names := [entry.name for entry in entries if entry.excluded]:
        if len(names) == len(entries):
            raise SourceError("the annotations exclude every episode: give some an outcome, or none")
        log.info("the annotations exclude %s, such as %s", counted(len(names), "episode"), names[0])
    return {entry.name for entry in entries if not entry.excluded}


def _note_recordings(everything: Sequence[Recording], selection: Selection) -> None:
    for note in dict.fromkeys(note for recording in everything for note in recording.notes if note):
        log.warning("%s", note)
    tasks = list({task_key(one.task): one.task for one in everything if one.task.strip()}.values())
    if selection.task and len(tasks) > 1:
        log.warning(
            "--task replaces %d different instructions, such as %r and %r; --episodes can choose some",
            len(tasks),
            *tasks[:2],
        )


def _note_episodes(listed: Sequence[Listed], asked: str | None) -> None:
    if not asked:
        for camera in dict.fromkeys(one.episode.camera for one in listed if len(one.episode.cameras) > 1):
            log.info("using camera %s; --camera chooses another", camera)
    bare = [one.episode.name for one in listed if not one.episode.subtasks and not one.problem]
    if bare and any(one.episode.subtasks for one in listed):
        log.info(
            "%d of %d episodes are unannotated (no subtasks), such as %s", len(bare), len(listed), bare[0]
        )


def choose(groups: Sequence[Sequence[Entry]], asked: Numbers) -> list[list[Entry]]:
    """A range takes those of its episodes that are there, as long as any is."""
    present = {entry.number or 0 for group in groups for entry in group}
    for numbers in (*asked.wanted, *asked.unwanted):
        found, span = [one for one in present if one in numbers], f"{numbers[0]}-{numbers[-1]}"
        if not found:
            absent = f"episodes {span} are" if numbers[1:] else f"episode {numbers[0]} is"
            raise SourceError(f"{absent} not there; the episodes are {format_numbers(present)}")
        if len(found) < len(numbers):
            log.warning("of the episodes %s, only %s are there", span, format_numbers(found))
    chosen = {one for one in present if not asked.wanted or any(one in numbers for numbers in asked.wanted)}
    chosen = {one for one in chosen if not any(one in numbers for numbers in asked.unwanted)}
    if not chosen:
        raise SourceError("--episodes leaves out every episode: put fewer numbers after a ^")
    return [[entry for entry in group if entry.number in chosen] for group in groups]


def _list(entry: Entry, recording: Recording, camera: str, selection: Selection) -> Listed:
    track, origin = recording.tracks.get(camera), entry.stretch.start if entry.stretch else 0.0
    if track is None:
        track = Broken(recording.problem or f"{entry.path}: {no_camera(camera, recording.tracks)}")
    elif not isinstance(track, Broken) and not track.camera.frames:
        track = Broken(f"{entry.path}: camera {camera} has no frame in {entry.name}")
    elif track.start > 0:
        origin += track.start
        recording = recording.cut(track.start, float("inf"))
        track = recording.tracks[camera]
    reader = TrackReader(
        {**recording.tracks, camera: track}, selection.channels == "bgr", selection.turn or recording.turn
    )
    episode = Episode(
        name=entry.name,
        task=" ".join((selection.task or recording.task).split()),
        seconds=track.end,
        cameras=reader.cameras,
        camera=camera,
        reader=reader,
        subtasks=tuple(
            Segment(step.text, step.start, min(step.end, track.end))
            for step in recording.subtasks
            if step.start < track.end
        ),
        outcome=recording.outcome or Outcome.SUCCESS,
        joints=recording.joints,
        outcome_known=recording.outcome is not None,
        judged=recording.judged,
        single=bool(recording.outcome or recording.subtasks or recording.judged) or not selection.split,
    )
    problem = track.problem if isinstance(track, Broken) else ""
    return Listed(
        episode,
        entry.number or 0,
        problem,
        entry.path,
        recording.rows,
        0,
        entry.stretch,
        entry.excluded,
        origin,
    )
