"""Writes ROS 2 bags in MCAP with the judge node's topics, without ROS."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from copy import copy
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from egotsr_ros.core import Progress, State
from egotsr_ros.data.images import encode_jpeg
from egotsr_ros.reports.overlay import Overlay
from egotsr_ros.reports.runs import Run

RATE = 30
"""The most camera frames a second."""
GAP = 1.0
"""The seconds before each run. A stamp of zero would mean that there is none."""
PROGRESS, ATTEMPT = "egotsr_ros/msg/Progress", "egotsr_ros/msg/Attempt"
PICTURE, NUMBER = "sensor_msgs/msg/CompressedImage", "std_msgs/msg/Float32"
CAMERA = "/camera/image/compressed"
TOPICS = {
    CAMERA: PICTURE,
    "/egotsr/progress": PROGRESS,
    "/egotsr/completion": NUMBER,
    "/egotsr/remaining": NUMBER,
    "/egotsr/overlay/compressed": PICTURE,
}
DEFINITION = (
    *("std_msgs/Header header", "string task_id", "string instruction", "bool valid"),
    *("float32 age", "float32 completion", "float32 confidence"),
    *(f"uint8 {state.name}={state.value}" for state in State),
    *("uint8 state", "int32 subtask_index", "int32 subtask_count", "string subtask", "string status"),
)
"""Progress.msg, which an install without ROS lacks. Foxglove names a field by the constants above it."""
OUTCOMES = ("unsure", "success", "failure")
ATTEMPT_DEFINITION = (
    *("string attempt_id", "string task_id", "string instruction"),
    *("builtin_interfaces/Time start", "builtin_interfaces/Time end"),
    *(f"uint8 {name.upper()}={value}" for value, name in enumerate(OUTCOMES)),
    *("uint8 outcome", "string reason", "float32 furthest", "int32 subtask_index", "int32 subtask_count"),
    *("string subtask", "uint32 successes", "uint32 failures", "uint32 unsure"),
)
"""Attempt.msg, likewise."""
_OWN = {PROGRESS: "\n".join([*DEFINITION, ""]), ATTEMPT: "\n".join([*ATTEMPT_DEFINITION, ""])}


class Bag:
    """A new bag. What has been flushed can be read even if it is never closed."""

    def __init__(self, folder: Path) -> None:
        from rosbags.rosbag2 import StoragePlugin, Writer

        self._writer: Any = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
        self._writer.open()
        self._connections: dict[str, Any] = {}
        self._listed = 0

    def add_topic(self, topic: str, kind: str) -> None:
        """Add a topic unless it is there."""
        if topic not in self._connections:
            text = _store().generate_msgdef(kind, ros_version=2)[0]
            if kind in _OWN:  # The definitions of its fields follow.
                text = _OWN[kind] + "".join(text.partition("=" * 80)[1:])
            digest = _store().hash_rihs01(kind)
            self._connections[topic] = self._writer.add_connection(topic, kind, msgdef=text, rihs01=digest)

    def write(self, time: float, topic: str, kind: str, data: bytes) -> None:
        """Add a message that `serialize` made, as received at `time` seconds."""
        self.add_topic(topic, kind)
        self._writer.write(self._connections[topic], round(time * 1e9), data)

    def flush(self) -> None:
        """Hand all messages to the system, and list the topics in metadata.yaml, which `ros2 bag` needs."""
        storage = self._writer.storage
        if storage.chunk.msgs:
            storage.close_chunk()
            storage.bio.flush()
        if self._listed < len(self._connections):
            # Only closing writes that file, so a copy that has no hold on the storage is closed.
            twin, self._listed = copy(self._writer), len(self._connections)
            twin.storage = SimpleNamespace(path=storage.path, close=lambda *_: None)
            twin.close()

    def close(self) -> None:
        """Write the index and the final counts. The file is let go even if that fails."""
        self._writer.__exit__(None, None, None)


def serialize(kind: str, message: Any) -> bytes:
    """Return the bytes of any object that has this type's fields, such as rclpy's message."""
    return bytes(_store().serialize_cdr(message, kind))


def header(time: float, frame_id: str = "camera") -> Any:
    """Return a header that is stamped `time` seconds."""
    sec, nanosec = divmod(round(time * 1e9), 10**9)
    return SimpleNamespace(stamp=SimpleNamespace(sec=sec, nanosec=nanosec), frame_id=frame_id)


def picture(head: Any, data: Any, label: str = "jpeg") -> Any:
    """Return a `CompressedImage` that holds a picture file's bytes."""
    return SimpleNamespace(header=head, format=label, data=np.frombuffer(data, np.uint8))


def write_bag(folder: Path, runs: Sequence[Run]) -> None:
    """Write the runs one after another into the bag `replay`. Each one's name is its `task_id`."""
    with closing(Bag(folder / "replay")) as bag:
        for topic, kind in TOPICS.items():
            bag.add_topic(topic, kind)
        start = GAP
        for run in runs:
            for time, topic, message in _messages(run, start):
                bag.write(time, topic, TOPICS[topic], serialize(TOPICS[topic], message))
            start += run.episode.seconds + GAP


@cache
def _store() -> Any:
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS2_HUMBLE)
    for kind, text in _OWN.items():
        store.register(get_types_from_msg(text, kind))
    return store


def _messages(run: Run, start: float) -> Iterator[tuple[float, str, Any]]:
    overlay = Overlay(caption=run.episode.name)
    for frame, estimates in run.play(max(RATE, run.rate or 0)):
        now = start + frame.time
        yield now, CAMERA, picture(header(now), encode_jpeg(frame.image))
        for one in estimates:
            valid, head = one.state is not State.UNSURE, header(start + one.time)
            yield now, "/egotsr/progress", SimpleNamespace(header=head, valid=valid, **_fields(run, one))
            if valid:
                overlay.add(one)
                yield now, "/egotsr/completion", SimpleNamespace(data=one.completion)
            if one.remaining is not None:
                yield now, "/egotsr/remaining", SimpleNamespace(data=one.remaining)
            jpeg = overlay.draw(frame.image, run.task.instruction, one, valid)
            yield now, "/egotsr/overlay/compressed", picture(head, jpeg)


def _fields(run: Run, estimate: Progress) -> dict[str, Any]:
    same = ("completion", "confidence", "state", "subtask_index", "subtask", "status")
    return {
        "task_id": run.episode.name,
        "instruction": run.task.instruction,
        "age": 0.0,
        "subtask_count": len(run.task.subtasks),
        **{name: getattr(estimate, name) for name in same},
    }
