"""Scans a bag once, for the time and place of every image and for the tasks that were announced."""

import logging
import math
import re
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import Segment, Size, SourceError
from egotsr_ros.data.encodings import BitDepth
from egotsr_ros.data.images import decode_message, is_depth
from egotsr_ros.data.nal_units import Contents, contents
from egotsr_ros.data.sources.cameras import names_depth
from egotsr_ros.data.sources.facts import TASK_KEYS
from egotsr_ros.data.sources.indexed import IndexedTrack
from egotsr_ros.data.sources.recording import Broken, Recording, Track, attempt
from egotsr_ros.data.sources.rosbag.marks import MARK_TOPIC, read_mark
from egotsr_ros.data.sources.rosbag.messages import TEXT, read_message, read_stamp
from egotsr_ros.data.sources.rosbag.opening import open_storage
from egotsr_ros.data.sources.rosbag.readers import ImageReaders, StreamReaders
from egotsr_ros.data.sources.rosbag.storage import Channel, Place, Storage
from egotsr_ros.data.streams import CAMERA_TYPES, CODEC_NAMES, codec_of, undecodable

log = logging.getLogger(__name__)

REPEAT_SECONDS = 1.5
"""The same task again within this time is a publisher repeating itself, not a new attempt."""

_PICTURES = re.compile(r"(Image|Video)( in \w*)?$")
_TRIES = 30
_MAX_CLOCK_JUMP = 3600 * 10**9


@dataclass
class _Topic:
    """The rows are the receive time, the stamp, the file and a `Place`."""

    rows: "array[int]" = field(default_factory=lambda: array("q"))
    size: Size | None = None
    bits: BitDepth = field(default_factory=BitDepth)
    depth: bool = False
    tries: int = 0
    problem: str = ""
    codec: str = ""
    packets: "array[int]" = field(default_factory=lambda: array("b"))
    """Of a video stream, each row's `Contents`."""

    def add(self, storage: Storage, file: int, channel: Channel, received: int, place: Place) -> None:
        if self.size is None and self.tries < _TRIES and not self.codec:
            self.tries += 1
            try:
                message = read_message(storage, channel, place)
                self.depth, self.codec = is_depth(message), codec_of(message)
                self.size = decode_message(message, bits=self.bits).shape[1::-1]
            except SourceError as error:
                self.problem = self.problem or str(error)
        stamp = read_stamp(storage, channel, place)
        if stamp is None or received >= 2**63:
            return
        self.rows.extend((received, stamp, file, *place))
        held = Contents(False, False, False)
        if self.codec in CODEC_NAMES:
            with suppress(SourceError):
                held = contents(bytes(read_message(storage, channel, place).data), self.codec)
        self.packets.extend(held)


@dataclass
class _Scan:
    task_topic: str | None
    first: int = 2**63
    images: dict[Channel, _Topic] = field(default_factory=dict)
    text_topics: set[str] = field(default_factory=set)
    tasks: list[tuple[int, str]] = field(default_factory=list)
    instructions: dict[str, str] = field(default_factory=dict)
    """Without a task topic: each text on a topic that is named like one, and that topic."""
    marks: list[str] = field(default_factory=list)
    foreign: set[Channel] = field(default_factory=set)
    """Topics of pictures whose type is not read."""

    def add(self, storage: Storage, file: int) -> None:
        for channel, received, place in storage.scan():
            self.first = min(self.first, received)
            if channel.kind in CAMERA_TYPES:
                if channel not in self.images:
                    self.images[channel] = _Topic(depth=names_depth(channel.topic))
                if not self.images[channel].depth:
                    self.images[channel].add(storage, file, channel, received, place)
            elif (channel.topic, channel.kind) == (MARK_TOPIC, TEXT):
                self.marks.append(read_message(storage, channel, place).data)
            elif channel.kind == TEXT and self.task_topic:
                self.text_topics.add(channel.topic)
                if channel.topic.strip("/") == self.task_topic.strip("/"):
                    self.tasks.append((received, read_message(storage, channel, place).data.strip()))
            elif channel.kind == TEXT and channel.topic.rpartition("/")[2] in TASK_KEYS:
                with suppress(SourceError):
                    self.instructions[read_message(storage, channel, place).data.strip()] = channel.topic
            elif _PICTURES.search(channel.kind):
                self.foreign.add(channel)


