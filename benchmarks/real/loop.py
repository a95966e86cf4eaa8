"""Shows what reviewing pays: from five demonstrations, each round labels five attempts and teaches again.

python -m benchmarks.real.loop DATA --out DIR

The episodes of one fold are the test, and are never labelled. The five are those that `review` puts first, or
are picked at random. DIR keeps each judge and its rulings, so the command takes up where it was stopped.
"""

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from egotsr_ros.core import EgotsrError, Episode, Outcome
from egotsr_ros.core.output import write_json
from egotsr_ros.workflows.following import Following, Options
from egotsr_ros.workflows.teach import teach

from ..failures.scores import table
from .datasets import Dataset
from .experiments import Experiment
from .recording import UNHURRIED

EACH, ROUNDS = 5, 3


def rulings(data: Dataset, taught: Sequence[Episode], parent: Path | None, judge: Path) -> tuple[Path, dict]:
    """Return the judge to go on with, and its outcome and doubt for each episode. A worse one is not used."""
    if not (kept := judge.with_suffix(".json")).exists():
        if not judge.exists():
            with suppress(EgotsrError):
                teach(
                    data.source, judge, selection=data.choosing(taught), minutes=UNHURRIED, from_judge=parent
                )
        used = judge if judge.exists() else parent
        rulings = Following(data.source, used, Options()).gather(
            lambda one: (one.run.episode.name, (one.ruling.judged, one.ruling.doubt)), holding=True
        )
        write_json(kept, [str(used), dict(rulings)])
    used, found = json.loads(kept.read_text())
    return Path(used), found


def errors(tested: Sequence[Episode], found: dict) -> Counter[str]:
    counts = Counter({"rollouts": len(tested), "false success": 0, "false failure": 0, "unsure": 0})
    judged = ((found[one.name][0], one.outcome.value) for one in tested)
    counts.update(said if said == "unsure" else f"false {said}" for said, true in judged if said != true)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.real.loop", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--folds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for fold, name in ((fold, name) for fold in args.folds for name in ("ur-cube", "allegro-tin")):
        data, folder = (
            Dataset(args.data / name, args.out / "shards" / name),
            args.out / "loop" / f"{name}-{fold}",
        )
        first, tested = Experiment(name, EACH).split(data.episodes, fold, data.facts.layout_digits)
        assert all(one.outcome is Outcome.SUCCESS for one in first)
        start = rulings(data, first, None, folder / "first")
        totals[f"{name}, five demonstrations"].update(errors(tested, start[1]))
        for way in ("doubt", "random"):
            (judge, found), rng, waiting = start, np.random.default_rng(fold), []
            pool = [one for one in data.episodes if one not in first and one not in tested]
            for turn in range(1, ROUNDS + 1):
                ranks = {one.name: -found[one.name][1] if way == "doubt" else rng.random() for one in pool}
                pool.sort(key=lambda one, ranks=ranks: ranks[one.name])
                waiting, pool, parent = waiting + pool[:EACH], pool[EACH:], judge
                judge, found = rulings(data, waiting, parent, folder / f"{way}-{turn}")
                totals[f"{name}, {way}, round {turn}"].update(errors(tested, found), refused=judge == parent)
                waiting = waiting if judge == parent else []
    columns = ("rollouts", "false success", "false failure", "unsure", "refused")
    print(table({row: {one: int(counts[one]) for one in columns} for row, counts in totals.items()}))


if __name__ == "__main__":
    main()
