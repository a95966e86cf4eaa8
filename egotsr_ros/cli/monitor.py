"""`egotsr monitor`: the launch file's nodes and arguments, without `ros2 launch`."""

import argparse
import shlex
import sys
import time

from egotsr_ros.core import EgotsrError
from egotsr_ros.nodes.startup.launching import ARGUMENTS, parse_arguments, plan_nodes
from egotsr_ros.nodes.startup.runner import require_ros
from egotsr_ros.nodes.startup.supervisor import describe_end, supervise


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("arguments", nargs="*", metavar="NAME:=VALUE", help="the launch arguments below")
    # The other commands take options, so people try them here.
    for name in ARGUMENTS:
        spellings = {f"--{name}", f"--{name.replace('_', '-')}"}
        parser.add_argument(*spellings, dest=name, nargs="*", help=argparse.SUPPRESS)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "launch arguments:\n" + "\n".join(
        f"  {name + ':=':<18}{meaning}" for name, meaning in ARGUMENTS.items()
    )


def run(args: argparse.Namespace) -> int:
    for name in ARGUMENTS:
        if (words := getattr(args, name)) is not None:
            value = shlex.quote(words[0]) if words else "VALUE"
            raise EgotsrError(f"this command takes launch arguments, not options: write {name}:={value}")
    nodes = plan_nodes(parse_arguments(args.arguments))
    require_ros()
    try:
        with supervise(nodes) as supervisor:
            while not (ended := supervisor.ended()):
                time.sleep(0.1)
    except KeyboardInterrupt:
        return 0
    name, status = ended
    if status == 2:  # The node has said why.
        return 2
    print(f"egotsr monitor: {describe_end(name, status)}, so the others were stopped", file=sys.stderr)
    return 1 if status else 0
