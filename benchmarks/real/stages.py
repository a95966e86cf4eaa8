"""Measures when the live subtask changes, for stages that were found in plain demonstrations.

python -m benchmarks.real.stages DATA --out DIR

DATA and DIR are those of `benchmarks.real`, which must have run. The truth is the robot's own gripper signal,
or the simulator's state. Settings were chosen on the episodes that fold 0 teaches.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from egotsr_ros.calibration.events import Run, stage_ends
from egotsr_ros.calibration.evidence import RecordedEvidence
from egotsr_ros.calibration.scale import fit_scales
from egotsr_ros.core import Episode, Progress
from egotsr_ros.data.motion import thumbnail
from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.tracking import Tracker
from egotsr_ros.workflows.monitor import Monitor
from egotsr_ros.workflows.teach import teach

from ..failures.scores import table
from .datasets import Dataset
from .evidence import Fold
from .experiments import POOLED
from .recording import UNHURRIED

Errors = dict[str, list[float]]
"""By method, the seconds between each true boundary and the nearest change of subtask."""


def grasp(episode: Episode) -> float:
    """cr5-banana's gripper closes once, or again after a miss. g1-can's hand opens first, and then closes."""
    times = np.arange(0, episode.seconds, 0.05)
    joints = episode.joints(times)
    if "gripper" in joints:
        return float(times[1:][np.diff(joints["gripper"]) > 0][-1])
    opening = np.mean([joints[f"kRightHand{name}"] for name in ("Pinky", "Ring", "Middle", "Index")], 0)
    shut = opening < (opening.min() + np.quantile(opening, 0.9)) / 2
    return float(times[1:][shut[1:] & ~shut[:-1]][0])


def changes(estimates: Sequence[Progress]) -> list[float]:
    """Return when each subtask after the first is first named."""
    reached = np.maximum.accumulate([one.subtask_index for one in estimates])
    return [estimates[int(np.argmax(reached >= index))].time for index in range(1, reached[-1] + 1)]


def uvd(pictures: np.ndarray) -> list[float]:
    """UVD's rule: from the end, cut at the last peak of the smoothed distance to the goal, and repeat."""
    rows, cuts, goal = pictures.reshape(len(pictures), -1).astype(float), [], len(pictures) - 1
    while goal > 6:
        away = np.convolve(
            np.pad(np.linalg.norm(rows[:goal] - rows[goal], axis=1), 2, "edge"), np.hanning(7)[1:-1], "valid"
        )
        peaks = np.flatnonzero((away[1:-1] > away[:-2]) & (away[1:-1] >= away[2:])) + 1
        goal = max((int(peak) for peak in peaks if peak < goal - 3), default=0)
        cuts += [goal / 3] * (goal > 3)
    return cuts


def off(truth: Sequence[float], found: Sequence[float], seconds: float) -> list[float]:
    return [min((abs(one - true) for one in found), default=seconds - true) for true in truth]


def real(data: Dataset, folder: Path, fold: int) -> Iterator[Errors]:
    stored, episodes = Fold.load(folder / "evidence.npz"), {one.name: one for one in data.episodes}
    (profile,) = fit_scales(stored.profiles, stored.calibration)

    def pictures(name: str) -> np.ndarray:
        record = next(one for one in data.shards.episodes("all") if one.name == name)
        return np.array(list(map(thumbnail, data.shards.images(record))), np.uint8)

    runs = [
        Run(
            np.sort([e.completion for e in one.follow(profile.config)[: len(one.evidence)]]),
            pictures(one.take.name),
            episodes[one.take.name].joints(one.take.record.times),
        )
        for one in stored.calibration
    ]
    ends = {
        "pictures": stage_ends([run._replace(joints={}) for run in runs]),
        "gripper": stage_ends(runs),
        "equal shares": [0.5],
    }
    _, tested = POOLED[data.source.name].split(data.episodes, fold)
    for episode, (good, *_) in zip((e for e in tested if data.truth(e.name)), stored.episodes, strict=True):
        found = {"UVD": uvd(pictures(episode.name))}
        for method, own in ends.items():
            tracker = Tracker(RecordedEvidence(), profile.config, ["step"] * (len(own) + 1), ends=own)
            found[method] = changes([tracker.follow(time, [one]) for time, one, _ in good.frames])
        yield {method: off([grasp(episode)], own, episode.seconds) for method, own in found.items()}


def simulated(folder: Path) -> Iterator[Errors]:
    """One judge learns 20 successes of each task, without their subtasks."""
    if not (judge := folder / "plain-judge").exists():
        plain = folder / "plain.csv"
        taught = open_episodes(folder / "train")[:80]
        plain.write_text("episode,task\n" + "".join(f'{one.name},"{one.task}"\n' for one in taught))
        chosen = Selection(episodes="0-79", annotations=plain, folder_annotations=False)
        teach(folder / "train", judge, selection=chosen, minutes=UNHURRIED)
    monitor = Monitor.load(judge)
    tested = open_episodes(folder / "test")[:48]
    for task in monitor.tasks:
        own = [one for one in tested if one.task == task.instruction]
        print(f"{task.instruction}: {len(task.subtasks)} stages found, of {len(own[0].subtasks)}")
        for episode in own:
            frames, count = list(episode.frames(3)), len(episode.subtasks)
            estimates = list(map(monitor.start(task).update, frames))
            equal = [replace(e, subtask_index=min(int(e.completion * count), count - 1)) for e in estimates]
            found = {
                "pictures": changes(estimates),
                "equal shares": changes(equal),
                "UVD": uvd(np.array([thumbnail(one.image) for one in frames])),
            }
            truth = [step.end for step in episode.subtasks[:-1]]
            yield {method: off(truth, times, episode.seconds) for method, times in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.real.stages", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    names = ["cr5-banana", "g1-can", "simulator"]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    args = parser.parse_args()
    errors: Errors = defaultdict(list)
    for name in args.only:
        folds = args.out / "folds" / name
        if name == "simulator":
            found = list(simulated(folds / "0"))
        else:
            data = Dataset(args.data / name, args.out / "shards" / name)
            found = [one for fold in range(POOLED[name].folds) for one in real(data, folds / str(fold), fold)]
        for method, own in (item for one in found for item in one.items()):
            errors[f"{name}, {method}"] += own
    rows = {
        row: {
            "boundaries": len(own),
            "within 1 s": f"{np.mean(np.less_equal(own, 1)):.0%}",
            "mean error, s": f"{np.mean(own):.2f}",
        }
        for row, own in errors.items()
    }
    print(table(rows))


if __name__ == "__main__":
    main()
