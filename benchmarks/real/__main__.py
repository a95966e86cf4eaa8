"""Cross-validates the head on real recordings, and prints each figure with its 95% interval.

python -m benchmarks.real DATA --out DIR

DATA holds the datasets under the names of docs/benchmarks.md; one that is absent is skipped. DIR keeps the
backbone's features, and each fold's judge and estimates, so the same command takes up where it was stopped.
After a change to the judge, delete DIR/folds.
"""

import argparse
from dataclasses import asdict, astuple
from functools import cache, partial
from pathlib import Path
from typing import Any

from egotsr_ros.assets import DEMO_JUDGE
from egotsr_ros.core import Episode, Progress, State
from egotsr_ros.core.output import write_json
from egotsr_ros.data.shards import ShardConfig, ShardSet, write_shards
from egotsr_ros.training.vlm.recipe import Recipe
from egotsr_ros.workflows import train
from egotsr_ros.workflows.monitor import Monitor
from egotsr_ros.workflows.teach import teach

from ..cache import kept
from ..failures.scores import Run, table
from ..failures.trials import Trial, Truth
from .datasets import Dataset, labelled_ends
from .disturbances import KINDS
from .experiments import EXPERIMENTS, Experiment
from .features import caching
from .scores import Episodes, outcomes, robustness, written

UNHURRIED = 600
"""Minutes, so that the machine's speed does not change a judge."""


def follow(monitor: Monitor, trial: Trial, reference: Path | None) -> list[Progress]:
    return list(monitor.start(trial.task, reference=reference).run(trial.frames))


def train_vlm(taught: list[Episode], recipe: Recipe, judge: Path) -> None:
    folder = judge.with_name("shards")
    if not folder.exists():
        write_shards(taught, folder, ShardConfig(validation=0.25, test=0))
    train.follow(recipe, ShardSet.open(folder), judge, resume=True, device="cpu")


def run_fold(experiment: Experiment, data: Dataset, fold: int, judge: Path) -> list[list[Any]]:
    """Teach the `judge` unless it is there, and return the truth and estimates of each episode's trials."""
    taught, tested = experiment.split(data.episodes, fold)
    reference = data.as_video(taught[0]) if len(taught) == 1 else None
    if experiment.recipe and not judge.exists():
        train_vlm(taught, experiment.recipe, judge)
    elif not (reference or judge.exists()):
        teach(data.source, judge, selection=data.choosing(taught), minutes=UNHURRIED, device="cpu")
    monitor = Monitor.load(DEMO_JUDGE if reference else judge, "cpu")
    return [
        [(asdict(trial.truth), list(map(astuple, follow(monitor, trial, reference)))) for trial in trials]
        for trials in experiment.trials(data, tested, () if reference else monitor.tasks)
    ]


def as_run(truth: dict[str, Any], rows: list[list[Any]]) -> Run:
    return Run(Truth(**truth), [Progress(*row[:3], State(row[3]), *row[4:]) for row in rows])


def tabulate(results: dict[str, Episodes]) -> list[dict[str, dict[str, Any]]]:
    """Return the rows for undisturbed runs, and for disturbed ones."""
    plain, disturbed = {}, {}
    for name, episodes in results.items():
        calm = [[run for run in runs if run.truth.kind not in KINDS] for runs in episodes]
        plain[name] = {"episodes": len(episodes), **written(outcomes(calm))}
        if not labelled_ends(EXPERIMENTS[name].dataset):
            plain[name]["DONE in time"] = None
        for label, kinds in {**{kind: [kind] for kind in KINDS}, "all, and as recorded": KINDS}.items():
            wanted = [*kinds, "good"] if kinds is KINDS else kinds
            chosen = [runs for runs in episodes if any(run.truth.kind in kinds for run in runs)]
            if chosen := [[run for run in runs if run.truth.kind in wanted] for runs in chosen]:
                disturbed[f"{name}: {label}"] = {"episodes": len(chosen), **written(robustness(chosen))}
    return [rows for rows in (plain, disturbed) if rows]


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.real", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--only", nargs="+", choices=EXPERIMENTS, default=EXPERIMENTS, metavar="NAME", help="%(choices)s"
    )
    args = parser.parse_args()
    dataset = cache(lambda name: Dataset(args.data / name, args.out / "shards" / name))
    results: dict[str, Episodes] = {}
    with caching(args.out / "features"):
        for name in args.only:
            experiment, results[name] = EXPERIMENTS[name], []
            if not (args.data / experiment.dataset).exists():
                print(f"Skipped {name}: there is no {args.data / experiment.dataset}")
                del results[name]
                continue
            for fold in range(1 if experiment.first_fold_only else experiment.folds):
                folder = args.out / "folds" / name.replace("/", "-") / str(fold)
                measure = partial(run_fold, experiment, dataset(experiment.dataset), fold, folder / "judge")
                results[name] += [
                    [as_run(*one) for one in runs] for runs in kept(folder / "runs.json", measure)
                ]
    tables = tabulate(results)
    write_json(args.out / "scores.json", tables)
    print(*map(table, tables), sep="\n\n")


if __name__ == "__main__":
    main()
