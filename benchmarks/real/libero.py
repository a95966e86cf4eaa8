"""Scores each failed LIBERO rollout, with the success of the same instruction as its only reference.

python -m benchmarks.real.libero VIDEOS --out DIR

VIDEOS holds `rollout_INSTRUCTION_success.mp4` and `_failure.mp4`, as openpi writes them. There is
at most one of each, so no second success can be tested. The same command takes up where it was stopped.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from egotsr_ros.assets import DEMO_JUDGE
from egotsr_ros.workflows.score import score


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.real.libero", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("videos", type=Path, metavar="VIDEOS")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    args, rulings = parser.parse_args(), Counter()
    for failure in sorted(args.videos.glob("*_failure.mp4")):
        name = failure.stem.removesuffix("_failure")
        if (success := failure.with_stem(f"{name}_success")).exists():
            if not (out := args.out / "libero" / name).exists():
                score(failure, DEMO_JUDGE, out, reference=success, device="cpu")
            rulings.update(
                one["judged"] for one in json.loads((out / "metrics.json").read_bytes())["rollouts"]
            )
    print(f"Failures, by what `score` calls them: {dict(rulings)}")


if __name__ == "__main__":
    main()
