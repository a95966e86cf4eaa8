"""An episode's extra cameras."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

from egotsr_ros.core import MAX_CAMERAS, Episode, Frame, SourceError
from egotsr_ros.data.sources.cameras import camera_of, match_camera

log = logging.getLogger(__name__)

MAX_SKEW = 0.5
"""Seconds. Views taken further apart than this do not show the same moment."""
FINER = 3
"""Extra cameras are sampled so many times as often as the first, since their frames may not be in step."""


def through(episode: Episode, names: Sequence[str]) -> list[Episode]:
    """Return the episode as each of the named cameras saw it."""
    if len(names) >= MAX_CAMERAS:
        raise SourceError(
            f"at most {MAX_CAMERAS} cameras can be used, not {1 + len(names)}: give --extra-camera fewer"
        )
    views = [episode]
    for name in names:
        camera = match_camera(name, episode.cameras)
        if camera is None:
            raise SourceError(
                f"{episode.name} has no camera {name!r}: there are {', '.join(episode.cameras)}"
            )
        if any(camera_of(view.camera) == camera_of(camera) for view in views):
            raise SourceError(f"the camera {camera} is in use already: --camera chooses the first one")
        views.append(replace(episode, camera=camera))
    return views[1:]


def open_extra_cameras(episodes: Sequence[Episode], names: Sequence[str]) -> list[list[Episode]]:
    """Return, for each of the named cameras, the readable episodes that have it."""
    readable = [one for one in episodes if one.seconds]
    whole = [one for one in readable if all(match_camera(name, one.cameras) for name in names)]
    views = [through(one, names) for one in whole or readable]
    for name in sorted({one.name for one in readable} - {one.name for one in whole}):
        log.warning("%s lacks an extra camera, so only its first is used", name)
    return [list(camera) for camera in zip(*views, strict=True)]


def fused(episode: Episode, extra: Sequence[Episode], rate: float) -> Iterator[Frame]:
    """Yield the episode's frames, each with the newest that was sampled from each extra camera by then."""
    streams = [view.frames(FINER * rate) for view in extra]
    ahead = [next(stream, None) for stream in streams]
    newest: dict[int, Frame] = {}
    for frame in episode.frames(rate):
        for index, stream in enumerate(streams):
            while (other := ahead[index]) and other.time <= frame.time:
                newest[index], ahead[index] = other, next(stream, None)
        yield replace(
            frame, others=tuple(one.image for one in newest.values() if frame.time - one.time <= MAX_SKEW)
        )
