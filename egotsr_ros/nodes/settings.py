"""The nodes' parameters: their defaults, their limits and which node takes which.

The launch file imports this, on a Python that has only what package.xml declares: YAML and NumPy. So it
parses and checks the values itself, and cannot use pydantic.
"""

import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

import yaml

from egotsr_ros.core import MAX_CAMERAS, EgotsrError, Task
from egotsr_ros.judges.runtime import Runtime
from egotsr_ros.nodes.robots import CAMERAS
from egotsr_ros.tracking import Overrides
from egotsr_ros.tracking.alarms import LONGEST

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
MAX_MARGIN = 20.0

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
    reference: str = ""
    goal_image: str = ""
    references: str = ""
    planner: str = ""
    precision: str = "auto"
    model: str = ""
    max_rate: float = 0.0
    threads: int = 0
    patience: float = 0.0
    fall: float = 0.0
    done_margin: float = 0.0
    trust_untested: bool = False
    freeze_timeout: float = 3.0
    record: str = ""
    record_limit: float = 10.0

    def __post_init__(self) -> None:
        Runtime(self.device, self.precision, threads=self.threads)
        if self.task or self.subtasks:
            Task(self.task or "the checkpoint's task", self.subtasks)
        for topic in self.image_topics:
            require_ros_name("each image_topic", topic)
        split_cameras("camera", self.camera)
        if self.reference and self.goal_image:
            raise EgotsrError("give reference or goal_image, not both")
        if self.robot and self.robot not in CAMERAS:
            raise EgotsrError(f"robot must be one of {', '.join(CAMERAS)}, not {self.robot!r}")
        for name in ("publish_rate", "frame_timeout", "max_age", "unsure_timeout", "record_limit"):
            if not 0 < getattr(self, name) < math.inf:
                raise EgotsrError(f"{name} must be above 0, not {getattr(self, name)}")
        if self.publish_rate > MAX_PUBLISH_RATE:
            raise EgotsrError(f"publish_rate is at most {MAX_PUBLISH_RATE:g}, not {self.publish_rate:g}")
        self._check_caps()

    def _check_caps(self) -> None:
        for name in ("max_rate", "patience", "freeze_timeout"):
            if not 0 <= getattr(self, name) < math.inf:
                raise EgotsrError(f"{name} must be 0 or more, not {getattr(self, name):g}")
        if self.patience > LONGEST:
            raise EgotsrError(f"patience is at most {LONGEST:g} seconds, not {self.patience:g}: give fewer")
        if not 0 <= self.fall <= 1:
            raise EgotsrError(f"fall is a share of completion from 0 to 1, such as 0.2, not {self.fall:g}")
        if not abs(self.done_margin) <= MAX_MARGIN:
            raise EgotsrError(
                f"done_margin is in log-odds from -{MAX_MARGIN:g} to {MAX_MARGIN:g}, not {self.done_margin:g}"
            )
        if self.max_rate and self.max_rate * self.max_age <= 1:
            raise EgotsrError(
                f"at a max_rate of {self.max_rate:g} Hz, estimates would grow older than max_age "
                f"({self.max_age:g} s): raise one of them"
            )

    @property
    def overrides(self) -> Overrides:
        """The changes to every task's thresholds."""
        return Overrides(self.patience or None, self.fall or None, self.done_margin)

    @property
    def runtime(self) -> Runtime:
        """How to run the models."""
        return Runtime(self.device, self.precision, self.model, self.threads)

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
