"""Plants faults in real datasets, and counts how many `egotsr audit` finds.

python -m benchmarks.audit DATA --out DIR

DATA holds the datasets under the names of docs/benchmarks.md. DIR keeps each planted copy and its report, so
the same command takes up where it was stopped.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

from egotsr_ros.data.sources import Selection
from egotsr_ros.workflows.audit import audit

from .plant import RECIPES, plant


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.audit", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--only", nargs="+", choices=RECIPES, default=RECIPES, metavar="NAME")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2], help="of the planting (1 2)")
    args = parser.parse_args()
    named: dict[str, Counter[str]] = defaultdict(Counter)
    for seed in args.seeds:
        for name in args.only:
            folder = args.out / f"{name}-{seed}"
            truth = plant(args.data, name, seed, folder)
            if not (folder / "audit").exists():
                audit(
                    folder / "videos", folder / "audit", selection=Selection(annotations=folder / "tasks.csv")
                )
            findings = json.loads((folder / "audit" / "metrics.json").read_text())["episodes"]
            counts = Counter((bool(truth[one["episode"]]), one["verdict"] == "drop") for one in findings)
            found, flagged = (
                f"{counts[bad, True]} of {counts[bad, True] + counts[bad, False]}" for bad in (1, 0)
            )
            print(f"{folder.name}: {found} faults found, {flagged} good episodes flagged", flush=True)
            for one in findings:
                named[truth[one["episode"]] or "good"][one["fault"] or "kept"] += 1
    for fault, counts in sorted(named.items()):
        print(f"{fault}: {', '.join(f'{count} {kind}' for kind, count in counts.most_common())}")


if __name__ == "__main__":
    main()
