"""Tells a judge from a clock: replays episodes forwards, backwards, frozen, and with a coin for a judge.

python benchmarks/curves.py SOURCE --judge CKPT --episodes 24-29
"""

import argparse
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from egotsr_ros.cli import options
from egotsr_ros.core import Answers, Encoded, Frame, Image, Judge, Progress, State, Task, Verdict
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.evaluation.curves import score_curve
from egotsr_ros.models.card import read_card
from egotsr_ros.models.checkpoint import load_checkpoint
from egotsr_ros.tracking import LadderTracker

FROZEN_AT = (0.25, 0.5, 0.75)
FROZEN_SECONDS = 6
LINGER_SECONDS = 2
"""A recording stops at the task's end, where a live camera goes on showing it."""
NOISE = 5
"""The standard deviation of the sensor noise, in grey levels."""


class Coin:
    """A `Judge` that never looks, and is always sure."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def encode(self, images: Sequence[Image]) -> list[None]:
        return [None] * len(images)

    def ask(
        self, task: Task, pairs: Sequence[tuple[Encoded, Encoded]] = (), finished: Sequence[Encoded] = ()
    ) -> Answers:
        tosses = self._rng.choice([-4.0, 4.0], (len(pairs) + len(finished), 2)).tolist()
        return Answers(
            tuple(Verdict(*toss) for toss in tosses[: len(pairs)]),
            tuple(toss[0] for toss in tosses[len(pairs) :]),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("--judge", type=Path, required=True, help="a checkpoint taught one task")
    parser.add_argument("--rate", type=float, default=3.0)
    parser.add_argument("--device", default="auto")
    options.add_source_options(parser)
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    (task,) = read_card(args.judge).tasks
    taught, (ladder,) = load_checkpoint(args.judge, args.device)

    def follow(images: Iterable[Image], judge: Judge = taught) -> list[Progress]:
        tracker = LadderTracker(judge, task, ladder)
        return [tracker.update(Frame(index / args.rate, image)) for index, image in enumerate(images)]

    def held(image: Image, seconds: float) -> list[Image]:
        noises = (rng.normal(0, NOISE, image.shape) for _ in range(int(seconds * args.rate)))
        return [np.clip(image + noise, 0, 255).astype(np.uint8) for noise in noises]

    rows = []
    for episode in open_episodes([args.source], options.selection(args)):
        images = [frame.image for frame in episode.frames(args.rate)]
        lingering = follow(images + held(images[-1], LINGER_SECONDS))
        forwards, coin = score_curve(lingering[: len(images)]), score_curve(follow(images, Coin(rng)))
        stills = [follow(held(images[int(share * len(images))], FROZEN_SECONDS)) for share in FROZEN_AT]
        row = {
            "forwards": forwards["spearman"],
            "backwards": score_curve(follow(images[::-1]))["spearman"],
            "frozen_range": max(score_curve(still)["range"] for still in stills),
            "frozen_unsure": fmean(estimate.state is State.UNSURE for still in stills for estimate in still),
            "unsure": forwards["unsure"],
            "done": forwards["done_at"] is not None,
            "done_when_lingering": lingering[-1].state is State.DONE,
            "frozen_done": fmean(score_curve(still)["done_at"] is not None for still in stills),
            "coin": coin["spearman"],
            "coin_unsure": coin["unsure"],
        }
        rows.append(row)
        print(episode.name, json.dumps(row), flush=True)
    print("mean", json.dumps({name: round(fmean(row[name] for row in rows), 3) for name in rows[0]}))
    print("widest frozen range", max(row["frozen_range"] for row in rows))


if __name__ == "__main__":
    main()