def read_bag(bag: Path, files: Sequence[Path], task_topic: str | None, lacks: str = "") -> Recording:
    """Index the files of one bag. `lacks` says what its folder is missing."""
    scan = _Scan(task_topic)
    faults, errors = [lacks] if lacks else [], []
    for position, path in enumerate(files):
        try:
            storage = open_storage(path)
        except SourceError as error:
            errors.append(str(error))
            continue
        try:
            scan.add(storage, position)
        except (SourceError, OSError) as error:
            errors.append(f"{path}: {error}")
        else:
            faults += [f"{'it' if path == bag else path.name} is cut off or damaged"] * storage.partial
    faults = errors + faults
    cameras = {channel: topic for channel, topic in scan.images.items() if topic.rows and not topic.depth}
    foreign = ", ".join(f"{channel.topic} is {channel.kind}" for channel in sorted(scan.foreign))
    if foreign:
        foreign += ", and only ROS's Image, CompressedImage and video packets are read"
    if not cameras:
        depth = ", ".join(channel.topic for channel, topic in scan.images.items() if topic.depth)
        why = f"only depth on {depth}" if depth else next(iter(faults), "no Image or CompressedImage topic")
        raise SourceError(errors[0] if errors and not depth else f"{bag} has no camera: {foreign or why}")
    if faults:
        log.warning("%s is partial (%s): using every frame that can be read", bag.name, "; ".join(faults))
    if task_topic and not scan.tasks:
        topics = ", ".join(sorted(scan.text_topics)) or "none"
        problem = f"{bag} has no task on {task_topic}; its std_msgs/String topics are: {topics}"
        return Recording({}, announced={}, problem=problem)

    mark = read_mark(scan.marks, bag)
    span = mark.span if mark else None
    tracks: dict[str, Track] = {}
    announced = {}
    for channel, topic in sorted(cameras.items()):
        tracks[channel.topic], announced[channel.topic] = _track(
            bag, tuple(files), channel, topic, scan, span
        )
    texts = [mark.instruction] if mark else list(filter(None, scan.instructions))
    several = (
        f"a bag has several tasks: --task-topic {scan.instructions[texts[0]]} splits it" if texts[1:] else ""
    )
    task = "" if several else "".join(texts)
    notes, origin = (foreign, several), scan.first / 1e9
    return Recording(
        tracks,
        task,
        announced=announced if task_topic else None,
        notes=notes,
        origin=origin,
        judged=mark.judged if mark else "",
    )


def _track(
    bag: Path,
    files: tuple[Path, ...],
    channel: Channel,
    topic: _Topic,
    scan: _Scan,
    span: tuple[float, float] | None,
) -> tuple[Track, list[Segment]]:
    """Return a camera within the `span`, and the tasks on its clock. A stream begins at a keyframe."""
    rows = np.frombuffer(topic.rows, np.int64).reshape(-1, 3 + len(Place._fields))
    order = np.argsort(rows[:, 0], kind="stable")
    if span:
        inside = np.abs(rows[order, 0] / 1e9 - np.mean(span)) <= np.ptp(span) / 2 + 1e-3
        order = order[inside] if inside.any() else order
    pictures, _, parameters = np.frombuffer(topic.packets, bool).reshape(len(rows), -1)[order].T
    shown = np.flatnonzero(pictures & (parameters.cumsum() > 0))
    rows = rows[order]
    received, stamps = (rows[shown] if len(shown) else rows)[:, :2].T
    times = _times(received, stamps, f"{bag.name}: {channel.topic}") + (received[0] - scan.first) / 1e9
    period = np.median(np.diff(times)) if len(times) > 1 else 0.0
    end, places = round(float(times[-1] + period), 6), rows[:, 2:]
    name, tasks = f"{bag}: {channel.topic}", _announced(scan.tasks, received, times)
    if topic.size:
        track = IndexedTrack(name, times, places, ImageReaders(files, channel), end, topic.size)
        return attempt(track.measured) if topic.bits.used else track, tasks
    if not len(shown):
        return Broken(f"{name}: {undecodable(topic.codec) if topic.codec else topic.problem}"), tasks
    readers = StreamReaders(files, channel, topic.codec, places, np.flatnonzero(parameters))
    return attempt(IndexedTrack(name, times, shown, readers, end).measured), tasks


def _times(received: NDArray[np.int64], stamps: NDArray[np.int64], name: str) -> NDArray[np.float64]:
    """Return seconds from the first frame: by the stamps, unless they cannot be believed."""
    steps = np.diff(stamps)
    faults = {
        "are zero": not stamps.any(),
        "run backwards": (steps < 0).any(),
        "repeat": (steps == 0).any(),
        "jump": (steps - np.diff(received) > _MAX_CLOCK_JUMP).any(),
    }
    fault = next((text for text, found in faults.items() if found), None)
    if fault and len(stamps) > 1:
        log.info("%s: header stamps %s, so receive time is used", name, fault)
    clock = received if fault else stamps
    return np.asarray((clock - clock[0]) / 1e9, np.float64)


def _announced(
    tasks: Sequence[tuple[int, str]], received: NDArray[np.int64], times: NDArray[np.float64]
) -> list[Segment]:
    """Turn messages into spans of frames. They meet on receive time, since a string has no stamp."""
    changes: list[tuple[float, str]] = []
    edges = np.append(times, math.inf)
    last = (0, "")
    for when, text in sorted(tasks, key=lambda task: task[0]):
        if text != last[1] or when - last[0] > REPEAT_SECONDS * 1e9:
            changes.append((float(edges[np.searchsorted(received, when)]), text))
        last = when, text
    ends = [*(start for start, _ in changes[1:]), math.inf]
    spans = zip(changes, ends, strict=False)
    return [Segment(text, start, end) for (start, text), end in spans if text and end > start]
