"""Listens to the camera that the judge node would choose, for `egotsr doctor`."""

import time
from contextlib import ExitStack
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor

from egotsr_ros.core import Image, SourceError
from egotsr_ros.data.images import decode_message, is_depth
from egotsr_ros.nodes.camera import CameraFeed
from egotsr_ros.nodes.launching import NAMESPACE
from egotsr_ros.nodes.robots import preferred_cameras
from egotsr_ros.nodes.settings import Settings

DISCOVERY_SECONDS = 1.5
LISTENING_SECONDS = 3.0


def probe_camera(settings: Settings, taught_camera: str) -> tuple[Image, str]:
    """Return the camera's last frame and a description of its stream, or say why there is none."""
    frames, last = 0, None

    def count(message: Any) -> None:
        nonlocal frames, last
        frames, last = frames + 1, message

    with ExitStack() as stack:
        context = rclpy.Context()
        context.init(args=[], initialize_logging=False)
        stack.callback(context.try_shutdown)
        node = rclpy.create_node("doctor", namespace=NAMESPACE, context=context, enable_rosout=False)
        stack.callback(node.destroy_node)
        node.get_logger().set_level(rclpy.logging.LoggingSeverity.WARN)
        executor = SingleThreadedExecutor(context=context)
        stack.callback(executor.shutdown)
        executor.add_node(node)
        camera = CameraFeed(
            node, settings.image_topic, preferred_cameras(taught_camera, settings.robot), count
        )
        time.sleep(DISCOVERY_SECONDS)
        deadline = time.monotonic() + LISTENING_SECONDS
        while time.monotonic() < deadline:
            camera.refresh()
            executor.spin_once(timeout_sec=0.1)
        if last is None:
            raise SourceError(camera.explain_silence())
    if is_depth(last):
        raise SourceError(f"{camera.topic} is a depth image: set image_topic to a colour camera")
    image = decode_message(last)
    height, width, _ = image.shape
    return image, f"{camera.topic}, {width}x{height}, about {frames / LISTENING_SECONDS:.0f} frames a second"


def middleware() -> str:
    """Return the name of the RMW implementation in use."""
    return str(rclpy.utilities.get_rmw_implementation_identifier())
