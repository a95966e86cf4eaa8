"""The nodes' parameters: their defaults, their limits and which node takes which."""

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import yaml

from egotsr_ros.core import EgotsrError, Task
from egotsr_ros.nodes.robots import CAMERAS

PARAMETERS = {
    "planner": ("judge", "task", "subtasks"),
    "judge": (
        "judge",
        "task",
        "subtasks",
        "robot",
        "image_topic",
        "device",
        "publish_rate",
        "frame_timeout",
        "max_age",
        "unsure_timeout",
    ),
    "player": ("judge", "bag", "camera", "episodes", "loop"),
}

PLAYER_TOPIC = "camera/image_raw"
OVERLAY_TOPIC = "overlay/compressed"
MAX_PUBLISH_RATE = 100.0

_ROS_NAME = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)


@dataclass(frozen=True)
class Settings:
    """Every parameter of every node. A name means the same in each node that takes it."""

    judge: str = ""
    task: str = ""
    subtasks: tuple[str, ...] = ()
    image_topic: str = ""
    device: str = "auto"
    publish_rate: float = 5.0
    frame_timeout: float = 2.0
    max_age: float = 10.0
    bag: str = ""
    camera: str = ""
    episodes: str = ""
    loop: bool = False
    use_sim_time: bool = False
    robot: str = ""
    unsure_timeout: float = 5.0

    def __post_init__(self) -> None:
        if self.task or self.subtasks:
            Task(self.task or "the checkpoint's task", self.subtasks)
        if self.image_topic:
            require_ros_name("image_topic", self.image_topic)
        if self.robot and self.robot not in CAMERAS:
            raise EgotsrError(f"robot must be one of {', '.join(CAMERAS)}, not {self.robot!r}")
        for name in ("publish_rate", "frame_timeout", "max_age", "unsure_timeout"):
            if not 0 < getattr(self, name) < math.inf:
                raise EgotsrError(f"{name} must be above 0, not {getattr(self, name)}")
        if self.publish_rate > MAX_PUBLISH_RATE:
            raise EgotsrError(f"publish_rate is at most {MAX_PUBLISH_RATE:g}, not {self.publish_rate:g}")


DEFAULTS: Mapping[str, Any] = asdict(Settings())


def require_ros_name(setting: str, name: str) -> None:
    """Refuse what ROS would refuse as a topic or namespace."""
    if not _ROS_NAME.fullmatch(name):
        raise EgotsrError(
            f"{setting} must be one ROS name, such as /left/camera_1, not {name!r}: "
            "letters, digits and underscores between slashes, with no digit first"
        )


def parse_value(name: str, value: object) -> Any:
    """Convert text as typed, or a list of it, to the parameter's type. The name decides the type."""
    kind = type(DEFAULTS[name])
    if kind is tuple:
        return _parse_subtasks(value)
    if not isinstance(value, str):
        raise EgotsrError(f"{name} takes one value, not {value!r}: put it in quotes if it is text")
    text = value.strip()
    if kind is bool:
        if text.lower() not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
            raise EgotsrError(f"{name} must be true or false, not {text!r}")
        return text.lower() in ("true", "yes", "on", "1")
    try:
        return kind(text)
    except ValueError:
        raise EgotsrError(f"{name} must be a number such as 2.5, not {text!r}") from None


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
