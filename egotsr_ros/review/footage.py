"""A recording's pictures, on the clock that annotations count by."""

import math
import threading
from collections.abc import Iterator

from egotsr_ros.core import Frame, SourceError
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.catalog import TrackReader
from egotsr_ros.data.sources.recording import Broken, Entry, Recording, Track
from egotsr_ros.data.sources.rigs import camera_asked, choose_cameras, no_camera
from egotsr_ros.data.sources.sampling import TOLERANCE


class Footage:
    """Opens its recording when first needed, since opening hundreds takes longer than showing their names."""

    def __init__(self, entry: Entry, selection: Selection, preferred: str, lock: threading.Lock) -> None:
        """The episodes of one file share a `lock`, as an unpacked bag is one open file for them all."""
        self.entry, self._selection, self._preferred, self._lock = entry, selection, preferred, lock
        self.recording: Recording | None = None
        self.track: Track = Broken("")

    def open(self) -> Recording:
        """A recording that cannot be read gets a `Broken` track."""
        if self.recording is None:
            with self._lock:
                self.recording = self.recording or self._load()
        return self.recording

    def _load(self) -> Recording:
        try:
            recording = self.entry.open()
            asked = camera_asked([recording], self._selection.camera, self._preferred)
            (camera,) = choose_cameras([recording], asked)
        except (SourceError, OSError) as error:
            recording, camera = Recording({}, problem=str(error)), ""
        problem = recording.problem or no_camera(camera, recording.tracks)
        self.track = recording.tracks.get(camera) or Broken(problem)
        return recording

    def has_frames(self, start: float, end: float) -> bool:
        with self._lock:
            return start < self.track.end and self.track.cut(start, end).camera.frames > 0

    def frames(self, start: float, end: float, rate: float) -> Iterator[Frame]:
        """Yield up to `rate` frames a second."""
        clip = self._cut(start, end)
        with self._lock:
            for frame in self._read(clip, rate) if clip else ():
                yield Frame(start + frame.time, frame.image)

    def still(self, time: float, before: bool) -> Frame:
        """Return the frame on show at a time, or just `before` it: the last of an attempt that ends then."""
        self.open()
        end = min(max(time + 2 * TOLERANCE * (not before), self.track.start + 2 * TOLERANCE), self.track.end)
        for seconds in (1.0, 30.0, math.inf):
            if clip := self._cut(max(end - seconds, 0.0), end):
                with self._lock:
                    for frame in self._read(clip.cut(float(clip.times[-1]), math.inf), None):
                        return frame
        raise SourceError(f"{self.entry.name} has no picture at {time:.1f} s")

    def _cut(self, start: float, end: float) -> Track | None:
        self.open()
        if isinstance(self.track, Broken):
            raise SourceError(self.track.problem)
        clip = self.track.cut(start, end) if start < self.track.end else None
        return clip if clip and clip.camera.frames else None

    def _read(self, clip: Track, rate: float | None) -> Iterator[Frame]:
        turn = self._selection.turn or self.open().turn
        return TrackReader({"": clip}, self._selection.channels == "bgr", turn)("", rate)
