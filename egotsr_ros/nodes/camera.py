"""Finds a camera on the graph, and subscribes the way that it publishes."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from egotsr_ros.nodes import qos
from egotsr_ros.nodes.settings import OVERLAY_TOPIC, camera_of

_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
_NOT_COLOUR = re.compile(r"depth(?!ai)|disparity|(?<![a-z])(confidence|infra|ir|mask|mono|overlay)(?![a-z])")


def colour_cameras(topics: Collection[str]) -> list[str]:
    """Return one topic for each colour camera, going by name: the graph does not show encodings."""
    return sorted(
        topic
        for topic in topics
        if not _NOT_COLOUR.search(re.sub(r"^.*/(?=colou?r|rgb(?!d))", "", topic.lower()))
        and not (topic.endswith("/compressed") and topic.removesuffix("/compressed") in topics)
    )


class CameraFeed:
    """Passes one camera's messages, undecoded, to `on_frame`. Call `refresh` now and then."""

    def __init__(
        self,
        node: Node,
        topic: str,
        preferred: Sequence[str],
        on_frame: Callable[[Any], None],
        *,
        guess: bool = True,
        taken: Collection[str] = (),
    ) -> None:
        """Follow `topic`. If it is empty, take the first `preferred` camera there is.

        Failing that, `guess` takes the only colour camera. Cameras that are `taken` are left to other feeds.
        """
        self._guess = guess
        self._taken = {camera_of(name) for name in taken}
        self._node = node
        self._on_frame = on_frame
        self.topic: str = node.resolve_topic_name(topic) if topic else ""
        self._preferred = () if topic else preferred
        self._offer: tuple[str, str, bool] | None = None
        self._subscription: Any = None

    def refresh(self) -> None:
        """Subscribe once there is a publisher, and again if it comes back with another offer."""
        if self._preferred or not self.topic:
            self._choose()
        publishers = self._publishers(self.topic) if self.topic else []
        if not publishers:
            return
        kind = min(info.topic_type for info in publishers)
        reliable = all(info.qos_profile.reliability == ReliabilityPolicy.RELIABLE for info in publishers)
        if self._offer == (self.topic, kind, reliable):
            return
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._offer = (self.topic, kind, reliable)
        self._subscription = self._node.create_subscription(
            _TYPES[kind], self.topic, self._on_frame, qos.camera(reliable)
        )
        manner = "reliable" if reliable else "best effort"
        self._node.get_logger().info(f"watching {self.topic} ({kind}, {manner})")

    def alternatives(self) -> list[str]:
        """Return the image topics that there are, besides the judges' overlays."""
        return [name for name in self._image_topics() if not name.endswith(f"/{OVERLAY_TOPIC}")]

    def _choose(self) -> None:
        topics = [topic for topic in self._image_topics() if camera_of(topic) not in self._taken]
        for rank, camera in enumerate(self._preferred):
            raw = camera_of(camera)
            for topic in (camera, raw, f"{raw}/compressed"):
                if topic in topics:
                    self.topic, self._preferred = topic, self._preferred[:rank]
                    return
        # A camera that has been chosen is kept, so that its silence is reported and not papered over.
        if self._guess and not self.topic and len(cameras := colour_cameras(topics)) == 1:
            self.topic = cameras[0]

    def _image_topics(self) -> list[str]:
        return sorted(
            topic
            for topic, kinds in self._node.get_topic_names_and_types()
            if _TYPES.keys() & kinds and self._publishers(topic)
        )

    def _publishers(self, topic: str) -> list[Any]:
        return [info for info in self._node.get_publishers_info_by_topic(topic) if info.topic_type in _TYPES]
