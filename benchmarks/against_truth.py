"""Scores a replay of simulated episodes against the simulator's own state, beside a clock.

python benchmarks/against_truth.py SIMULATED REPLAY
"""

import argparse
import csv
import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

import numpy as np

Rows = list[dict[str, str]]


def read(path: Path) -> dict[str, Rows]:
    episodes = defaultdict(list)
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            episodes[row["episode"]].append(row)
    return episodes


def column(rows: Rows, name: str) -> np.ndarray:
    return np.array([float(row[name]) for row in rows])


def finish(truth: Rows) -> float | None:
    return next((float(row["time"]) for row in truth if float(row["completion"]) == 1), None)


def score(truth: Rows, replay: Rows, usual_seconds: float) -> dict[str, float]:
    """The clock rises evenly to 1 at `usual_seconds`. `UNSURE` frames count with the number they hold."""
    times, end = column(replay, "time"), finish(truth)
    true = np.interp(times, column(truth, "time"), column(truth, "completion"))
    done = next((float(row["time"]) for row in replay if row["state"] == "DONE"), None)
    return {
        "error": float(np.abs(column(replay, "completion") - true).mean()),
        "clock_error": float(np.abs(np.minimum(times / usual_seconds, 1) - true).mean()),
        "unsure": fmean(row["state"] == "UNSURE" for row in replay),
        "done": done is not None,
        "done_within_2_s": done is not None and end is not None and abs(done - end) <= 2,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("simulated", type=Path, help="the folder that `python -m benchmarks.sim` wrote")
    parser.add_argument("replay", type=Path, help="the folder that `egotsr replay` wrote")
    args = parser.parse_args()
    truths, replays = read(args.simulated / "truth.csv"), read(args.replay / "progress.csv")
    usual = median(end for truth in truths.values() if (end := finish(truth)) is not None)
    groups = defaultdict(list)
    for name, replay in replays.items():
        outcome = "failures" if finish(truths[name]) is None else "successes"
        groups[outcome].append(score(truths[name], replay, usual))
    for outcome, rows in groups.items():
        means = {name: round(fmean(row[name] for row in rows), 3) for name in rows[0]}
        print(len(rows), outcome, json.dumps(means))


if __name__ == "__main__":
    main()
