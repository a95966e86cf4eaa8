"""The sqlite3 container of ROS 2."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import apsw

from egotsr_ros.core import SourceError
from egotsr_ros.data.sources.rosbag.storage import MAX_CHUNK, Channel, Message, Place, Storage


class SqliteStorage(Storage):
    """A `Place`'s offset is the message's row."""

    def __init__(self, path: Path) -> None:
        try:
            # Immutable: no lock or journal appears beside the bag, which may be on a read-only disk.
            flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
            self.database = apsw.Connection(f"{path.as_uri()}?immutable=1", flags)
            # Without this SQLite refuses a file that is shorter than its header says.
            self.database.execute("PRAGMA writable_schema = ON")
            topics = self.database.execute("SELECT id, name, type FROM topics").fetchall()
        except (apsw.Error, UnicodeDecodeError) as error:
            raise SourceError(f"not a readable sqlite3 bag ({error})") from error
        self.channels = {key: Channel(str(name), str(kind), False) for key, name, kind in topics}
        with path.open("rb") as file:
            page_size, pages = struct.unpack(">16xH10xI", file.read(32))
        self.cut_off = path.stat().st_size < pages * (2**16 if page_size == 1 else page_size)

    def scan(self) -> Iterator[Message]:
        self.partial |= self.cut_off
        rows = "SELECT id, topic_id, CAST(timestamp AS INTEGER), length(data) FROM messages ORDER BY id"
        try:
            for row, key, received, size in self.database.execute(rows):
                if key not in self.channels or not size or received is None:
                    continue
                # A row can outlive the later pages that held the rest of its message.
                if not self.cut_off or self.read(Place(row, size)):
                    yield self.channels[key], received, Place(row, size)
        except (apsw.Error, UnicodeDecodeError):
            self.partial = True

    def read(self, place: Place, limit: int = MAX_CHUNK) -> bytes:
        with (
            suppress(apsw.Error),
            self.database.blob_open("main", "messages", "data", place.offset, False) as blob,
        ):
            return bytes(blob.read(min(place.size, limit)))
        return b""


def replay_journal(path: Path) -> None:
    """Merge the journal that lies beside a copy of a bag into that copy."""
    try:
        database = apsw.Connection(str(path))
        database.execute("PRAGMA journal_mode = DELETE").fetchall()
        database.close()
    except apsw.Error as error:
        raise SourceError(f"its journal cannot be replayed ({error})") from error
