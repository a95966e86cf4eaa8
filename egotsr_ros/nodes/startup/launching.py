"""Turns launch arguments into the nodes to start, for monitor.launch.py and `egotsr monitor` alike.

`ros2` runs on the system's Python, so this imports only what package.xml declares.
"""

import json
import logging
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml

from egotsr_ros.assets import DEMO_EPISODE, DEMO_VLM
from egotsr_ros.core import EgotsrError
from egotsr_ros.judges.runtime import PRECISIONS
from egotsr_ros.nodes.robots import CAMERAS
from egotsr_ros.nodes.settings import (
    DEFAULTS,
    MODELS,
    PARAMETERS,
    PATHS,
    PLAYER_TOPIC,
    Settings,
    parse_value,
    require_ros_name,
    split_cameras,
)
from egotsr_ros.nodes.startup.params_file import read_params_file

_log = logging.getLogger(__name__)

NAMESPACE = "egotsr"
WITHOUT_CWD = "import sys; sys.path[:] = filter(None, sys.path)"
"""Starts a `python -c`. In a checkout, the working directory would hide the installed package."""

ARGUMENTS = {
    "judge": "a checkpoint, a model's name or an endpoint's URL; without one, the demo plays",
    "planner": "a model that writes subtasks where there are none, in place of the default; or none",
    "model": "which of an endpoint's models to ask",
    "precision": f"of the weights: {', '.join(PRECISIONS)}",
    "task": "the instruction; by default the checkpoint's, if it has only one",
    "subtasks": "'first; second; third', in place of the taught ones",
    "reference": "a recording of the task to compare with",
    "goal_image": "a picture of the finished task to compare with",
    "references": "the folder in which goals and checks may name a reference",
    "trust_untested": "true lets a judge say DONE for a task that it has no calibration or reference for",
    "robot": f"{', '.join(CAMERAS)}: look for that robot's usual cameras",
    "image_topic": "up to four cameras, as 'a,b'; by default the checkpoint's, or the only colour camera",
    "device": "auto (the default), cpu, cuda, cuda:1 ...",
    "namespace": f"of the nodes and their topics; by default {NAMESPACE}",
    "bag": "a rosbag, dataset or video to play in place of a camera",
    "params_file": "a ROS parameters file; the other arguments win over it",
    "use_sim_time": "true to follow /clock",
    "publish_rate": "how often progress is repeated, in Hz",
    "frame_timeout": "seconds without a frame before the state is LOST",
    "freeze_timeout": "seconds of one exact picture before it gives no new success; 0 for a simulator",
    "max_age": "seconds before an estimate stops being valid",
    "unsure_timeout": "seconds without a valid estimate before a goal aborts",
    "max_rate": "the most estimates a second; 0, the default, is the camera's rate",
    "threads": "the most cores that a model takes; 0, the default, is all",
    "patience": "seconds without a gain before the state is STALLED, in place of the calibrated ones",
    "fall": "the loss of completion that is REGRESSING, in place of the calibrated one",
    "done_margin": "log-odds added to the calibrated bar for DONE",
    "record": "a folder in which to keep each attempt as a bag",
    "record_limit": "the GB in that folder at which recording stops; by default 10",
    "camera": "which of the bag's cameras to play, as 'a' or 'a,b'",
    "episodes": "which of the bag's episodes to play, such as 0,3,10-19",
    "loop": "true to play the bag again and again",
}
_NEED_A_JUDGE = ("task", "subtasks", "robot", "image_topic", "bag", "camera", "reference", "goal_image")
_NEED_A_BAG = ("camera", "episodes", "loop")


@dataclass(frozen=True)
class NodeSpec:
    """One node to start."""

    name: str
    namespace: str
    parameters: Mapping[str, Any]

    def parameter_arguments(self) -> list[str]:
        """Return the parameters as ROS arguments, with text quoted so that ROS keeps it as text."""
        return [word for name, value in self.parameters.items() for word in ("-p", f"{name}:={_yaml(value)}")]


def parse_arguments(words: Iterable[str]) -> dict[str, str]:
    """Split NAME:=VALUE words, refusing names that are not launch arguments."""
    arguments = {}
    for word in words:
        name, separator, value = word.partition(":=")
        if not separator:
            raise EgotsrError(f'expected NAME:=VALUE, not {word!r}; quote text, as in task:="open the box"')
        if name not in ARGUMENTS:
            raise EgotsrError(f"unknown argument {name!r}: there are {', '.join(ARGUMENTS)}")
        arguments[name] = value
    return arguments


