"""Refuses what a node would refuse, before any starts. Unlike planning, this needs the model's libraries."""

import json
import sys
from collections.abc import Sequence

from egotsr_ros.core import EgotsrError
from egotsr_ros.data.sources.cameras import camera_of
from egotsr_ros.judges.card import find_card
from egotsr_ros.nodes.settings import Settings, split_cameras
from egotsr_ros.workflows.live.catalog import TaskCatalog


def require_distinct(setting: str, names: Sequence[str]) -> None:
    """Refuse a camera that is named twice: its view would count double."""
    cameras = [camera_of(name) for name in names]
    for camera in cameras:
        if cameras.count(camera) > 1:
            raise EgotsrError(f"{setting} names the camera {camera} twice: keep one of its topics")


def require_usable(settings: Settings) -> None:
    """Check one node's models, cameras and references."""
    card = find_card(settings.judge)
    if settings.planner not in ("", "none"):
        find_card(settings.planner)
    if settings.subtasks and not settings.task and len(card.tasks) > 1:
        raise EgotsrError("subtasks needs task:=TEXT, because this checkpoint has several tasks")
    for name in ("image_topic", "camera"):
        require_distinct(name, split_cameras(name, getattr(settings, name)))
    TaskCatalog(card, settings)


def main() -> None:
    """Check the nodes whose settings are on standard input, as JSON. A refusal has exit status 2."""
    try:
        for values in json.load(sys.stdin):
            require_usable(Settings(**values | {"subtasks": tuple(values["subtasks"])}))
    except (EgotsrError, OSError) as error:
        print(json.dumps(str(error)))
        sys.exit(2)
