"""Quality-of-service profiles, named for their purpose."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

LATEST = QoSProfile(
    depth=1, reliability=ReliabilityPolicy.RELIABLE, durability=DurabilityPolicy.TRANSIENT_LOCAL
)
"""`skeleton` and `progress`: a late subscriber gets the present state at once."""

EVENTS = QoSProfile(depth=10, reliability=ReliabilityPolicy.RELIABLE)
"""`task`, `plan_requests` and `completion`: nothing old is handed to a late subscriber."""

REPLIES = QoSProfile(
    depth=10, reliability=ReliabilityPolicy.RELIABLE, durability=DurabilityPolicy.TRANSIENT_LOCAL
)
"""`plans` and `attempts`: a message is not lost on a subscriber that has yet to be discovered."""

CALLS = QoSProfile(depth=1000, reliability=ReliabilityPolicy.RELIABLE)
"""Requests and replies. With ROS's depth of 10, a burst overwrites some, whose callers wait for ever."""

ACTION_CALLS = {f"{service}_service_qos_profile": CALLS for service in ("goal", "result", "cancel")}
"""The same, as keywords for an action's server or client."""


def camera(reliable: bool, packets: bool = False) -> QoSProfile:
    """Keep the newest frame alone, or of a video stream's `packets`, which all count, the last 30.

    A reliable subscriber hears nothing from a best-effort camera, and a best-effort one loses most
    large frames, so a subscriber has to match its publisher.
    """
    policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
    return QoSProfile(depth=30 if packets else 1, reliability=policy)
