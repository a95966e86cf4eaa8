"""Keeps each live attempt as a bag, on a thread of its own. It needs no ROS, and holds up no caller."""

import math
import queue
import shutil
import tempfile
import threading
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from egotsr_ros.core import OutputError, SourceError
from egotsr_ros.data.encodings import BitDepth
from egotsr_ros.data.images import decode_message, encode_jpeg
from egotsr_ros.data.sources.cameras import camera_of
from egotsr_ros.data.sources.rosbag.marks import MARK_TOPIC, Mark
from egotsr_ros.data.sources.rosbag.messages import TEXT
from egotsr_ros.reports.bag import PICTURE, Bag, picture, serialize

RATE = 10.0
"""The most pictures a second that are kept of each camera."""
MARGIN = 1.0
"""The seconds that are kept before an attempt and after it."""
PRE_ROLL, PRE_ROLL_BYTES = 60.0, 200e6
"""An attempt is noticed some time after its start, so this much of the past is held in memory."""
DRAFTS = ".unnoticed"
"""Between attempts, that past is also a bag in this folder. Only a killed recorder leaves it there."""
FLUSH_SECONDS = 0.25
SPARE_BYTES = 200e6
"""What is left free on the disk, for the robot's other programs."""
OVERHEAD, BAG_OVERHEAD = 100, 20_000
"""The bytes that are counted for indexes and definitions: for each message, and for each bag."""
MOST_PICTURES, MOST_MESSAGES = 32, 10_000
"""How many may wait for a slow disk. Any more are dropped."""
CLOSING_SECONDS = 3.0


class _Message(NamedTuple):
    time: float
    topic: str
    kind: str
    data: bytes


