"""`egotsr calibrate`"""

import argparse
import shlex
import signal
from pathlib import Path
from typing import Any

from egotsr_ros.cli import options
from egotsr_ros.cli.eval import print_pairs


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument(
        "sources", type=Path, nargs="+", metavar="SOURCE", help="rosbags, datasets, videos or folders"
    )
    parser.add_argument("--judge", required=True, help=options.JUDGE)
    parser.add_argument("--out", type=Path, required=True, metavar="CKPT", help="a new folder for the judge")
    options.add_runtime(parser)
    options.add_source_options(parser)
    options.add_extra_camera(parser, "another camera to make a ladder for")


def run(args: argparse.Namespace) -> None:
    """Calibrate, and say how the judge did on the episodes that set its thresholds."""
    from egotsr_ros.workflows.calibrate import calibrate

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the scratch folder is removed.
    measured = calibrate(
        args.sources,
        args.judge,
        args.out,
        selection=options.selection(args),
        extra_cameras=args.extra_camera or (),
        device=args.device,
        precision=args.precision,
        model=args.model,
    )
    print_calibration(measured, args.out)


def print_calibration(measured: dict[str, Any], out: Path) -> None:
    """Print what calibration measured, and what to do next."""
    episodes = measured["episodes"]
    for entry in episodes["left_out"]:
        print(f"Left out {entry['name']}: {entry['reason']}")
    if episodes["validation"]:
        print(f"On the episodes kept back ({', '.join(episodes['validation'])}):")
        print_pairs(measured["validation"]["pairs"])
    for warning in measured["warnings"]:
        print(f"Warning: {warning}")
    print("How far to trust it:", *measured["trust"], sep="\n  ")
    print("What to record next:", *measured["advice"], sep="\n  ")
    print(f"Next: egotsr replay RECORDING --judge {shlex.quote(str(out))} --out replay")
