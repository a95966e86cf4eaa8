"""Cross-validates the head on real recordings, and prints each figure with its 95% interval.

python -m benchmarks.real DATA --out DIR

DATA holds the datasets under the names of docs/benchmarks.md; one that is absent is skipped. DIR keeps each
fold's judge and evidence, so the command takes up where it was stopped. Thresholds and states are worked out
anew each time, from that evidence. After a change to the judge itself, delete DIR/folds.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from egotsr_ros.core.cores import count_cores
from egotsr_ros.core.output import write_json

from ..failures.scores import Run, table
from .datasets import Dataset, labelled_ends
from .disturbances import KINDS
from .evidence import Fold
from .experiments import EXPERIMENTS, POOLS, USUAL
from .scores import Episodes, outcomes, robustness, rulings, written

SIMULATOR = "simulator"


def gather(name: str, data: Path, out: Path) -> list[Path]:
    """Return the files of an experiment's folds, after recording those that are missing."""
    experiment = EXPERIMENTS.get(name)
    folds = 1 if name == SIMULATOR or experiment.first_fold_only else experiment.folds
    paths = [out / "folds" / name.replace("/", "-") / str(fold) / "evidence.npz" for fold in range(folds)]
    dataset = cache(lambda: Dataset(data / experiment.dataset, out / "shards" / experiment.dataset))
    for fold, path in enumerate(paths):
        if path.exists():
            continue
        if experiment and not (data / experiment.dataset).exists():
            print(f"Skipped {name}: there is no {data / experiment.dataset}")
            return []
        from .recording import record_fold, record_simulator  # Scoring alone needs no torch.

        path.parent.mkdir(parents=True, exist_ok=True)
        (
            record_fold(experiment, dataset(), fold, path.parent)
            if experiment
            else record_simulator(path.parent)
        ).save(path)
    return paths


def follow(path: Path) -> list[list[Run]]:
    return Fold.load(path).runs()


def tabulate(results: dict[str, Episodes]) -> list[dict[str, dict[str, Any]]]:
    """Return the rows for undisturbed runs, for `score`'s rulings, and for disturbed runs."""
    pools = {
        pool: [runs for name in names for runs in results.get(name, ())] for pool, names in POOLS.items()
    }
    pooled = pools["pooled"]
    plain, scored, disturbed = {}, {}, {}
    for name, episodes in ({name: own for name, own in pools.items() if own} | results).items():
        calm = [[run for run in runs if run.truth.kind not in KINDS] for runs in episodes]
        plain[name] = {"episodes": len(episodes), **written(outcomes(calm))}
        if name != SIMULATOR and not labelled_ends(name.partition("/")[0]):
            plain[name]["DONE in time"] = None
        if name != SIMULATOR:
            scored[name] = rulings(calm)
    for kind in KINDS:
        if chosen := [own for runs in pooled if (own := [run for run in runs if run.truth.kind == kind])]:
            disturbed[kind] = {"episodes": len(chosen), **written(robustness(chosen))}
    return [rows for rows in (plain, scored, disturbed) if rows]


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.real", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    names, usual = [*EXPERIMENTS, SIMULATOR], [*USUAL, SIMULATOR]
    parser.add_argument("--only", nargs="+", choices=names, default=usual, metavar="NAME", help="%(choices)s")
    args = parser.parse_args()
    paths = {name: gather(name, args.data, args.out) for name in args.only}
    every = sorted((path for own in paths.values() for path in own), key=lambda path: -path.stat().st_size)
    with ProcessPoolExecutor(count_cores()) as pool:
        folds = dict(zip(every, pool.map(follow, every), strict=True))
    tables = tabulate({name: [e for path in own for e in folds[path]] for name, own in paths.items() if own})
    write_json(args.out / "scores.json", tables)
    print(*map(table, tables), sep="\n\n")


if __name__ == "__main__":
    main()
