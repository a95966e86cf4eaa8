"""Short cuts of the demo's episode, which the demo's head reads well."""

from functools import cache

from egotsr_ros.assets import DEMO_EPISODE
from egotsr_ros.data.sources import open_episodes

TOYS = "put the toys in the bin"


@cache
def toys():
    """A frame for each second. The last two show the task finished."""
    return [frame.image for frame in open_episodes(DEMO_EPISODE)[0].frames(1)]
