"""`egotsr eval`"""

import argparse
from pathlib import Path
from typing import Any

from egotsr_ros.cli import options
from egotsr_ros.reports.plans import plan_summary

PASSED_ON = ("split", "device", "precision", "model", "planner", "max_pairs", "depth", "intrinsics")


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("shards", type=Path, metavar="SHARDS", help="a shard folder, or an EgoTSR pair CSV")
    add("--judge", default=[], action="append", help=f"{options.JUDGE}, or module:name; may be repeated")
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder for the report")
    add("--split", choices=("test", "validation", "all"), default="test", help="the episodes to score (test)")
    add("--max-pairs", type=int, metavar="N", help="ask about only this many short pairs, and as many long")
    add("--planner", metavar="MODEL", help="a text model or a judge: score its plans, and ask with them")
    add("--depth", metavar="MODEL", help="hand a plugin judge point clouds from this depth model")
    add("--intrinsics", metavar="FX,FY,CX,CY,W,H", help="of the camera, for --depth")
    options.add_runtime(parser)


def run(args: argparse.Namespace) -> None:
    """Evaluate, and print the headline figures."""
    from egotsr_ros.workflows.evaluate import evaluate

    metrics = evaluate(args.shards, args.judge, args.out, **{name: getattr(args, name) for name in PASSED_ON})
    for result in metrics["judges"]:
        if len(args.judge) > 1:
            print(result["judge"])
        print_pairs(result["pairs"])
    if "f1" in metrics.get("planner", {}):
        print(f"Planner: {plan_summary(metrics['planner'])}")
    print(f"Report: {args.out / 'report.html'}")


def print_pairs(pairs: dict[str, Any]) -> None:
    """Print one line for each kind of pair that there was."""
    for kind, figures in pairs.items():
        if figures["count"]:
            print(
                "{kind:>5} pairs: {accuracy:.1f}% right of {count} "
                "(forward {forward:.1f}, inverse {inverse:.1f}, gap {gap:.1f})".format(kind=kind, **figures)
            )
