"""Record simulated episodes of an arm that does long tasks, well and badly."""

import argparse
from itertools import product
from pathlib import Path

from .episode import Episode
from .policy import DAMAGE, FAILURES, RETRY
from .recording import record
from .tasks import LONG_TASKS, TASKS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sim", description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add("--tasks", nargs="+", choices=[*TASKS, "all"], default=["toys"], help="all: the long ones (toys)")
    add("--episodes", type=int, default=1, metavar="N", help="good ones of each task, 1 to 1000 (default: 1)")
    add("--retries", type=int, default=0, metavar="N", help="0 to 1000 more, which miss a grasp and recover")
    add("--failures", type=int, default=0, metavar="N", help="0 to 1000 more, which take the kinds in turn")
    add(
        "--kinds",
        nargs="+",
        choices=[*FAILURES, DAMAGE],
        default=FAILURES,
        help=f"of failure (all but {DAMAGE})",
    )
    add("--vase", action="store_true", help=f"stand one beside the mat, as the failure {DAMAGE} needs")
    add("--shift", action="store_true", help="move the camera 5 cm, and change the light by 30%%")
    add("--seed", type=int, default=0, metavar="S", help="seeds share no episode (default: 0)")
    add("--fps", type=int, default=6, metavar="F", help="1 to 60 (default: 6)")
    args = parser.parse_args()
    limits = {"episodes": (1, 1000), "retries": (0, 1000), "failures": (0, 1000), "fps": (1, 60)}
    for name, (least, most) in limits.items():
        if not least <= getattr(args, name) <= most:
            parser.error(f"--{name} must be from {least} to {most}")
    if args.seed < 0:
        parser.error("--seed must not be negative")
    mishaps = [""] * args.episodes + [RETRY] * args.retries
    mishaps += [args.kinds[index % len(args.kinds)] for index in range(args.failures)]
    script = product(mishaps, LONG_TASKS if "all" in args.tasks else args.tasks)
    episodes = (
        Episode(args.seed, index, task, mishap, args.shift, args.vase)
        for index, (mishap, task) in enumerate(script)
    )
    try:
        args.out.mkdir(parents=True, exist_ok=True)
        if any(args.out.iterdir()):
            parser.error(f"{args.out} is not empty; choose a new folder")
        record(args.out, episodes, args.fps)
    except OSError as error:
        parser.error(f"cannot write to {args.out}: {error.strerror}")


if __name__ == "__main__":
    main()
