"""Decodes a topic whose messages are H.264 or H.265 packets, where each picture builds on those before."""

import math
import re
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from egotsr_ros.core import Image, SourceError
from egotsr_ros.data.nal_units import FrameNumbers, contents
from egotsr_ros.data.one_thread import one_thread

PICTURE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
STREAM_TYPES = ("foxglove_msgs/msg/CompressedVideo", "ffmpeg_image_transport_msgs/msg/FFMPEGPacket")
"""The message types made for packets. A `CompressedImage` can hold them too."""
CAMERA_TYPES = (*PICTURE_TYPES, *STREAM_TYPES)
_CODECS = {"h264": r"[hx]\.?264|avc", "hevc": r"[hx]\.?265|hevc", "av1": "av1", "vp8": "vp8", "vp9": "vp9"}
CODEC_NAMES = {"h264": "H.264", "hevc": "H.265"}
"""The codecs that are read."""
_SHORTEST_CYCLE = 16
"""The fewest frames after which the pictures' numbers wrap around."""
_SHORTEST_GAP = 5
"""In frames. A shorter gap in the stamps is a camera's jitter."""
_MOST_HELD = 16
"""The most pictures that a decoder may hold back to put them in order."""


def label_of(message: Any) -> str:
    """Return what an image or packet message calls its contents."""
    return str(message.encoding if hasattr(message, "encoding") else message.format)


def codec_of(message: Any) -> str:
    """Return FFmpeg's name for the codec that a message's packet is in, or nothing for a whole picture."""
    label = label_of(message).lower()
    return next((codec for codec, pattern in _CODECS.items() if re.search(pattern, label)), "")


def undecodable(codec: str) -> str:
    """Say why a stream has given no picture so far."""
    if codec not in CODEC_NAMES:
        return f"the topic is a video stream in {codec}, and only H.264 and H.265 are read"
    return f"the {CODEC_NAMES[codec]} stream has had no keyframe with its parameters (SPS), in Annex B form"


@dataclass(frozen=True)
class StreamFrame:
    """What became of one packet. It stands in for an image message."""

    header: Any
    """Whatever was fed with the packet."""
    decoded: Any = None
    problem: str = ""

    def image(self) -> Image:
        """Return it as RGB. Threads may call this at once."""
        from av.video.reformatter import VideoReformatter

        if self.decoded is None:
            raise SourceError(self.problem)
        pixels = VideoReformatter().reformat(self.decoded, format="rgb24", **one_thread()).to_ndarray()
        return np.ascontiguousarray(pixels, np.uint8)


class _Pace:
    """Pictures' numbers start again at a keyframe, and may after 16. Only the stamps show so long a loss."""

    def __init__(self) -> None:
        self._stamps: deque[float] = deque(maxlen=10)
        self._since_key, self._cycle = -math.inf, _SHORTEST_CYCLE

    def follows(self, stamp: float, key: bool) -> bool:
        period = float(np.median(np.abs(np.diff(self._stamps)))) if len(self._stamps) > 2 else 0.0
        hidden = period > 0 and stamp - self._stamps[-1] > period * (self._cycle - 0.5)
        self._stamps.append(stamp)
        self._since_key += 1
        if key:
            if self._since_key > 0:
                self._cycle = int(max(_SHORTEST_GAP, min(self._since_key, _SHORTEST_CYCLE)))
            self._since_key = 0
        return key or not hidden


class StreamDecoder:
    """Gives one `StreamFrame` for each packet with a picture, in order.

    From a lost or damaged packet until the next keyframe, those have a problem in place of a picture.
    """

    def __init__(self, codec: str) -> None:
        """`codec` is one of `CODEC_NAMES`."""
        import av

        self.codec = codec
        self._decoder: Any = av.CodecContext.create(codec, "r")
        self._decoder.thread_count, self._decoder.options = 1, {"err_detect": "explode"}
        self._numbers, self._pace = FrameNumbers(), _Pace()
        self._held: deque[tuple[int, Any]] = deque()
        self._fed, self._set_up = 0, False
        self._before = b""
        """Parameters that came in messages of their own."""
        self._problem = undecodable(codec)

    def feed(self, data: bytes, stamp: float, header: Any) -> list[StreamFrame]:
        """Take the next packet, whose `stamp` may have any unit, and return the frames that are ready."""
        import av

        if not data.startswith((b"\0\0\1", b"\0\0\0\1")):
            return self._fail("has a packet without a start code (Annex B)", header)
        picture, key, parameters = contents(data, self.codec)
        if not picture:
            self._before = (self._before + data)[-4096:]
            return []
        parameters |= contents(self._before, self.codec).parameters
        data, self._before = self._before + data, b""
        follows = self._pace.follows(stamp, key) & (self.codec != "h264" or self._numbers.follows(data))
        self._set_up |= parameters
        if self._problem and not (self._set_up and (key or parameters)):
            return [StreamFrame(header, problem=self._problem)]
        if not (follows or self._problem):
            return self._fail("lost a packet", header)
        packet = av.Packet(data)
        packet.pts = self._fed = self._fed + 1
        try:
            decoded = self._decoder.decode(packet)
        except av.FFmpegError:
            return self._fail("has a packet that is damaged, or follows a lost one", header)
        if any(frame.is_corrupt for frame in decoded):
            return self._fail("has a damaged packet", header)
        self._problem = ""
        self._held.append((self._fed, header))
        return self._release(decoded)

    def finish(self) -> list[StreamFrame]:
        """Return the frames that were held back."""
        return self._release(self._decoder.decode(None)) if self._held else []

    def _release(self, decoded: list[Any]) -> list[StreamFrame]:
        """Packets of a stream with B-frames are out of order, so its pictures take the headers in turn."""
        frames, held = [], self._held
        for frame in decoded:
            while held and held[0][0] < frame.pts and not self._decoder.has_b_frames:
                frames.append(self._without_picture())
            if held:
                frames.append(StreamFrame(held.popleft()[1], frame))
        while len(held) > _MOST_HELD:
            frames.append(self._without_picture())
        return frames

    def _without_picture(self) -> StreamFrame:
        problem = f"a packet of the {CODEC_NAMES[self.codec]} stream gave no picture"
        return StreamFrame(self._held.popleft()[1], problem=problem)

    def _fail(self, fault: str, header: Any) -> list[StreamFrame]:
        self._problem = (
            f"the {CODEC_NAMES[self.codec]} stream {fault}: its pictures resume at the next keyframe"
        )
        headers = [*(one for _, one in self._held), header]
        self._held.clear()
        self._decoder.flush_buffers()
        return [StreamFrame(one, problem=self._problem) for one in headers]
