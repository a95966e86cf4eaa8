"""The nodes' parameters: their defaults, their limits and which node takes which.

The launch file imports this, on a Python that has only what package.xml declares: YAML and NumPy. So it
parses and checks the values itself, and cannot use pydantic.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

import yaml

from egotsr_ros.core import MAX_CAMERAS, EgotsrError
from egotsr_ros.nodes.robots import CAMERAS
from egotsr_ros.workflows.live.settings import JudgeSettings

TUNABLE = (
    "max_rate",
    "threads",
    "patience",
    "fall",
    "done_margin",
    "frame_timeout",
    "freeze_timeout",
    "max_age",
    "unsure_timeout",
)
"""The judge node's parameters that can be set while it runs."""
_SHARED = ("judge", "task", "subtasks", "robot", "image_topic", "device", "precision", "model")
PARAMETERS = {
    "planner": (*_SHARED, "planner", "threads"),
    "judge": (
        *_SHARED,
        "publish_rate",
        "reference",
        "goal_image",
        "references",
        "trust_untested",
        "record",
        "record_limit",
        *TUNABLE,
    ),
    "player": ("judge", "bag", "camera", "episodes", "loop"),
}

MODELS = ("judge", "planner")
PATHS = (*MODELS, "bag", "reference", "goal_image", "references", "record")
"""The parameters in which a leading ~ means the home folder."""

PLAYER_TOPIC = "camera/image_raw"
PLAYER_TOPICS = (PLAYER_TOPIC, *(f"camera/view_{number}/image_raw" for number in range(2, MAX_CAMERAS + 1)))
OVERLAY_TOPIC = "overlay/compressed"
MAX_PUBLISH_RATE = 100.0

_ROS_NAME = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)


@dataclass(frozen=True)
class Settings(JudgeSettings):
    """Every parameter of every node. A name means the same in each node that takes it."""

    image_topic: str = ""
    publish_rate: float = 5.0
    bag: str = ""
    camera: str = ""
    episodes: str = ""
    loop: bool = False
    use_sim_time: bool = False
    robot: str = ""
    planner: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        for topic in self.image_topics:
            require_ros_name("each image_topic", topic)
        split_cameras("camera", self.camera)
        if self.robot and self.robot not in CAMERAS:
            raise EgotsrError(f"robot must be one of {', '.join(CAMERAS)}, not {self.robot!r}")
        self._require_positive("publish_rate")
        if self.publish_rate > MAX_PUBLISH_RATE:
            raise EgotsrError(f"publish_rate is at most {MAX_PUBLISH_RATE:g}, not {self.publish_rate:g}")

    @property
    def image_topics(self) -> tuple[str, ...]:
        """The cameras that `image_topic` names."""
        return split_cameras("image_topic", self.image_topic)


DEFAULTS: Mapping[str, Any] = {field.name: field.default for field in fields(Settings)}


def require_ros_name(setting: str, name: str) -> None:
    """Refuse what ROS would refuse as a topic or namespace."""
    if not _ROS_NAME.fullmatch(name):
        raise EgotsrError(
            f"{setting} must be one ROS name, such as /left/camera_1, not {name!r}: "
            "letters, digits and underscores between slashes, with no digit first"
        )


def split_cameras(setting: str, text: str) -> tuple[str, ...]:
    """Read 'first, second'."""
    names = tuple(name.strip() for name in text.split(",") if name.strip())
    if text.strip() and not 0 < len(names) <= MAX_CAMERAS:
        raise EgotsrError(f"{setting} takes 1 to {MAX_CAMERAS} cameras, not {len(names)}")
    return names


def parse_value(name: str, value: object) -> Any:
    """Convert text as typed, or a list of it, to the parameter's type. The name decides the type."""
    kind = type(DEFAULTS[name])
    if kind is tuple:
        return _parse_subtasks(value)
    if name in ("image_topic", "camera"):
        value = _join_cameras(value)
    if not isinstance(value, str):
        raise EgotsrError(f"{name} takes one value, not {value!r}: put it in quotes if it is text")
    text = value.strip()
    if name in PATHS:
        # A Path would drop the ./ that tells a folder from a name on the Hub.
        return os.path.expanduser(text)  # noqa: PTH111
    if kind is bool:
        if text.lower() not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
            raise EgotsrError(f"{name} must be true or false, not {text!r}")
        return text.lower() in ("true", "yes", "on", "1")
    try:
        return kind(text.removesuffix(".0") if kind is int else text)
    except ValueError:
        example = 0.2 if name == "fall" else 2.5
        wanted = "a whole number such as 2" if kind is int else f"a number such as {example}"
        raise EgotsrError(f"{name} must be {wanted}, not {text!r}") from None


def _join_cameras(value: object) -> object:
    """Turn a list, or one typed as '[first, second]', into 'first,second'."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(yaml.YAMLError):
            value = yaml.load(value, yaml.BaseLoader)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ",".join(value)
    return value


def _parse_subtasks(value: object) -> tuple[str, ...]:
    advice = f"subtasks must be 'first; second' or a list such as ['first', 'second'], not {value!r}"
    if isinstance(value, str):
        try:
            is_list = value.lstrip().startswith("[") and value.rstrip().endswith("]")
            value = yaml.load(value, yaml.BaseLoader) if is_list else value.split(";")
        except yaml.YAMLError:
            raise EgotsrError(advice) from None
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise EgotsrError(advice)
    return tuple(item.strip() for item in value if item.strip())
