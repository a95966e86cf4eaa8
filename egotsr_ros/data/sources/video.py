"""Video files, alone or as the cameras of a dataset."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import Camera, Frame, Image, SourceError
from egotsr_ros.data.images import check_size
from egotsr_ros.data.one_thread import one_thread
from egotsr_ros.data.sources.sampling import TOLERANCE, sample

if TYPE_CHECKING:
    import av
    from av.video.reformatter import VideoReformatter

Stream: TypeAlias = "av.VideoStream"
Container: TypeAlias = "av.container.InputContainer"

SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi")
CAMERA = "video"
"""The name of a lone video's only camera."""

_DEMUXERS = "mov,matroska,avi"
_REORDER_SECONDS = 1.0
_HDR = {16: "PQ", 18: "HLG"}
"""By FFmpeg's number for the transfer function."""
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class VideoTrack:
    """The frames of a file from `offset` for `end` seconds."""

    path: Path
    camera: Camera
    end: float
    offset: float = 0.0
    slack: float = TOLERANCE
    """How far before either edge a frame may lie and still count as on it."""
    start: float = 0.0

    def cut(self, start: float, end: float) -> "VideoTrack":
        clip = replace(self, offset=self.offset + start, end=min(end, self.end) - start)
        with _opened(self.path) as (container, stream):
            count = len(clip._shown(_Index.read(container, stream, clip.offset, clip.offset + clip.end)))
        return replace(clip, camera=replace(self.camera, frames=count))

    @property
    def times(self) -> NDArray[np.float64]:
        with _opened(self.path) as (container, stream):
            index = _Index.read(container, stream, self.offset, self.offset + self.end)
        return self._from_start(index.times[self._shown(index)])

    def frames(self, rate: float | None, ending: bool = False) -> Iterator[Frame]:
        with _opened(self.path) as (container, stream):
            index = _Index.read(container, stream, self.offset, self.offset + self.end)
            codec = stream.codec_context.codec.canonical_name
        shown = self._shown(index)
        count = 0
        if len(shown):
            times = self._from_start(index.times[shown])
            chosen = sample(times, rate, ending)
            for time, image in zip(times[chosen], self._decode(index, shown[chosen]), strict=False):
                count += 1
                yield Frame(float(time), image)
        if not count:
            raise SourceError(f"{self.path}: no frame of its {codec} video could be decoded")
        # A clip that was trimmed without encoding may open on a few frames that lost their keyframe.
        if count < 0.9 * len(chosen) - 2:
            raise SourceError(f"{self.path}: {len(chosen) - count} frames of its {codec} video are damaged")

    def _from_start(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        return times - (float(times[0]) if times[0] - self.offset < self.slack else self.offset)

    def _shown(self, index: "_Index") -> NDArray[np.intp]:
        """Return the packets of this track's frames, in the order of display."""
        _, order = np.unique(index.times, return_index=True)
        times = index.times[order] - self.offset + self.slack
        return order[(times >= 0) & (times < self.end)]

    def _decode(self, index: "_Index", wanted: NDArray[np.intp]) -> Iterator[Image]:
        from av.video.reformatter import VideoReformatter

        converter = VideoReformatter()
        needed = index.needed_for(wanted)
        stamps = set(index.stamps[wanted].tolist())
        with _opened(self.path) as (container, stream):
            decoder = stream.codec_context
            for packet, use, go_on in zip(
                _packets(container, stream, self.offset), needed, [*needed[1:], False], strict=False
            ):
                if not use:
                    continue
                if decoder.name in ("h264", "hevc"):  # About half of their frames serve no other.
                    decoder.skip_frame = "DEFAULT" if packet.pts in stamps else "NONREF"
                decoded = decoder.decode(packet)
                if not go_on:
                    decoded += decoder.decode(None)
                    decoder.flush_buffers()
                yield from (_upright(frame, converter) for frame in decoded if frame.pts in stamps)


def open_video(path: Path) -> VideoTrack:
    """Describe a whole file, from its header where that can be trusted."""
    with _opened(path) as (container, stream):
        check_size(stream.codec_context.width, stream.codec_context.height)
        period = 1 / float(stream.average_rate or stream.guessed_rate or 30)
        trimmed = next(_packets(container, stream, 0.0), None)
        promised = float((stream.duration or 0) * (stream.time_base or 0))
        count = stream.frames if promised and trimmed and not trimmed.is_discard else 0
    with _opened(path) as (container, stream):
        first = next(container.decode(stream), None)
        if first is None:
            codec = stream.codec_context.codec.canonical_name
            raise SourceError(f"no frame of its {codec} video could be decoded")
        if hdr := _HDR.get(stream.codec_context.color_trc):
            log.warning(
                "%s is HDR (%s), so its colours read dull: record or export it without HDR", path, hdr
            )
        width, height = (first.height, first.width) if _turns(first) % 2 else (first.width, first.height)
    with _opened(path) as (container, stream):
        tail = _Index.read(container, stream, promised if count else 0.0, math.inf)
        listed = stream.frames
    with _opened(path) as (container, stream):
        early = tail.end < promised - 2 * period
        if not len(tail.times) or (early and sum(1 for _ in _packets(container, stream, 0.0)) < listed):
            raise SourceError(f"the file is cut short of the {promised:.1f} s that its header gives")
    seconds = max(tail.end, float(tail.times.max()) + 2 * TOLERANCE)
    return VideoTrack(path, Camera(count or int((tail.times > -TOLERANCE).sum()), width, height), seconds)


@dataclass(frozen=True)
class _Index:
    """The packets of a stretch of video, in the order of decoding."""

    stamps: NDArray[np.int64]
    times: NDArray[np.float64]
    keys: NDArray[np.intp]
    end: float

    @staticmethod
    def read(container: Container, stream: Stream, start: float, end: float) -> "_Index":
        unit, zero = float(stream.time_base or 0), stream.start_time or 0
        stamps: list[int] = []
        keys, last = [0], zero
        for packet in _packets(container, stream, start):
            stamp = packet.pts or 0
            if (stamp - zero) * unit > end + _REORDER_SECONDS:
                break
            if packet.is_corrupt:
                raise SourceError("the file is damaged or cut short")
            if packet.is_keyframe and stamps:
                keys.append(len(stamps))
            stamps.append(stamp)
            last = last if packet.is_discard else max(last, stamp + (packet.duration or 0))
        array = np.array(stamps, np.int64)
        times = np.asarray((array - zero) * unit, np.float64)
        return _Index(array, times, np.array(keys), (last - zero) * unit)

    def needed_for(self, wanted: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Mark the packets from each wanted frame's keyframe up to the frame; the rest is skipped."""
        needed = np.zeros(wanted.max() + 1, bool)
        before = np.searchsorted(self.stamps[self.keys], self.stamps[wanted], "right") - 1
        for key, packet in zip(self.keys[before.clip(0)], wanted, strict=True):
            needed[min(key, packet) : packet + 1] = True
        return needed


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Container, Stream]]:
    import av

    # Before version 19, which drops the keyword, PyAV refuses a file for a tag that is not UTF-8.
    lenient: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    try:
        # Only real containers: a playlist under a video's name would make FFmpeg open what it lists.
        with av.open(f"file:{path}", options={"format_whitelist": _DEMUXERS}, **lenient) as file:
            if not file.streams.video:
                raise SourceError("it holds no video")
            stream = file.streams.video[0]
            if stream.codec_context is None:
                raise SourceError("this FFmpeg has no decoder for its codec")
            try:
                yield file, stream
            except av.FFmpegError as error:
                codec = stream.codec_context.codec.canonical_name
                raise SourceError(f"its {codec} video cannot be decoded ({error.strerror})") from error
    except av.FFmpegError as error:
        why = "a Git LFS pointer: run `git lfs pull`" if _is_lfs_pointer(path) else error.strerror
        raise SourceError(f"{path}: not a readable video ({why})") from error
    except SourceError as error:
        raise SourceError(f"{path}: {error}") from error


def _is_lfs_pointer(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(23) == b"version https://git-lfs"
    return False


def _packets(container: Container, stream: Stream, start: float) -> "Iterator[av.Packet[av.VideoStream]]":
    """Yield packets from a keyframe before `start`."""
    if start > _REORDER_SECONDS and stream.time_base:
        target = int((start - _REORDER_SECONDS) / stream.time_base) + (stream.start_time or 0)
        container.seek(target, stream=stream)
    for packet in container.demux(stream):
        if packet.size:
            if packet.pts is None:
                packet.pts = packet.dts
            yield packet


def _turns(frame: "av.VideoFrame") -> int:
    return round(frame.rotation / 90) % 4


def _upright(frame: "av.VideoFrame", converter: "VideoReformatter") -> Image:
    pixels = converter.reformat(frame, format="rgb24", **one_thread()).to_ndarray()
    return np.ascontiguousarray(np.rot90(pixels, _turns(frame)), np.uint8)
