"""Trains one `vlm` judge on all the real sets, by the whole curriculum and by two variants of it.

python -m benchmarks.real.curriculum DATA --out DIR

DATA and DIR are those of `benchmarks.real`. It learns what each set's first fold teaches, and is tested on
that fold's other episodes. The same command takes up where it was stopped.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from egotsr_ros.calibration.shard_stages import find_stages
from egotsr_ros.core import Episode, Outcome, Task
from egotsr_ros.data.shards import ShardConfig, ShardSet, write_shards
from egotsr_ros.data.shards.reasoning import write_reasoning
from egotsr_ros.data.shards.stages import write_stages
from egotsr_ros.judges.card import WEIGHTS_FILE, read_card
from egotsr_ros.judges.checkpoint import read_arrays
from egotsr_ros.judges.runtime import Runtime
from egotsr_ros.judges.vlm.model import load_vlm
from egotsr_ros.reports.pairs import summarise
from egotsr_ros.training.episodes import at_most
from egotsr_ros.training.vlm.frames import Frames
from egotsr_ros.training.vlm.reasoning_labels import describer
from egotsr_ros.training.vlm.recipe import Recipe
from egotsr_ros.training.vlm.validation import Validation
from egotsr_ros.workflows.train import follow

from ..cache import kept
from ..failures.scores import table
from ..failures.trials import Trial
from .datasets import Dataset
from .evidence import Fold
from .experiments import POOLED
from .recording import record_judge
from .scores import outcomes, written

PAIRS, FOLLOWED = 100, 8
"""For each set: the long pairs that are asked, and the successes and the failures that are followed."""


def shard(episodes: Sequence[Episode], out: Path) -> ShardSet:
    """Do what `egotsr shard --reasoning states` does."""
    describe, label = describer("states", episodes, "")

    def finish(made: ShardSet) -> None:
        write_stages(made.path, find_stages(made, episodes))
        write_reasoning(made, describe)

    config = ShardConfig(validation=0.2, test=0, workers=1)
    return write_shards(episodes, out, config, finish=finish, labels={"reasoning": label})


def long_pairs(judge: Path, recipe: Recipe, taught: ShardSet, tests: dict[str, Frames]) -> dict[str, float]:
    with read_arrays(judge / WEIGHTS_FILE, recipe.base) as arrays:
        vlm = load_vlm(read_card(judge), arrays, judge, Runtime("cpu"))
    skeletons = {one.task: taught.skeleton(one) if recipe.skeletons else () for one in taught.episodes()}
    figures = {}
    for name, frames in tests.items():
        plans = {one.name: skeletons[one.task] for one in frames.records.values()}
        scored = Validation(frames, PAIRS, "all").score(vlm, True, False, plans)
        figures[name] = summarise(scored)["long"]["accuracy"]
    return figures


def trials(data: Dataset, tested: Sequence[Episode], tasks: Sequence[Task]) -> Iterator[list[Trial]]:
    known = [one for one in tested if data.truth(one.name) and Task(one.task) in tasks]
    chosen = [one for kind in Outcome for one in at_most([e for e in known if e.outcome is kind], FOLLOWED)]
    for own in replace(POOLED[data.source.name], disturbs=0).trials(data, chosen, ()):
        yield [one for one in own if one.truth.kind in ("good", "failed", "rewound")]


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.real.curriculum",
        description=__doc__,
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--tokens", type=int, default=100_000, help="for each run (%(default)s)")
    args = parser.parse_args()
    out, sets = args.out / "curriculum", {}
    for name, experiment in POOLED.items():
        data = Dataset(args.data / name, args.out / "shards" / name)
        sets[name] = (data, *experiment.split(data.episodes, 0, data.facts.layout_digits))
    out.mkdir(exist_ok=True)
    if not (out / "shards").exists():
        shard(
            [replace(e, name=f"{n}/{e.name}") for n, (_, own, _) in sets.items() for e in own], out / "shards"
        )
    frames, tests = Frames(ShardSet.open(out / "shards")), {}
    for name, (_, _, tested) in sets.items():
        if not (folder := out / f"test-{name}").exists():
            write_shards([e for e in tested if e.outcome is Outcome.SUCCESS], folder, ShardConfig(workers=1))
        tests[name] = Frames(ShardSet.open(folder))
    whole = Recipe(tokens=args.tokens, samples=10**9, checks=0)
    recipes = {
        "in order": whole,
        "no skeletons": replace(whole, skeletons=False),
        "mixed": replace(whole, stages=(("cot+tag+longtag", 1),)),
    }
    train = partial(follow, shards=frames.shards, resume=True, device="cpu", frames=frames)
    if not (evidence := out / "evidence.npz").exists():

        def every(tasks: Sequence[Task]) -> Iterator[list[Trial]]:
            bare = [Task(task.instruction) for task in tasks]
            return (one for data, _, tested in sets.values() for one in trials(data, tested, bare) if one)

        record_judge(lambda judge: train(whole, out=judge), out / "in order", every).save(evidence)
    fold = Fold.load(evidence)
    runs = fold.runs()
    rows = {}
    for task in (None, *range(len(fold.profiles))):
        if own := [
            one for one, stored in zip(runs, fold.episodes, strict=True) if task in (None, stored[0].task)
        ]:
            rows["pooled" if task is None else fold.profiles[task].task.instruction] = written(outcomes(own))
    print(table(rows), end="\n\n", flush=True)
    pairs = {}
    for name, recipe in recipes.items():
        if not (judge := out / name / "judge").exists():
            judge.parent.mkdir(exist_ok=True)
            train(recipe, out=judge, calibrates=False)
        pairs[name] = kept(
            judge.with_name("pairs.json"), partial(long_pairs, judge, recipe, frames.shards, tests)
        )
    print(table({name: {run: own[name] for run, own in pairs.items()} for name in sets}))


if __name__ == "__main__":
    main()
