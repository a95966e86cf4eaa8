"""A real ROS graph inside one test. Importing this skips the tests where ROS is missing."""

import array
import time
import uuid

import pytest

pytest.importorskip("rclpy")
pytest.importorskip("egotsr_ros.msg")

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Float32, String
from support.recordings import picture_file

from egotsr_ros.msg import Attempt, Progress, Skeleton
from egotsr_ros.nodes import qos

__all__ = [
    "Attempt",
    "CompressedImage",
    "Float32",
    "Graph",
    "Image",
    "Progress",
    "Skeleton",
    "String",
    "image_message",
]

PATIENCE = 60.0


def image_message(image, kind=Image):
    if kind is CompressedImage:
        return CompressedImage(format="jpg", data=array.array("B", picture_file(image)))
    height, width, _ = image.shape
    pixels = array.array("B", image.tobytes())
    return Image(height=height, width=width, encoding="rgb8", step=3 * width, data=pixels)


class Graph:
    """The nodes under test and one more, `user`, in a namespace of their own."""

    def __init__(self):
        self.namespace = f"/test_{uuid.uuid4().int % 10**9}"
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self.user = rclpy.create_node("user", namespace=self.namespace, context=self._context)
        self._executor.add_node(self.user)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        nodes = self._executor.get_nodes()
        self._executor.shutdown()
        for node in nodes:
            node.destroy_node()
        rclpy.shutdown(context=self._context)

    def add(self, kind, *arguments, **parameters):
        overrides = [Parameter(name, value=value) for name, value in parameters.items()]
        node = kind(
            *arguments, namespace=self.namespace, context=self._context, parameter_overrides=overrides
        )
        self._executor.add_node(node)
        return node

    def remove(self, node):
        self._executor.remove_node(node)
        node.destroy_node()

    def collect(self, kind, topic):
        """Return a list that grows with the topic's messages."""
        messages = []
        profile = QoSProfile(depth=500)
        if kind in (Attempt, Progress, Skeleton):
            profile.durability = DurabilityPolicy.TRANSIENT_LOCAL
        self.user.create_subscription(kind, topic, messages.append, profile)
        return messages

    def send(self, kind, topic, message):
        publisher = self.user.create_publisher(kind, topic, qos.LATEST)
        self.until(publisher.get_subscription_count)
        self.spin(0.1)
        publisher.publish(message)

    def until(self, condition):
        """Spin until `condition` returns something true, and return that."""
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert time.monotonic() < deadline, "the graph never reached the expected state"
            self._executor.spin_once(timeout_sec=0.02)
        return value

    def next(self, messages, condition=lambda _: True):
        """Return the first message from now on that meets `condition`."""
        start = len(messages)
        return self.until(lambda: [message for message in messages[start:] if condition(message)])[0]

    def spin(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)
