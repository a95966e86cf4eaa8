"""`egotsr teach`"""

import argparse
import signal
from pathlib import Path

from egotsr_ros.cli import options
from egotsr_ros.cli.calibrate import print_calibration
from egotsr_ros.models.card import VLM_BASE


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument(
        "sources", type=Path, nargs="+", metavar="SOURCE", help="rosbags, datasets, videos or folders"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="CKPT", help="a new folder for the judge")
    parser.add_argument("--minutes", type=float, default=10.0, metavar="N", help="the most time to take (10)")
    parser.add_argument("--base", default=VLM_BASE, help=argparse.SUPPRESS)
    parser.add_argument("--seed", type=int, default=0, help="seeds the split and the training (0)")
    options.add_device(parser)
    parser.add_argument("--no-scout", action="store_true", help=argparse.SUPPRESS)
    options.add_source_options(parser)
    options.add_extra_camera(parser, "another camera to learn")


def run(args: argparse.Namespace) -> None:
    """Teach, and say how the judge did on the episodes kept from it."""
    from egotsr_ros.workflows.teach import teach

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the scratch folder is removed.
    summary = teach(
        args.sources,
        args.out,
        selection=options.selection(args),
        minutes=args.minutes,
        base=args.base,
        seed=args.seed,
        device=args.device,
        extra_cameras=args.extra_camera or (),
        scout=not args.no_scout,
    )
    print(f"Taught on {len(summary['episodes']['train'])} episodes in {summary['minutes']:.1f} minutes.")
    print_calibration(summary, args.out)
