"""Counts the real failures that `egotsr audit` finds in rollouts whose outcomes are hidden from it.

python -m benchmarks.audit.real DATA --out DIR

Each row is one random draw of successes and failures from a dataset in DATA. DIR keeps the reports, so the
same command takes up where it was stopped.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from egotsr_ros.core import Outcome
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.catalog import list_episodes
from egotsr_ros.workflows.audit import audit

from ..failures.scores import table

NAMES = ("allegro-peg", "allegro-tin", "allegro-book")
MIXTURES = ("16+13", "18+2")


def drawn(source: Path, mixture: str, seed: int, out: Path) -> dict[str, object]:
    listed, rng = list_episodes(source, Selection()), np.random.default_rng([seed, *mixture.encode()])
    good, bad = (
        rng.permutation([one.number for one in listed if one.episode.outcome is outcome])[: int(count)]
        for outcome, count in zip(Outcome, mixture.split("+"), strict=True)
    )
    if not out.exists():
        numbers = ",".join(map(str, [*good, *bad]))
        audit(source, out, selection=Selection(episodes=numbers, task="do it", folder_annotations=False))
    metrics = json.loads((out / "metrics.json").read_text())
    dropped = {one["number"] for one in metrics["episodes"] if one["verdict"] == "drop"}
    return {
        "failures found": f"{len(dropped.intersection(bad))} of {len(bad)}",
        "successes flagged": f"{len(dropped.intersection(good))} of {len(good)}",
        "asked": bool(metrics["questions"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--only", nargs="+", default=NAMES, metavar="NAME")
    parser.add_argument("--mixtures", nargs="+", default=MIXTURES, help="successes+failures (16+13 18+2)")
    parser.add_argument("--seed", type=int, default=1, help="of the draws (1)")
    args = parser.parse_args()
    rows = {}
    for mixture in args.mixtures:
        for name in args.only:
            row = f"{name}-{mixture}-{args.seed}"
            rows[row] = drawn(args.data / name, mixture, args.seed, args.out / row)
    print(table(rows))


if __name__ == "__main__":
    main()
