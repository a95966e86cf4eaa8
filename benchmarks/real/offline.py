"""Measures the smoothing of `label`, and `remaining`, on episodes that a judge did not learn from.

python -m benchmarks.real.offline DATA --folds DIR

DIR is the --out of `python -m benchmarks.real`, whose judges this uses.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np

from egotsr_ros.calibration.evidence import RecordedEvidence
from egotsr_ros.core import Outcome
from egotsr_ros.data.shards import EpisodeRecord
from egotsr_ros.tracking import Tracker
from egotsr_ros.workflows.following import Followed, Following, Options

from ..failures.scores import table
from .datasets import Dataset
from .experiments import EXPERIMENTS

NAMES = ("cr5-banana", "g1-can", "allegro-peg")


def errors(followed: Followed, truth: EpisodeRecord) -> dict[str, float]:
    """Return one success's mean errors. The countdown is told the true start, and the usual length."""
    config, found = followed.tracker.config, {}
    times = [one.time for one in followed.run.estimates]
    true = np.interp(times, truth.times, truth.completion)
    for name, estimates in {"live": followed.run.estimates, "smoothed": followed.revised}.items():
        found[f"completion, {name}"] = np.abs([one.completion for one in estimates] - true).mean()
    for slowness, speed in ((1, ""), (2, " at half speed")):
        start, end = (slowness * truth.times[frame] for frame in (truth.first, truth.last))
        tracker, moments = Tracker(RecordedEvidence(), config), zip(times, followed.views, strict=True)
        estimates = [tracker.follow(slowness * time, views) for time, views in moments if views]
        told = [one for one in estimates if start <= one.time <= end and one.remaining is not None]
        found[f"remaining{speed}"] = fmean(abs(end - one.time - one.remaining) for one in told)
        found[f"countdown{speed}"] = fmean(
            abs(end - one.time - max(start + config.seconds - one.time, 0)) for one in told
        )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--folds", type=Path, required=True, metavar="DIR")
    args = parser.parse_args()
    rows = {}
    for name in NAMES:
        data, found = Dataset(args.data / name, args.folds / "shards" / name), defaultdict(list)
        for fold in range(EXPERIMENTS[name].folds):
            judge = args.folds / "folds" / name / str(fold) / "judge"
            _, tested = EXPERIMENTS[name].split(data.episodes, fold)
            good = [one for one in tested if one.outcome is Outcome.SUCCESS and data.truth(one.name)]
            following = Following(data.source, judge, Options(data.choosing(good)))
            for followed in following.gather(lambda one: one, holding=True):
                for figure, value in errors(followed, data.truth(followed.run.episode.name)).items():
                    found[figure].append(value)
        rows[name] = {figure: round(float(fmean(values)), 3) for figure, values in found.items()}
    print(table(rows))


if __name__ == "__main__":
    main()
