"""`egotsr eval`"""

import argparse
from pathlib import Path
from typing import Any


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("shards", type=Path, metavar="SHARDS", help="a shard folder, or an EgoTSR pair CSV")
    parser.add_argument("--judge", required=True, help="a checkpoint folder, or an untaught SmolVLM model")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder for the report")
    parser.add_argument(
        "--split", choices=("test", "validation", "all"), default="test", help="the episodes to score (test)"
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N (auto)")


def run(args: argparse.Namespace) -> None:
    """Evaluate, and print the headline figures."""
    from egotsr_ros.workflows.evaluate import evaluate

    print_pairs(evaluate(args.shards, args.judge, args.out, split=args.split, device=args.device)["pairs"])
    print(f"Report: {args.out / 'report.html'}")


def print_pairs(pairs: dict[str, Any]) -> None:
    """Print one line for each kind of pair that there was."""
    for kind, figures in pairs.items():
        if figures["count"]:
            print(
                "{kind:>5} pairs: {accuracy:.1f}% right of {count} "
                "(forward {forward:.1f}, inverse {inverse:.1f}, gap {gap:.1f})".format(kind=kind, **figures)
            )
