"""A recorded episode beside the estimates that were made of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from egotsr_ros.core import Episode, Frame, Image, Progress, State, Task
from egotsr_ros.core.progress import Flaw
from egotsr_ros.data.images import decode_image, encode_jpeg
from egotsr_ros.judges.patches import resized
from egotsr_ros.reports.marks import marked

THUMBNAIL = 256
"""The longer side of a report's pictures, in pixels."""
SAME_TIME = 1e-3
"""Seconds. Stamps that have been through a message differ by less."""


@dataclass(frozen=True)
class Run:
    """The estimates for one episode, timed from its start."""

    episode: Episode
    task: Task
    estimates: Sequence[Progress]
    rate: float | None = None
    """The rate at which the episode was sampled, unless it was played live."""
    start: float | None = None
    """The second of its recording at which it starts, if it was cut from one."""
    jpeg_at: Callable[[float], bytes] | None = None
    """Returns a small, squeezed picture for an estimate's time. Without it, the episode is decoded."""

    @property
    def flaw(self) -> Flaw | None:
        """What speaks against the ending of a run that was never `DONE`."""
        return None if any(one.state is State.DONE for one in self.estimates) else self.estimates[-1].flaw

    def keyframes(self, times: Sequence[float]) -> list[tuple[Progress, bytes]]:
        """Return the estimates nearest to these times, each once, with a JPEG of the frame that it judged.

        The last frame has its `flaw` marked.
        """
        nearest = {min(self.estimates, key=lambda one: abs(one.time - time)) for time in times}
        estimates, chosen = sorted(nearest, key=lambda one: one.time), []
        for estimate, image in zip(estimates, self._pictures([one.time for one in estimates]), strict=True):
            flaw = self.flaw if estimate is self.estimates[-1] else None
            chosen.append(
                (estimate, encode_jpeg(marked(image, flaw) if flaw else image, THUMBNAIL, quality=80))
            )
        return chosen

    def _pictures(self, times: Sequence[float]) -> Iterator[Image]:
        if self.jpeg_at:
            camera = self.episode.cameras[self.episode.camera]
            scale = min(THUMBNAIL / max(camera.width, camera.height), 1)
            size = [max(round(side * scale), 1) for side in (camera.width, camera.height)]
            yield from (resized(decode_image(self.jpeg_at(time)), *size) for time in times)
            return
        frames = self.episode.frames(self.rate)
        frame = next(frames)
        for time in times:
            while frame.time < time - SAME_TIME and (later := next(frames, None)):
                frame = later
            yield frame.image

    def play(self, rate: float) -> Iterator[tuple[Frame, Sequence[Progress]]]:
        """Yield up to `rate` frames a second, each with the estimates that were made since the one before."""
        shown = 0
        for frame in self.episode.frames(rate):
            start = shown
            while shown < len(self.estimates) and self.estimates[shown].time <= frame.time + SAME_TIME:
                shown += 1
            yield frame, self.estimates[start:shown]
