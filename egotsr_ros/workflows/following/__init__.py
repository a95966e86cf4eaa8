"""Runs the live tracker over recorded episodes, for `replay`, `score`, `label`, `split` and `review`."""

from egotsr_ros.workflows.following.follower import DEFAULT_RATE, Followed, Options
from egotsr_ros.workflows.following.following import Following

__all__ = ["DEFAULT_RATE", "Followed", "Following", "Options"]
