"""What the three containers have in common."""

import bz2
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from egotsr_ros.core import SourceError

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

MAX_CHUNK = 2**30
CODECS = ("none", "zstd", "lz4", "bz2")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Channel(NamedTuple):
    topic: str
    kind: str
    """The type's name as ROS 2 writes it."""
    ros1: bool


class Place(NamedTuple):
    """Where a message lies: in the file, or in the chunk that `codec` packed into part of the file."""

    offset: int
    size: int
    codec: int = 0
    chunk_offset: int = 0
    chunk_size: int = 0


Message = tuple[Channel, int, Place]
"""The number is the receive time in nanoseconds."""


class Storage(ABC):
    """One open file of a bag, which is only ever read. It closes with its last reference."""

    partial = False
    """Set by `scan` when the file is unfinished or damaged."""

    @abstractmethod
    def __init__(self, path: Path) -> None: ...

    @abstractmethod
    def scan(self) -> Iterator[Message]:
        """Yield every whole message, in the order of writing."""

    @abstractmethod
    def read(self, place: Place, limit: int = MAX_CHUNK) -> bytes:
        """Return a message's first `limit` bytes."""


class ChunkedStorage(Storage):
    """A file of records, some of which are compressed chunks of further records."""

    def __init__(self, path: Path) -> None:
        self.file: IO[bytes] = path.open("rb")
        self.size = os.fstat(self.file.fileno()).st_size
        self._last: tuple[int, bytes] = (-1, b"")

    def __del__(self) -> None:
        if hasattr(self, "file"):
            self.file.close()

    def bytes_at(self, offset: int, size: int) -> bytes:
        return os.pread(self.file.fileno(), max(min(size, self.size - offset, MAX_CHUNK), 0), offset)

    def read(self, place: Place, limit: int = MAX_CHUNK) -> bytes:
        size = min(place.size, limit)
        if not place.codec:
            return self.bytes_at(place.offset, size)
        return self.chunk(place.codec, place.chunk_offset, place.chunk_size)[
            place.offset : place.offset + size
        ]

    def chunk(self, codec: int, offset: int, size: int) -> bytes:
        """Unpack a chunk as far as it goes. The last one is kept, since messages are read in order."""
        last = self._last
        if last[0] != offset:
            last = self._last = offset, unpack(CODECS[codec], self.bytes_at(offset, size))
        return last[1]


def codec_number(name: str) -> int:
    if (name or "none") not in CODECS:
        raise ValueError(f"unknown compression {name!r}")
    return CODECS.index(name or "none")


def unpack(codec: str, data: bytes) -> bytes:
    """Return what a stream holds before it ends, or nothing if it is damaged."""
    import lz4.frame

    kinds: dict[str, Any] = {
        "zstd": zstd.ZstdDecompressor,
        "lz4": lz4.frame.LZ4FrameDecompressor,
        "bz2": bz2.BZ2Decompressor,
    }
    try:
        unpacked = bytes(kinds[codec]().decompress(data, max_length=MAX_CHUNK))
    except (zstd.ZstdError, RuntimeError, OSError):
        return b""
    if len(unpacked) == MAX_CHUNK:
        raise SourceError("a chunk unpacks to more than the limit of 1 GiB")
    return unpacked


def ros2_name(kind: str) -> str:
    return kind if "/msg/" in kind else kind.replace("/", "/msg/", 1)
