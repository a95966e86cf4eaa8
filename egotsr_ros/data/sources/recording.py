"""What every format provides, so that choosing, cutting and sampling are written once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import Camera, Frame, Outcome, Segment, SourceError
from egotsr_ros.data.sources.rows import Rows

if TYPE_CHECKING:
    from egotsr_ros.data.sources.joints import Joints


class UsageError(SourceError):
    """An option does not fit the recording. Unlike a corrupt recording, this stops a run."""


class Track(Protocol):
    """One camera's pictures. Tracks pickle, and hold no pixels and no open file."""

    @property
    def camera(self) -> Camera: ...

    @property
    def start(self) -> float:
        """When the camera began, in seconds from the recording's start."""
        ...

    @property
    def end(self) -> float:
        """When its last frame ceases to show."""
        ...

    def cut(self, start: float, end: float) -> "Track":
        """Return the frames from `start` until before `end`, with times counted from `start`."""
        ...

    @property
    def times(self) -> NDArray[np.float64]:
        """Each frame's time, without decoding any."""
        ...

    def frames(self, rate: float | None, ending: bool = False) -> Iterator[Frame]:
        """Yield those that `sample` chooses."""
        ...


@dataclass(frozen=True)
class Broken:
    """A track that cannot be read, and why."""

    problem: str
    camera: Camera = field(default=Camera(0, 0, 0))
    start: float = 0.0
    end: float = 0.0

    @property
    def times(self) -> NDArray[np.float64]:
        raise SourceError(self.problem)

    def cut(self, start: float, end: float) -> "Broken":
        return self

    def frames(self, rate: float | None, ending: bool = False) -> Iterator[Frame]:
        raise SourceError(self.problem)


@dataclass(frozen=True)
class Recording:
    """A stretch of time, as a format describes it."""

    tracks: Mapping[str, Track]
    """Empty when the file cannot be read at all; `problem` then says why."""
    task: str = ""
    subtasks: tuple[Segment, ...] = ()
    outcome: Outcome | None = None
    announced: Mapping[str, Sequence[Segment]] | None = None
    """The tasks on the task topic, on each camera's clock. Empty, with a `problem`, if it had none."""
    problem: str = ""
    joints: "Joints | None" = None
    rows: Rows | None = None
    notes: tuple[str, ...] = ()
    """What had to be assumed. Each is said once for all recordings, and an empty one not at all."""
    turn: str = "0"
    """What makes its pictures upright, unless `Selection.turn` says."""
    origin: float | None = None
    """When a bag began, in seconds on its recorder's clock."""
    judged: str = ""
    """As `Episode.judged`."""

    @property
    def seconds(self) -> float:
        return max((track.end for track in self.tracks.values()), default=0.0)

    def cut(self, start: float, end: float) -> "Recording":
        """Return a clip, with every time counted from `start`."""
        subtasks = tuple(
            Segment(step.text, max(step.start - start, 0.0), min(step.end, end) - start)
            for step in self.subtasks
            if step.end > start and step.start < end
        )
        tracks = {name: track.cut(start, end) for name, track in self.tracks.items()}
        joints = self.joints and replace(self.joints, offset=self.joints.offset + start)
        rows = self.rows and replace(self.rows, offset=self.rows.offset + start)
        return replace(self, tracks=tracks, subtasks=subtasks, announced=None, joints=joints, rows=rows)


class Stretch(NamedTuple):
    """A part of a recording, in seconds from that one's start. An end that was left open is infinite."""

    recording: str
    start: float
    end: float


@dataclass(frozen=True)
class Entry:
    """A recording that was found. It is opened only if it is selected."""

    name: str
    path: Path
    load: Callable[[], Recording]
    number: int | None = None
    """The dataset's own number for it; loose files are numbered later."""
    announced: bool = False
    """Whether it is a clip that a task topic cut from a bag."""
    untimed: bool = False
    """Whether its format has no time for each frame, so that `Selection.fps` applies."""
    doubtful: bool = False
    """Whether it may be no recording: numbered pictures, or an HDF5 file that does not open."""
    views: tuple[Path, ...] = ()
    """The files or folders that are its cameras, where each could be given as a source too."""
    home: Path | None = None
    """The outermost folder whose annotations count: the source, or the folder that a lone one lies in."""
    alone: bool = False
    """Whether it was given without the rest of its `home`."""
    stretch: Stretch | None = None
    """Where annotations cut it from."""
    excluded: bool = False
    """Whether an annotation leaves it out."""

    def open(self) -> Recording:
        """Load it. One that is corrupt comes back with its problem, so that the others still work."""
        try:
            return self.load()
        except UsageError:
            raise
        except SourceError as error:
            return Recording({}, problem=str(error))


def attempt(open_track: Callable[[], Track]) -> Track:
    """Open a track, keeping a failure for whoever reads it, so that the other cameras still work."""
    try:
        return open_track()
    except SourceError as error:
        return Broken(str(error))
