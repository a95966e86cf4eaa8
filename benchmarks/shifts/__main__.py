"""Cuts made-up shifts with `split`, with a judge and without, and prints how well.

python -m benchmarks.shifts DATA --out DIR

DATA and DIR are those of `benchmarks.real`, which must have run: each fold's judge cuts a shift of the fold's
test episodes. Settings were chosen on fold 0, so it is left out unless --folds names it.
Attempts are 0 to 4 s or a minute apart, and an attempt's true ends are its first and last motion.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from egotsr_ros.core.output import scratch, write_csv
from egotsr_ros.data.sources import Selection
from egotsr_ros.workflows.score import score
from egotsr_ros.workflows.split import split

from ..failures.scores import table
from ..real.datasets import Dataset
from ..real.experiments import POOLED
from . import played
from .film import Cut, read_truth

WITHIN = 1.5
"""Seconds."""
SETS = [name for name in POOLED if name != "piper-toys"]
"""A shift has one instruction."""


def shifts(
    data: Path, out: Path, names: Sequence[str], fold: int
) -> Iterator[tuple[str, Path, Path, Path, str]]:
    """Yield each set's judge, its shift with failures, its shift of successes alone, and its task."""
    folder = out / "shifts"
    folder.mkdir(exist_ok=True)
    for name in (name for name in names if name in SETS):
        dataset = Dataset(data / name, out / "shards" / name)
        _, tested = POOLED[name].split(dataset.episodes, fold, dataset.facts.layout_digits)
        paths = folder / f"{name}-{fold}.mp4", folder / f"{name}-{fold}-good.mp4"
        for path, failures in zip(paths, (True, False), strict=True):
            if not path.with_suffix(".truth").exists():
                played.make(dataset, [one.name for one in tested], path, failures, fold)
        yield name, out / "folds" / name / str(fold) / "judge", *paths, tested[0].task
    if "simulator" in names:
        from ..sim.tasks import LONG_TASKS, TASKS
        from . import simulated

        for place, task in enumerate(LONG_TASKS):
            paths = folder / f"sim-{task}-{fold}.mp4", folder / f"sim-{task}-{fold}-good.mp4"
            for path, failures in zip(paths, (True, False), strict=True):
                if not path.with_suffix(".truth").exists():
                    simulated.make(task, 12 if failures else 6, path, failures, 100 * fold + place)
            instruction = TASKS[task](np.random.default_rng(0)).instruction
            yield "simulator", out / "folds" / "simulator" / "0" / "judge", *paths, instruction


def tally(truth: Sequence[Cut], found: Sequence[dict]) -> Counter[str]:
    """An attempt is found by the cut that overlaps it most, if that covers a quarter of the two together."""
    counts, left = Counter(attempts=len(truth)), [one for one in found if one["start"] is not None]
    for true in truth:

        def overlap(cut: dict, true: Cut = true) -> float:
            shared = min(cut["end"], true.end) - max(cut["start"], true.start)
            return shared / (max(cut["end"], true.end) - min(cut["start"], true.start))

        if left and overlap(best := max(left, key=overlap)) > 0.25:
            left.remove(best)
            counts["found"] += 1
            counts["within 1.5 s"] += (
                max(abs(best["start"] - true.start), abs(best["end"] - true.end)) <= WITHIN
            )
            counts.update(outcome_counts("cuts", true, best["judged"]))
    counts["invented"] = len(left)
    return counts


def outcome_counts(kind: str, true: Cut, judged: str) -> list[str]:
    wrong = {"success": "failure", "failure": "success"}["success" if true.success else "failure"]
    names = {wrong: f"{kind}: false {wrong}", "unsure": f"{kind}: unsure"}
    return [names[judged]] if judged in names else []


def by_judge(judge: Path, mixed: Path, task: str, work: Path) -> dict[str, Counter[str]]:
    """Clips are the same shift, cut where its attempts truly lie."""
    truth, chosen = read_truth(mixed), Selection(task=task)
    judged = tally(truth, split(mixed, work / "judged", judge, selection=chosen)["attempts"])
    clips = write_spans(work / "clips.csv", mixed, truth)
    rollouts = score(mixed, judge, work / "clips", selection=Selection(task=task, annotations=clips))[
        "rollouts"
    ]
    for true, rollout in zip(truth, rollouts, strict=True):
        judged.update(outcome_counts("clips", true, rollout["judged"]))
    return {"with a judge": judged}


def by_repetition(good: Path, work: Path) -> dict[str, Counter[str]]:
    results = {}
    if len(truth := read_truth(good)) > 2:
        marked = Selection(annotations=write_spans(work / "marked.csv", good, truth[:1]))
        results["alone"] = tally(truth, split(good, work / "alone")["attempts"])
        results["one marked"] = tally(
            truth[1:], split(good, work / "marked", selection=marked)["attempts"][1:]
        )
    return results


def write_spans(path: Path, video: Path, cuts: Sequence[Cut]) -> Path:
    rows = [(video.stem, f"{max(one.start - 0.01, 0):.2f}", f"{one.end + 0.5:.2f}") for one in cuts]
    write_csv(path, ("episode", "start", "end"), rows)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.shifts", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--folds", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--no-judge", action="store_true", help="only the quick part")
    names = [*SETS, "simulator"]
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="NAME", help="%(choices)s")
    args = parser.parse_args()
    totals: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for fold in args.folds:
        for name, judge, mixed, good, task in shifts(args.data, args.out, args.only, fold):
            with scratch() as work:
                judged = {} if args.no_judge else by_judge(judge, mixed, task, work)
                for way, counts in (judged | by_repetition(good, work)).items():
                    for row in ("real, pooled", name)[name == "simulator" :]:
                        totals[way][row].update(counts)
    for way, rows in totals.items():
        columns = list(dict.fromkeys(column for counts in rows.values() for column in counts))
        print(
            f"{way}\n{table({row: {one: counts[one] for one in columns} for row, counts in rows.items()})}\n"
        )


if __name__ == "__main__":
    main()
