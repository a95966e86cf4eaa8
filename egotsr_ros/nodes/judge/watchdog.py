"""The watchdog, on the graph's cameras and the node's clock."""

import time
from typing import Any

from rclpy.node import Node

from egotsr_ros.judges.card import Card
from egotsr_ros.nodes.feeds import Feeds
from egotsr_ros.nodes.messages import seconds
from egotsr_ros.nodes.settings import Settings
from egotsr_ros.workflows.live.watchdog import Watchdog
from egotsr_ros.workflows.live.worker import Worker

WARNING_PERIOD = 10.0
PLAYERS = ("player", "rosbag2_player")
"""The nodes that play recordings."""


class NodeWatchdog(Watchdog):
    """Call `refresh` now and then."""

    def __init__(self, node: Node, settings: Settings, card: Card, worker: Worker) -> None:
        super().__init__(settings, worker)
        self._node = node
        self._cameras = Feeds(node, settings, card, self._on_frame)

    @property
    def topics(self) -> list[str]:
        return self._cameras.topics

    def clock(self) -> float:
        return float(self._node.get_clock().now().nanoseconds / 1e9)

    def refresh(self) -> None:
        """Look for cameras. Subscribing only once the judge is ready is what tells a player to begin."""
        if not self._worker.monitor:
            return
        if self._ready_at is None:
            self._ready_at = time.monotonic()
        self._cameras.refresh()
        topics, silent = self.topics, self._silent_topics()
        self._silence = f"no frames on {', '.join(topics)}" if topics else "no frames"
        if (silent or not topics) and time.monotonic() - self._ready_at >= self.settings.frame_timeout:
            explanation = self._cameras.explain_silence(silent)
            self._node.get_logger().warning(explanation, throttle_duration_sec=WARNING_PERIOD)
            if self._is_silent():
                self._silence = explanation

    def _on_frame(self, camera: int, topic: str, message: Any) -> None:
        arrival = self.add(camera, topic, message, seconds(message.header.stamp))
        if arrival and arrival.delay is None:
            self._node.get_logger().info(
                "the camera's stamps are not on this node's clock, so age counts from each frame's arrival",
                once=True,
            )

    def _is_simulated(self) -> bool:
        return bool(self._node.get_clock().ros_time_is_active)

    def _is_noiseless(self, topic: str) -> bool:
        return self._is_simulated() or any(
            publisher.node_name in PLAYERS for publisher in self._node.get_publishers_info_by_topic(topic)
        )
