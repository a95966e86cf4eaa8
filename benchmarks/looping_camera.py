"""A camera that loops the demo episode at 30 Hz, and can be made to misbehave."""

import time

import numpy as np
import PIL.Image
from rclpy.node import Node
from sensor_msgs.msg import Image

from egotsr_ros.assets import DEMO_EPISODE
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.nodes import qos
from egotsr_ros.nodes.player import image_message

TOPIC = "/camera/image_raw"
RATE = 30.0


class LoopingCamera:
    """It publishes only while something is subscribed."""

    def __init__(self, node: Node) -> None:
        self.sent = 0
        self.size: tuple[int, int] | None = None
        self.clock_error = 0.0
        """Seconds that are added to each stamp."""
        self.frame_id = ""
        (episode,) = open_episodes([DEMO_EPISODE])
        self.frames = list(episode.frames())
        self._times = np.array([frame.time for frame in self.frames])
        self._seconds = episode.seconds
        self._node, self._publisher, self._first = node, None, 0
        self.plug_in()
        self.timer = node.create_timer(1 / RATE, self._publish)

    def rewind(self) -> None:
        self._first = self.sent

    def plug_in(self, reliable: bool = True) -> None:
        self._publisher = self._node.create_publisher(Image, TOPIC, qos.camera(reliable))

    def unplug(self) -> None:
        self._node.destroy_publisher(self._publisher)
        self._publisher = None

    def _publish(self) -> None:
        if self._publisher and self._publisher.get_subscription_count():
            at = (self.sent - self._first) / RATE % self._seconds
            image = self.frames[np.abs(self._times - at).argmin()].image
            if self.size:
                image = np.asarray(PIL.Image.fromarray(image).resize(self.size))
            message = image_message(image, time.time() + self.clock_error)
            message.header.frame_id = self.frame_id
            self._publisher.publish(message)
            self.sent += 1
