"""`egotsr alias`"""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("wording", metavar="WORDING", help="another way to say one of the judge's tasks")
    parser.add_argument("--judge", type=Path, required=True, metavar="CKPT", help="the checkpoint to edit")
    parser.add_argument(
        "--task", default="", metavar="TEXT", help="the task that it means, if there are several"
    )


def run(args: argparse.Namespace) -> None:
    """Add the wording."""
    from egotsr_ros.workflows.alias import add_alias

    task = add_alias(args.judge, args.wording, task=args.task)
    print(f"{args.wording!r} now means {task.instruction!r}. Restart any node that runs this judge.")
