"""The options of every command that reads recordings."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

from egotsr_ros.assets import DEMO_JUDGE
from egotsr_ros.core import EgotsrError
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.selection import CHANNELS, TURNS
from egotsr_ros.judges.runtime import PRECISIONS, Runtime

JUDGE = "a checkpoint folder, a model's name or folder, topreward, or an endpoint's URL"


def add_source_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `selection` reads."""
    group = parser.add_argument_group("recordings")
    group.add_argument("--camera", metavar="NAME", help="topic or key (default: a view of the whole scene)")
    group.add_argument(
        "--episodes", metavar="0,3,10-19", help="numbers as `egotsr inspect` lists them; ^7 leaves 7 out"
    )
    group.add_argument("--task", metavar="TEXT", help="the instruction, in place of any that was recorded")
    group.add_argument(
        "--task-topic", metavar="TOPIC", help="std_msgs/String topic that splits a bag by task"
    )
    group.add_argument(
        "--annotations",
        metavar="FILE",
        type=Path,
        help="CSV or YAML with episode, task, subtask, start, end and outcome; overrules a folder's",
    )
    group.add_argument(
        "--no-folder-annotations",
        dest="folder_annotations",
        action="store_false",
        help="ignore an annotations.csv that lies with the recordings",
    )
    group.add_argument(
        "--no-split", dest="split", action="store_false", help="take each recording for one attempt"
    )
    group.add_argument("--fps", type=float, help="the frames a second of HDF5 files and folders of frames")
    group.add_argument("--channels", choices=CHANNELS, help="bgr if the recorder swapped red and blue")
    group.add_argument("--turn", choices=TURNS, help="make pictures upright: degrees clockwise, or flip")
    group.add_argument(
        "--layout", metavar="PATTERN", help="which files are an episode's cameras: '{episode}/{camera}.mp4'"
    )


def add_extra_camera(parser: argparse.ArgumentParser, purpose: str) -> None:
    """Add `--extra-camera`, which may be repeated."""
    parser.add_argument(
        "--extra-camera",
        action="extend",
        type=lambda text: [name.strip() for name in text.split(",")],
        metavar="NAME",
        help=f"{purpose}; several as a,b",
    )


def add_following(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    """Add the judge, `--out` and the options that `following` reads."""
    parser.add_argument("--judge", help=JUDGE if optional else f"{JUDGE}; a --reference needs none")
    add_out(parser)
    parser.add_argument("--rate", type=float, default=3.0, metavar="HZ", help="frames judged a second (3)")
    parser.add_argument(
        "--subtasks",
        nargs="+",
        default=(),
        metavar="TEXT",
        help="names for the judge's subtasks, or for equal shares",
    )
    against = parser.add_mutually_exclusive_group()
    against.add_argument("--reference", type=Path, metavar="SOURCE", help="a recording of the task done well")
    against.add_argument("--goal-image", type=Path, metavar="FILE", help="a picture of where to stop")
    parser.add_argument(
        "--trust-untested", action="store_true", help="take the judge's word on a task it was never tested on"
    )
    add_runtime(parser)
    add_source_options(parser)
    add_extra_camera(parser, "another camera to fuse (those that were taught)")


def add_ray(parser: argparse.ArgumentParser) -> None:
    """Add `--ray`."""
    parser.add_argument("--ray", metavar="ADDRESS", help="work on this Ray cluster: HOST:PORT, or auto")


def add_out(parser: argparse.ArgumentParser) -> None:
    """Add `--out`, for a command that writes a report."""
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder for the results")


def add_sources(parser: argparse.ArgumentParser, what: str = "rosbags, datasets, videos or folders") -> None:
    """Add one or more sources."""
    parser.add_argument("sources", type=Path, nargs="+", metavar="SOURCE", help=what)


def add_demonstrations(parser: argparse.ArgumentParser) -> None:
    """Add what both `teach` and `calibrate` take."""
    add_sources(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="CKPT", help="a new folder for the judge")
    parser.add_argument(
        "--false-alarms",
        type=share,
        metavar="SHARE",
        help="the share of good runs that may be alarmed (0.05)",
    )
    parser.add_argument(
        "--subtasks", nargs="+", default=(), metavar="TEXT", help="names for the stages that are found"
    )
    add_source_options(parser)


def share(text: str) -> float:
    """Read `0.05` or `5%`."""
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def add_device(parser: argparse.ArgumentParser) -> None:
    """Add `--device`."""
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N (auto)")


def add_runtime(parser: argparse.ArgumentParser) -> None:
    """Add the options that `runtime` reads."""
    add_device(parser)
    parser.add_argument("--precision", choices=PRECISIONS, default="auto", help="of the weights (auto)")
    parser.add_argument(
        "--model", default="", metavar="NAME", help="the model that an endpoint or topreward asks"
    )


def runtime(args: argparse.Namespace) -> Runtime:
    """Return how the options say to run a judge."""
    return Runtime(args.device, args.precision, args.model)


def judge(args: argparse.Namespace) -> str:
    """Return the judge. A reference trains a new head, for which the demo's lends only its backbone."""
    if args.judge is None and not args.reference:
        raise EgotsrError("give --judge, or a recording of the task done well as --reference")
    return str(DEMO_JUDGE if args.judge is None else args.judge)


def following(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keywords that the commands with `add_following` share."""
    names = ("rate", "subtasks", "device", "reference", "goal_image", "precision", "model", "trust_untested")
    same = {name: getattr(args, name) for name in names}
    return {"selection": selection(args), "extra_cameras": args.extra_camera, **same}


def selection(args: argparse.Namespace) -> Selection:
    """Return what the options chose."""
    return Selection(**{one.name: getattr(args, one.name) for one in fields(Selection)})
