"""Reads a USB camera, a stream or a video without ROS, as the image messages that a topic would carry."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from egotsr_ros.core import Image, SourceError
from egotsr_ros.data.images import check_size
from egotsr_ros.data.motion import Thumbnail, has_moved, thumbnail
from egotsr_ros.data.sources.endings import held_for
from egotsr_ros.data.sources.video import open_video
from egotsr_ros.data.streams import StreamFrame
from egotsr_ros.reports.bag import RATE, header

SCHEMES = ("rtsp", "rtsps", "http", "https", "tcp", "udp")
STREAM_OPTIONS = {
    # Only streams that hold their own pictures: a playlist would make FFmpeg open what it lists.
    "format_whitelist": "rtsp,mpjpeg,mjpeg,jpeg_pipe,mpegts,matroska,mov,flv,h264,hevc",
    "protocol_whitelist": "http,https,httpproxy,tls,tcp,udp,rtp",
    "rtsp_flags": "prefer_tcp",
    "analyzeduration": "500000",
}
READ_SECONDS, FIRST_SECONDS, RETRY_SECONDS = 5.0, 15.0, 1.0
"""The waits for any data, for the first picture, which may be a late keyframe, and before a reconnection."""
PLAINLY = {
    "Immediate exit requested": "no data came",
    "Operation timed out": "no data came",
    "Invalid argument": "its format is not read; give the camera's RTSP or MJPEG address, and no playlist",
}
"""What FFmpeg's words mean for a stream."""
UNMOVED = object()
_EPOCH = time.time() - time.monotonic()


def clock() -> float:
    """Return the time of day in seconds, on a clock that nobody sets."""
    return _EPOCH + time.monotonic()


def image_message(image: Image) -> Any:
    """Return a copy of an RGB picture, stamped now."""
    height, width, _ = image.shape
    layout = {"height": height, "width": width, "step": 3 * width, "is_bigendian": 0}
    return SimpleNamespace(header=header(clock()), encoding="rgb8", data=image.tobytes(), **layout)


@dataclass(frozen=True)
class _Decoded(StreamFrame):
    data: object = None
    """What tells a repeat: raw bytes, or `UNMOVED` from an encoder that has shown one still scene so far."""


