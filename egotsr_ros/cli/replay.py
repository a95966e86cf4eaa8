"""`egotsr replay`"""

import argparse
from pathlib import Path

from egotsr_ros.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("source", type=Path, metavar="SOURCE", help="a rosbag, dataset, video or folder")
    parser.add_argument("--judge", required=True, help=options.JUDGE)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder for the report")
    parser.add_argument("--rate", type=float, default=3.0, metavar="HZ", help="frames judged a second (3)")
    parser.add_argument(
        "--subtasks", nargs="+", default=(), metavar="TEXT", help="names for equal shares of the task"
    )
    against = parser.add_mutually_exclusive_group()
    against.add_argument("--reference", type=Path, metavar="SOURCE", help="a recording of the task done well")
    against.add_argument("--goal-image", type=Path, metavar="FILE", help="a picture of where to stop")
    parser.add_argument("--no-scout", action="store_true", help=argparse.SUPPRESS)
    options.add_runtime(parser)
    options.add_source_options(parser)
    options.add_extra_camera(parser, "another camera to fuse (those that were taught)")


def run(args: argparse.Namespace) -> None:
    """Replay, and print each episode's ending."""
    from egotsr_ros.workflows.replay import replay

    metrics = replay(
        args.source,
        args.judge,
        args.out,
        selection=options.selection(args),
        rate=args.rate,
        subtasks=args.subtasks,
        device=args.device,
        reference=args.reference,
        goal_image=args.goal_image,
        extra_cameras=args.extra_camera,
        precision=args.precision,
        model=args.model,
        scout=not args.no_scout,
    )
    for score in metrics["episodes"]:
        done = "never DONE" if score["done_at"] is None else f"DONE at {score['done_at']:.1f} s"
        print(
            f"{score['name']}: {score['first']:.0%} to {score['last']:.0%}, {done}, "
            f"UNSURE on {score['unsure']:.0%} of frames, Spearman {score['spearman']:.2f}"
        )
    for entry in metrics["worth_adding"]:
        print(f"Worth adding with `teach --from`: {entry['name']}, since {entry['reason']}")
    print(f"Report: {args.out / 'report.html'}")
