"""`egotsr replay`"""

import argparse

from egotsr_ros.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    options.add_sources(parser)
    options.add_following(parser)
    parser.add_argument("--video", action="store_true", help="also write replay.mp4, with the curve drawn in")
    parser.add_argument("--mcap", action="store_true", help="also write a bag of the camera and our topics")


def run(args: argparse.Namespace) -> None:
    """Replay, and print each episode's outcome and first alarm."""
    from egotsr_ros.reports.replay_report import headline, how_to_add, in_words
    from egotsr_ros.workflows.replay import replay

    own = {"video": args.video, "mcap": args.mcap}
    metrics = replay(args.sources, options.judge(args), args.out, **options.following(args), **own)
    print(headline(metrics))
    for score in metrics["episodes"]:
        print(f"  {score['name']}: {'; '.join(in_words(score))}")
    print(f"Report: {args.out / 'report.html'}")
    if worth := [f"{entry['name']}: {entry['reason']}" for entry in metrics["worth_adding"]]:
        print("\nWorth adding to the judge:", *worth, sep="\n  ")
        print(f"{how_to_add(metrics)}\n  {metrics['next']}".rstrip())
