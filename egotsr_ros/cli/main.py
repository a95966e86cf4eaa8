"""Dispatches to the subcommands. Only the chosen one is imported, so that help is instant."""

import argparse
import importlib
import io
import logging
import signal
import sys
from collections.abc import Sequence

from egotsr_ros import __version__
from egotsr_ros.core.errors import EgotsrError, naming_packages

COMMANDS = {
    "demo": "watch a judge follow a simulated arm, live on ROS 2",
    "monitor": "run the launch file's nodes, where ROS came from pip",
    "watch": "follow a USB camera, a stream or a video live, without ROS",
    "inspect": "list a recording's episodes, cameras and subtasks",
    "split": "cut long recordings into attempts",
    "review": "correct outcomes, cuts and subtasks by eye, in a browser",
    "teach": "make a head judge from demonstrations, in minutes",
    "calibrate": "give any judge a ladder and thresholds for the tasks in some demonstrations",
    "alias": "let a judge take another wording of one of its tasks",
    "replay": "draw the completion curve of recorded episodes",
    "score": "compare policies by their rollouts' success",
    "audit": "find the bad demonstrations in a dataset",
    "label": "give every frame its progress and reward, for training a policy",
    "shard": "turn recordings into training shards",
    "train": "train a vlm judge and planner on shards, by the paper's curriculum",
    "eval": "score judges and planners on a shard folder",
    "compare": "ask which of two pictures is closer to completion",
    "plan": "split an instruction into subtasks",
    "bench": "measure a judge's speed on this computer",
    "doctor": "check the libraries, ROS, the GPU, the model and the camera",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="egotsr", description="Tell how far a robot's task has come, from its camera alone."
    )
    parser.add_argument("--version", action="version", version=f"egotsr {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = importlib.import_module(f"egotsr_ros.cli.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("egotsr_ros").setLevel(logging.INFO)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # It cleans up, as Ctrl-C does.
    try:
        with naming_packages():
            return int(args.run(args) or 0)
    except BrokenPipeError:  # Piped into `head`, say.
        return 141
    except (EgotsrError, OSError) as error:
        print(f"egotsr {args.command}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        signal.signal(signal.SIGTERM, previous)
