"""`egotsr score`"""

import argparse

from egotsr_ros.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    options.add_sources(parser, "one policy's rollouts: a folder, dataset, rosbag or video")
    options.add_following(parser)
    options.add_ray(parser)


def run(args: argparse.Namespace) -> None:
    """Score, and print each policy's rate and each comparison."""
    from egotsr_ros.reports.policies import in_words, rate_in_words
    from egotsr_ros.reports.score_report import to_decide
    from egotsr_ros.workflows.score import score

    metrics = score(args.sources, options.judge(args), args.out, ray=args.ray, **options.following(args))
    policies, comparisons = metrics["policies"], metrics["comparisons"]
    print(*map(rate_in_words, policies), *map(in_words, comparisons), *metrics["warnings"], sep="\n")
    if any(one["unsure"] for one in policies):
        has_cuts = any(one["start"] is not None for one in metrics["rollouts"])  # It then has all their rows.
        print(to_decide(args.out / "review.csv", None if has_cuts else args.annotations))
    print(f"Report: {args.out / 'report.html'}")
