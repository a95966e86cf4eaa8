"""`egotsr plan`"""

import argparse
from pathlib import Path

from egotsr_ros.cli import options
from egotsr_ros.core import Task
from egotsr_ros.data.images import read_image
from egotsr_ros.judges.planner import load_planner
from egotsr_ros.judges.text_planner import DEFAULT


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("image", type=Path, metavar="IMAGE", help="the scene before the robot starts")
    parser.add_argument("--task", required=True, metavar="TEXT", help="the instruction")
    parser.add_argument("--planner", default="", metavar="MODEL", help=f"a text model or a judge ({DEFAULT})")
    options.add_runtime(parser)


def run(args: argparse.Namespace) -> None:
    """Print a subtask on each line."""
    image, task = read_image(args.image), Task(args.task.strip())
    planner = load_planner(args.planner, options.runtime(args))
    for number, step in enumerate(planner.plan(task.instruction, image), 1):
        print(f"{number}. {step}")
