"""Groups the cameras' newest messages into moments, and decodes a moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from egotsr_ros.core import Image, Size, SourceError
from egotsr_ros.data.encodings import BitDepth
from egotsr_ros.data.images import decode_message, is_depth
from egotsr_ros.data.sources.extra_cameras import MAX_SKEW


@dataclass(frozen=True, eq=False)
class Arrival:
    """A camera's message, not yet decoded."""

    camera: int
    """Its place in the order of cameras. The judge was calibrated on camera 0."""
    topic: str
    message: Any
    stamp: float
    """The header's, in seconds."""
    received: float
    """On `time.monotonic`."""
    delay: float | None
    """Seconds from the stamp to the arrival. None when the stamp is not on the node's clock."""
    changed: float | None = None
    """When this picture first arrived. None for a source whose still scenes repeat exactly."""
    has_changed: bool = True
    """Whether the camera has sent two different pictures yet."""
    bits: BitDepth | None = None
    """The camera's, shared by all of its messages."""
    clock: float = 0.0
    """When it was received, on the node's clock."""

    @property
    def taken(self) -> float:
        """When the picture was taken, on `time.monotonic`, as far as that is known."""
        return self.received - max(0.0, self.delay or 0.0)


Moment = tuple[Arrival, ...]
"""What the cameras showed at one time. The first view leads."""


class Moments:
    """Keeps each camera's newest message. The first camera that is in step sets the pace."""

    def __init__(self, frame_timeout: float) -> None:
        self.frame_timeout = frame_timeout
        self._newest: dict[int, Arrival] = {}
        self._offered: set[str] = set()

    def add(self, arrival: Arrival) -> Moment:
        """Return the moment to judge now, or none if this message can wait for the leading camera's next."""
        self._newest[arrival.camera] = arrival
        moment = self.in_step(arrival.received)
        if arrival not in moment or (arrival is not moment[0] and arrival.topic in self._offered):
            return ()
        self._offered = {view.topic for view in moment}
        return moment

    def live(self, now: float) -> list[Arrival]:
        """Return the newest message of each camera that is not silent."""
        views = (self._newest[camera] for camera in sorted(self._newest))
        return [view for view in views if now - view.received <= self.frame_timeout]

    def in_step(self, now: float) -> Moment:
        """Return those of them that were taken about when the freshest was."""
        views = self.live(now)
        freshest = max((view.taken for view in views), default=now)
        return tuple(view for view in views if freshest - view.taken <= MAX_SKEW)


def decode(
    moment: Sequence[Arrival], min_image_size: Size | None
) -> tuple[dict[Arrival, Image], dict[str, str]]:
    """Return the pictures in order, and by topic what is wrong with the views that gave none."""
    images, problems = {}, {}
    for view in moment:
        try:
            if is_depth(view.message):
                raise SourceError("it is a depth image; set image_topic to a colour camera")
            images[view] = decode_message(view.message, min_image_size, view.bits)
        except Exception as error:
            problems[view.topic] = f"cannot use the frame on {view.topic}: {error}"
    return images, problems
