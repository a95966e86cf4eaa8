"""`egotsr label`"""

import argparse
import shlex
from pathlib import Path
from typing import Any

from egotsr_ros.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("source", type=Path, metavar="SOURCE", help="a rosbag, dataset, video or folder")
    options.add_following(parser)
    options.add_ray(parser)
    group = parser.add_argument_group("a LeRobot dataset")
    group.add_argument(
        "--repo-id", default="", metavar="USER/NAME", help="its name in LeRobot (its path's last two parts)"
    )
    group.add_argument("--write-scores", action="store_true", help="put the progress into it, for RA-BC")
    group.add_argument("--write-subtasks", action="store_true", help="put the subtasks into it, for SARM")


def run(args: argparse.Namespace) -> None:
    """Label, and say what was written."""
    from egotsr_ros.workflows.label import label

    own = {name: getattr(args, name) for name in ("repo_id", "write_scores", "write_subtasks")}
    metrics = label(
        args.source, options.judge(args), args.out, **own, ray=args.ray, **options.following(args)
    )
    episodes = metrics["episodes"]
    frames, unread, successes = (sum(one[key] for one in episodes) for key in ("frames", "unread", "success"))
    print(f"{frames} frames of {len(episodes)} episode(s), of which {successes} end in success.")
    if unsure := [one["name"] for one in episodes if one["unsure"]]:
        print(
            f"The judge is unsure of the ending of {', '.join(unsure)}, so success is 0 there. "
            "If one succeeded, state its outcome with --annotations, and label again."
        )
    if unread:
        print(f"{unread} frames have no progress, since the judge could not read them.")
    print(f"Labels: {args.out / 'labels.csv'}")
    if "lerobot" in metrics:
        _print_training(metrics["lerobot"], args)


def _print_training(dataset: dict[str, Any], args: argparse.Namespace) -> None:
    from egotsr_ros.data.sources.lerobot.judged import PROGRESS
    from egotsr_ros.reports.lerobot import SCORE, SCORE_FILE

    def show(flags: dict[str, object]) -> None:
        flags = {"dataset.repo_id": dataset["repo_id"], "dataset.root": dataset["root"]} | flags
        print("  lerobot-train", shlex.join(f"--{name}={value}" for name, value in flags.items()), "...")

    print("\nTo train a policy with RA-BC:")
    if not args.write_scores:
        print(" ", shlex.join(["cp", "-r", str(args.out / SCORE_FILE.parent), dataset["root"]]))
    weighting = {"type": "rabc", "score_name": SCORE, "signal_name": PROGRESS}
    show({f"sample_weighting.{name}": value for name, value in weighting.items()})
    if numbers := dataset["with_subtasks"]:
        print(f"To train SARM on the {len(numbers)} episode(s) that got subtasks:")
        own = {"reward_model.type": "sarm", "reward_model.annotation_mode": "dual"}
        show({"dataset.episodes": str(numbers).replace(" ", ""), **own})
