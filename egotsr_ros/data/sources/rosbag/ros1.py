"""The ROS 1 bag container, version 2.0 (http://wiki.ros.org/Bags/Format/2.0)."""

import io
import struct
from collections.abc import Iterator
from typing import IO

from egotsr_ros.core import SourceError
from egotsr_ros.data.sources.rosbag.storage import (
    Channel,
    ChunkedStorage,
    Message,
    Place,
    codec_number,
    ros2_name,
)

_MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _BAG_HEADER, _CHUNK, _CONNECTION = b"\x02", b"\x03", b"\x05", b"\x07"
_MAX_HEADER = 2**20


class Ros1Storage(ChunkedStorage):
    def scan(self) -> Iterator[Message]:
        if self.bytes_at(0, len(_MAGIC)) != _MAGIC:
            raise SourceError("not a ROS 1 bag of version 2.0")
        self._channels: dict[bytes, Channel] = {}
        yield from self._records(self.file, len(_MAGIC), self.size, None)

    def _records(
        self, file: IO[bytes], at: int, end: int, chunk: tuple[int, int, int] | None
    ) -> Iterator[Message]:
        try:
            while at < end:
                file.seek(at)
                header = _fields(file, _length(file))
                size = _length(file)
                body = file.tell()
                at = body + size
                if header[b"op"] == _CHUNK and chunk is None:
                    codec = codec_number(header[b"compression"].decode())
                    if not codec:
                        at = body
                        continue
                    # The recorder fills in a chunk's size last, so an open one runs to the file's end.
                    at = min(at, end) if size else end
                    data = self.chunk(codec, body, at - body)
                    self.partial |= len(data) != int.from_bytes(header[b"size"], "little")
                    yield from self._records(io.BytesIO(data), 0, len(data), (codec, body, at - body))
                elif at > end:
                    raise ValueError("unfinished record")
                elif header[b"op"] == _MESSAGE and header[b"conn"] in self._channels:
                    seconds, nanoseconds = struct.unpack("<II", header[b"time"])
                    place = Place(body, size, *(chunk or ()))
                    yield self._channels[header[b"conn"]], seconds * 10**9 + nanoseconds, place
                elif header[b"op"] == _CONNECTION:
                    kind = ros2_name(_fields(file, size)[b"type"].decode())
                    self._channels[header[b"conn"]] = Channel(header[b"topic"].decode(), kind, True)
                elif header[b"op"] == _BAG_HEADER:
                    self.partial |= not 0 < int.from_bytes(header[b"index_pos"], "little") <= end
        except (ValueError, KeyError, struct.error):
            self.partial = True


def _length(file: IO[bytes]) -> int:
    return int(struct.unpack("<I", file.read(4))[0])


def _fields(file: IO[bytes], size: int) -> dict[bytes, bytes]:
    if size > _MAX_HEADER:
        raise ValueError("not a header")
    data, at, fields = file.read(size), 0, {}
    while at < size:
        (length,) = struct.unpack_from("<I", data, at)
        name, value = data[at + 4 : at + 4 + length].split(b"=", 1)
        fields[name] = value
        at += 4 + length
    return fields
