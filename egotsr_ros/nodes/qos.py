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
"""`plans`: a reply is not lost on a judge that the planner has yet to discover."""


def camera(reliable: bool) -> QoSProfile:
    """Keep the newest frame alone.

    A reliable subscriber hears nothing from a best-effort camera, and a best-effort one loses most
    large frames, so a subscriber has to match its publisher.
    """
    policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
    return QoSProfile(depth=1, reliability=policy)