def check_here(nodes: Sequence[Settings]) -> None:
    """Refuse what the nodes would refuse, if they run on this Python."""
    from egotsr_ros.nodes.startup.preflight import require_usable

    for settings in nodes:
        require_usable(settings)


def check_on_path(nodes: Sequence[Settings]) -> None:
    """Do the same on the first python3 on PATH. If that cannot even check, the nodes will say why."""
    done = subprocess.run(
        ["python3", "-c", f"{WITHOUT_CWD}; from egotsr_ros.nodes.startup.preflight import main; main()"],
        input=json.dumps([asdict(settings) for settings in nodes]),
        capture_output=True,
        text=True,
    )
    if done.returncode == 2:
        raise EgotsrError(json.loads(done.stdout.splitlines()[-1]))


def plan_nodes(
    arguments: Mapping[str, str], check: Callable[[Sequence[Settings]], None] = check_here
) -> list[NodeSpec]:
    """Check the arguments and return the nodes that they ask for. Only `judge` may not be empty."""
    given = {name: value.strip() for name, value in arguments.items() if value.strip() or name == "judge"}
    namespace = given.pop("namespace", NAMESPACE).rstrip("/") or "/"
    if namespace != "/":
        require_ros_name("namespace", namespace)
    files: dict[str, dict[str, Any]] = {node: {} for node in PARAMETERS}
    if "params_file" in given:
        files = read_params_file(Path(given.pop("params_file")).expanduser(), namespace)
    typed = {name: parse_value(name, value) for name, value in given.items()}
    values, demo = files["judge"] | typed, {}
    if "judge" not in values:
        if needy := [name for name in _NEED_A_JUDGE if name in values]:
            raise EgotsrError(f"{needy[0]} needs judge:=CHECKPOINT, a folder made by `egotsr teach`")
        demo = {"judge": str(DEMO_VLM), "bag": str(DEMO_EPISODE), "loop": True}
        _log.warning(
            "WARNING: there is no judge:=CHECKPOINT, so this is the DEMO. "
            "Progress in /%s follows a recording of a simulated arm, not your robot.",
            namespace.lstrip("/"),
        )
    elif not values["judge"]:
        where = "judge:=" if "judge" in given else "judge in params_file"
        raise EgotsrError(
            f"{where} is empty: give a folder made by `egotsr teach`, or leave it out for the demo"
        )
    plays = "bag" in demo | values
    if not plays and (idle := [name for name in _NEED_A_BAG if name in given]):
        # No refusal: a launch file that includes ours shares its own arguments, which may have these names.
        _log.warning(
            "WARNING: ignored without bag: %s. A live camera is image_topic:=TOPIC.", ", ".join(idle)
        )
    names = ("planner", "judge", "player")[: 2 + plays]
    nodes = {name: _settings(demo | files[name] | typed) for name in names}
    check(list(nodes.values()))
    return [NodeSpec(name, namespace, _parameters(name, settings)) for name, settings in nodes.items()]


def _settings(values: dict[str, Any]) -> Settings:
    for name in PATHS:
        path = Path(values.get(name, ""))
        if values.get(name) and (name not in MODELS or path.exists()):  # Otherwise a URL or a Hub name.
            values[name] = str(path.absolute())
    if "bag" in values:
        if not Path(values["bag"]).exists():
            raise EgotsrError(f"bag {values['bag']} does not exist: give the path of a recording")
        split_cameras("image_topic", values.get("image_topic", ""))
        # The recording gets a topic of its own, so that it is never mistaken for the robot's camera.
        camera = values.get("image_topic") or values.get("camera", "")
        values |= {"camera": camera, "image_topic": PLAYER_TOPIC}
    return Settings(**values)


def _parameters(node: str, settings: Settings) -> dict[str, Any]:
    # A recording plays on the wall clock.
    names = [*PARAMETERS[node], *([] if node == "player" else ["use_sim_time"])]
    return {name: getattr(settings, name) for name in names if getattr(settings, name) != DEFAULTS[name]}


def _yaml(value: object) -> str:
    if isinstance(value, int | float):
        return str(value).lower()
    return yaml.safe_dump(value, default_style='"', default_flow_style=True, width=sys.maxsize).strip()