class Camera:
    """Reads on a thread of its own, and reconnects. No message quotes a URL: any part may be a password."""

    def __init__(self, source: str, size: str = "") -> None:
        """`source` is a USB camera's number or device, a URL or a video. `size` is a USB camera's."""
        self.newest: Any = None
        self.finished = False
        """Whether a video has been played to its end."""
        self.failure: SourceError | None = None
        """Why there will be no more pictures."""
        self._answered, self._wanted, self._closed = threading.Event(), threading.Event(), threading.Event()
        self._on_message: Callable[[Any], None] = lambda _: None
        self._on_silence: Callable[[str], None] = lambda _: None
        self._source = f"/dev/video{source}" if source.isdecimal() else source
        self._options, self._format, self._video = STREAM_OPTIONS, None, None
        scheme = re.match(r"(\w+)://", source)
        if scheme and scheme[1] in SCHEMES:
            self._name = f"the {scheme[1]} stream"
        elif self._source.startswith("/dev/") or _is(Path.is_char_device, source):
            self._name, self._format = f"the camera {self._source}", "v4l2"
            self._options = {"video_size": size} if size else {}
        elif _is(Path.is_file, source):
            self._name, self._video = "the video", open_video(Path(source))
        else:
            raise SourceError(
                "there is no such camera: give a USB camera's number or device, a video file that exists, "
                f"or a URL that starts with {', '.join(f'{one}://' for one in SCHEMES)}"
            )
        if size and not (self._format and re.fullmatch(r"\d+x\d+", size)):
            raise SourceError("--size is for a USB camera, and is written as 640x480")

    @property
    def is_video(self) -> bool:
        """Whether it is a recording, whose still scenes can repeat exactly."""
        return self._video is not None

    def __enter__(self) -> "Camera":
        """Return once there is a picture. A video does not begin before `send_to`."""
        threading.Thread(target=self._play if self._video else self._follow, daemon=True).start()
        if not (self._video or self._answered.wait(FIRST_SECONDS)):
            self.failure = SourceError(f"{self._name} gave no picture in {FIRST_SECONDS:g} s")
        if self.failure:
            self._closed.set()
            raise self.failure
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._wanted.set()

    def send_to(self, on_message: Callable[[Any], None], on_silence: Callable[[str], None]) -> None:
        """From now on, pass on each picture, and the reason whenever they stop."""
        self._on_message, self._on_silence = on_message, on_silence
        self._wanted.set()

    def _send(self, message: Any) -> None:
        self.newest = message
        self._answered.set()
        self._on_message(message)

    def _play(self) -> None:
        """The last frame is held, since recordings often stop at their outcome."""
        assert self._video
        self._wanted.wait()
        start = time.monotonic()

        def show(image: Image, at: float) -> bool:
            if going := not self._closed.wait(start + at - time.monotonic()):
                self._send(image_message(image))
            return going

        try:
            for frame in self._video.frames(None):
                if not show(frame.image, frame.time):
                    return
            self.finished = all(show(frame.image, frame.time + later) for later in held_for(RATE))
            self._on_silence("the video has ended")
        except SourceError as error:
            self.failure = error

    def _follow(self) -> None:
        while True:
            why = "it has ended"
            try:
                for message in self._messages():
                    self._send(message)
            except SourceError as error:
                why = str(error)
            except Exception as error:  # Its text would quote the URL.
                why = getattr(error, "strerror", None) or type(error).__name__
                why = why if self._format else PLAINLY.get(why, why)
            if self.newest is None:
                self.failure = SourceError(f"cannot read {self._name}: {why}")
                return self._answered.set()
            self._on_silence(f"no frames from {self._name}: {why}")
            if self._closed.wait(RETRY_SECONDS):
                return None

    def _messages(self) -> Iterator[Any]:
        import av

        with av.open(self._source, "r", self._format, dict(self._options), timeout=READ_SECONDS) as container:
            if not container.streams.video:
                raise SourceError("it holds no video")
            if container.duration and not self._format:
                raise SourceError("it is a recording, not a live stream: download it, and give the file")
            stream, decoder = container.streams.video[0], _Decoder()
            for packet in container.demux(stream):
                if self._closed.is_set():
                    return
                if packet.size:
                    yield from decoder.feed(packet, stream.codec_context.name)


class _Decoder:
    """A JPEG stays as it is, to be decoded only if it is used. Other packets build on each other."""

    def __init__(self) -> None:
        self._first: Thumbnail | None = None
        self._moved, self._damaged = False, True

    def feed(self, packet: Any, codec: str) -> Iterator[Any]:
        import av

        head = header(clock())
        if codec == "mjpeg":
            yield SimpleNamespace(header=head, format="jpeg", data=bytes(packet))
            return
        frames = []
        try:
            frames = packet.decode()
        except av.FFmpegError:
            self._damaged = True
        for frame in frames:
            check_size(frame.width, frame.height)
            self._damaged = frame.is_corrupt or (self._damaged and not frame.key_frame)
            if not self._damaged:
                yield _Decoded(head, frame, data=bytes(packet) if codec == "rawvideo" else self._mark(frame))
            elif self._first is not None:
                yield _Decoded(head, problem="the stream is damaged until its next keyframe")

    def _mark(self, frame: Any) -> object:
        """An encoder drops the sensor's noise, so only motion shows that the camera is not frozen."""
        if not self._moved:
            small = thumbnail(frame.to_ndarray(width=320, height=240, format="rgb24"))
            self._first = small if self._first is None else self._first
            self._moved = has_moved(self._first, small)
        return None if self._moved else UNMOVED


def _is(test: Callable[[Path], bool], source: str) -> bool:
    with suppress(OSError):  # Its text would quote what may be a mistyped URL.
        return test(Path(source))
    return False
