"""`egotsr monitor`: the launch file's nodes and arguments, without `ros2 launch`."""

import argparse
import sys
import time

from egotsr_ros.nodes.launching import ARGUMENTS, parse_arguments, plan_nodes
from egotsr_ros.nodes.runner import require_ros
from egotsr_ros.nodes.supervisor import describe_end, supervise


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("arguments", nargs="*", metavar="NAME:=VALUE", help="the launch arguments below")
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "launch arguments:\n" + "\n".join(
        f"  {name + ':=':<16}{meaning}" for name, meaning in ARGUMENTS.items()
    )


def run(args: argparse.Namespace) -> int:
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
