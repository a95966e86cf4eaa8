"""Teaches a judge from one recording of a fold's demonstrations, cut by `split`, beside the fold's own.

python -m benchmarks.shifts.teaching DATA --out DIR

DATA and DIR are those of `benchmarks.real`. Both judges score the fold's test episodes, as recorded.
"""

import argparse
from collections import Counter
from pathlib import Path

from egotsr_ros.core.output import scratch
from egotsr_ros.data.sources import Selection
from egotsr_ros.workflows.score import score
from egotsr_ros.workflows.split import split
from egotsr_ros.workflows.teach import teach

from ..failures.scores import table
from ..real.datasets import Dataset
from ..real.experiments import POOLED
from ..real.recording import UNHURRIED
from . import played

FOLD = 1


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.shifts.teaching", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--only", nargs="+", default=["cr5-banana", "allegro-peg", "allegro-tin"])
    args, rows = parser.parse_args(), {}
    for name in args.only:
        data = Dataset(args.data / name, args.out / "shards" / name)
        taught, tested = POOLED[name].split(data.episodes, FOLD, data.facts.layout_digits)
        with scratch() as work:
            played.make(data, [one.name for one in taught], bag := work / "demos.mp4", False, FOLD)
            found = split(bag, work / "cuts", selection=Selection(task=taught[0].task))["attempts"]
            teach(
                bag,
                work / "judge",
                selection=Selection(annotations=work / "cuts/annotations.csv"),
                minutes=UNHURRIED,
            )
            judges = {
                f"{len(found)} cuts": work / "judge",
                f"{len(taught)} clips": args.out / "folds" / name / str(FOLD) / "judge",
            }
            for kind, judge in judges.items():
                rollouts = score(data.source, judge, work / kind, selection=data.choosing(tested))["rollouts"]
                counts = Counter(
                    "right" if one["judged"] == true.outcome.value else one["judged"]
                    for one, true in zip(rollouts, sorted(tested, key=data.episodes.index), strict=True)
                )
                rows[f"{name}, {kind}"] = {
                    "right": counts["right"],
                    "false success": counts["success"],
                    "false failure": counts["failure"],
                    "unsure": counts["unsure"],
                }
    print(table(rows))


if __name__ == "__main__":
    main()
