"""A recorded episode beside the estimates that were made of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from egotsr_ros.core import Episode, Frame, Progress, State, Task
from egotsr_ros.core.progress import Flaw
from egotsr_ros.data.images import encode_jpeg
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

    @property
    def flaw(self) -> Flaw | None:
        """What speaks against the ending of a run that was never `DONE`."""
        return None if any(one.state is State.DONE for one in self.estimates) else self.estimates[-1].flaw

    def keyframes(self, times: Sequence[float]) -> list[tuple[Progress, bytes]]:
        """Return the estimates nearest to these times, each once, with a JPEG of the frame that it judged.

        The last frame has its `flaw` marked.
        """
        nearest = {min(self.estimates, key=lambda one: abs(one.time - time)) for time in times}
        frames = self.episode.frames(self.rate)
        frame = next(frames)
        chosen = []
        for estimate in sorted(nearest, key=lambda one: one.time):
            while frame.time < estimate.time - SAME_TIME and (later := next(frames, None)):
                frame = later
            flaw = self.flaw if estimate is self.estimates[-1] else None
            image = marked(frame.image, flaw) if flaw else frame.image
            chosen.append((estimate, encode_jpeg(image, max_side=THUMBNAIL, quality=80)))
        return chosen

    def play(self, rate: float) -> Iterator[tuple[Frame, Sequence[Progress]]]:
        """Yield up to `rate` frames a second, each with the estimates that were made since the one before."""
        shown = 0
        for frame in self.episode.frames(rate):
            start = shown
            while shown < len(self.estimates) and self.estimates[shown].time <= frame.time + SAME_TIME:
                shown += 1
            yield frame, self.estimates[start:shown]