class Recorder:
    """Times are seconds on the caller's clock. At any trouble it stops for good, and deletes no attempt."""

    def __init__(self, folder: Path, limit: float) -> None:
        """The files in `folder`, old and new, may take `limit` bytes."""
        self.problem = ""
        """Why it has stopped."""
        self.used = 0
        self.dropped = 0
        """Pictures that the disk was too slow for."""
        self.instruction = ""
        """Of the next attempt. Its caller keeps this up to date."""
        self._folder, self._limit = folder, limit
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(MOST_PICTURES)
        self._kept: dict[str, float] = {}
        self._bits: dict[str, BitDepth] = defaultdict(BitDepth)
        self._past: deque[_Message] = deque()
        self._past_bytes = 0
        self._bag: Bag | None = None
        self._draft: tuple[Path, int] | None = None
        """If the open bag is no attempt yet: its folder, and what was `used` without it."""
        self._old_draft: Path | None = None
        self._closes, self._ended = math.inf, -math.inf
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def add_picture(self, now: float, topic: str, message: Any) -> None:
        """Take a camera's undecoded message, or a video stream's frame."""
        slot = now * RATE // 1
        if not self.problem and slot != self._kept.get(topic):
            self._kept[topic] = slot
            if self._room.acquire(blocking=False):
                self._jobs.put(partial(self._add_picture, now, topic, message))
            else:
                self.dropped += 1

    def add(self, now: float, topic: str, kind: str, message: Any) -> None:
        """Take any other message. It must not change afterwards."""
        if self._jobs.qsize() < MOST_MESSAGES:
            self._put(lambda: self._add(_Message(now, topic, kind, serialize(kind, message))))

    def begin(self, start: float, mark: Mark) -> None:
        """Open the bag that the mark names, from a moment before `start`, which has passed."""
        self._put(partial(self._begin, start, mark))

    def end(self, now: float, mark: Mark) -> None:
        """Mark the open bag, and close it a moment later. Until then it can be marked again."""
        self._put(partial(self._end, now, mark, time.monotonic() + MARGIN))

    def close(self) -> None:
        """Finish what is waiting, unless the disk hangs."""
        self._jobs.put(None)
        self._thread.join(CLOSING_SECONDS)

    def _put(self, job: Callable[[], None]) -> None:
        if not self.problem:
            self._jobs.put(job)

    def _run(self) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._folder).close()
            self.used = sum(file.stat().st_size for file in self._folder.rglob("*") if file.is_file())
            self._spend(0)
            self._work()
            self._close_bag()
        except Exception as error:  # Nothing here may reach the judge.
            why = error.strerror if isinstance(error, OSError) and error.strerror else error
            with suppress(Exception):
                self._close_bag()
            self._past.clear()
            self.problem = f"recording in {self._folder} has stopped: {why}"
        self._drop_old_draft()

    def _work(self) -> None:
        flushed = 0.0
        while True:
            with suppress(queue.Empty):
                if (job := self._jobs.get(timeout=FLUSH_SECONDS)) is None:
                    return
                job()
            if time.monotonic() >= self._closes and self._jobs.empty():
                self._close_bag()
            if self._bag and time.monotonic() - flushed >= FLUSH_SECONDS:
                flushed = time.monotonic()
                self._bag.flush()
                if shutil.disk_usage(self._folder).free < SPARE_BYTES:
                    raise OutputError(f"its disk has less than {SPARE_BYTES / 1e6:g} MB free")

    def _add_picture(self, now: float, topic: str, message: Any) -> None:
        """Raw pictures are too large to keep, and a stream's need its keyframe, so both become JPEG."""
        self._room.release()
        if hasattr(message, "format"):
            kept = picture(message.header, message.data, message.format)
        else:
            try:
                kept = picture(message.header, encode_jpeg(decode_message(message, bits=self._bits[topic])))
            except SourceError:  # The judge reports it.
                return
            topic = f"{camera_of(topic)}/compressed"
        self._add(_Message(now, topic, PICTURE, serialize(PICTURE, kept)))
        if self.instruction and not self._bag:
            mark = Mark(attempt_id=uuid.uuid4().hex[:12], instruction=self.instruction)
            self._begin(min(self._ended, now), mark, is_draft=True)

    def _add(self, message: _Message) -> None:
        past = self._past
        past.append(message)
        self._past_bytes += len(message.data)
        while past and (self._past_bytes > PRE_ROLL_BYTES or abs(message.time - past[0].time) > PRE_ROLL):
            self._past_bytes -= len(past.popleft().data)
        self._write(message)

    def _write(self, message: _Message) -> None:
        if self._bag:
            self._spend(len(message.data) + OVERHEAD)
            self._bag.write(*message)

    def _spend(self, size: int) -> None:
        if self.used + size >= self._limit:
            raise OutputError(
                f"it has reached record_limit ({self._limit / 1e9:g} GB). Nothing was deleted: move some "
                "attempts away or raise the limit, and start again"
            )
        self.used += size

    def _begin(self, start: float, mark: Mark, is_draft: bool = False) -> None:
        self._close_bag()
        past = [message for message in self._past if message.time >= start - MARGIN]
        if any(message.kind == PICTURE for message in past):  # A goal can abort for lack of a camera.
            past.insert(0, _marking(past[0].time, mark))
            before = self.used
            self._spend(BAG_OVERHEAD + sum(len(message.data) + OVERHEAD for message in past))
            folder = self._folder / (DRAFTS * is_draft) / mark.attempt_id
            self._bag = Bag(folder)
            if is_draft:
                self._draft, self._closes = (folder, before), time.monotonic() + PRE_ROLL
            for message in past:
                self._bag.write(*message)
            self._bag.flush()
        self._drop_old_draft()

    def _end(self, now: float, mark: Mark, closes: float) -> None:
        if self._bag and not self._draft:
            self._write(_marking(now, mark))
            self._closes, self._ended = min(self._closes, closes), now

    def _close_bag(self) -> None:
        bag, self._bag, self._closes = self._bag, None, math.inf
        if self._draft:
            (self._old_draft, self.used), self._draft = self._draft, None
        if bag:
            bag.close()

    def _drop_old_draft(self) -> None:
        """Call this once the next bag holds what matters of it."""
        if self._old_draft:
            shutil.rmtree(self._old_draft, ignore_errors=True)
            with suppress(OSError):
                self._old_draft.parent.rmdir()
            self._old_draft = None


def _marking(now: float, mark: Mark) -> _Message:
    return _Message(now, MARK_TOPIC, TEXT, serialize(TEXT, SimpleNamespace(data=mark.model_dump_json())))
