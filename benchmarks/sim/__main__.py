"""Record simulated episodes of an arm that puts three toys in a bin."""

import argparse
from pathlib import Path

from .recording import record


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sim", description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--episodes", type=int, default=1, metavar="N", help="1 to 1000 (default: 1)")
    parser.add_argument(
        "--failures", type=int, default=0, metavar="N", help="0 to 1000 more, each with a missed grasp"
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="S", help="seeds share no episode (default: 0)"
    )
    parser.add_argument("--fps", type=int, default=6, metavar="F", help="1 to 60 (default: 6)")
    args = parser.parse_args()
    if not 1 <= args.episodes <= 1000:
        parser.error("--episodes must be from 1 to 1000")
    if not 0 <= args.failures <= 1000:
        parser.error("--failures must be from 0 to 1000")
    if not 1 <= args.fps <= 60:
        parser.error("--fps must be from 1 to 60")
    if args.seed < 0:
        parser.error("--seed must not be negative")
    try:
        args.out.mkdir(parents=True, exist_ok=True)
        if any(args.out.iterdir()):
            parser.error(f"{args.out} is not empty; choose a new folder")
        record(args.out, args.episodes, args.seed, args.fps, args.failures)
    except OSError as error:
        parser.error(f"cannot write to {args.out}: {error.strerror}")


if __name__ == "__main__":
    main()
