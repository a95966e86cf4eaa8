"""Clones a policy from simulated demonstrations of which half are poor, with and without egotsr's help.

python -m benchmarks.policy --out DIR

Each seed has its own network and test scenes. DIR keeps the videos, what `audit` and `label` wrote, and the
rollouts' results, so the same command takes up where it was stopped. After a change to `audit` or `label`,
give `--redo audit` or `--redo label`: only the policies whose weights differ are trained again.
"""

import argparse
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, stdev

import numpy as np

from benchmarks.cache import fingerprint, kept
from benchmarks.sim.arm import Vector
from egotsr_ros.assets import DEMO_JUDGE
from egotsr_ros.reports.statistics import wilson

from . import cloning
from .demonstrations import FIRST_SEED, episodes, film, kept_by_audit, labelled_progress, rabc_weights

SEEDS = (0, 1, 2)
STUDENT = 4.303
"""The 95% point of Student's t for three seeds."""
BASELINE = "all demonstrations"
TOYS = 3


def weightings(
    shown: Sequence[cloning.Demonstration], good: Sequence[bool], keep: Sequence[bool], progress: list[Vector]
) -> dict[str, Vector]:
    """Return each method's weight for every frame. The last two know the truth, and show the room to gain."""
    lengths = [len(one.states) for one in shown]
    if lengths != list(map(len, progress)):
        raise SystemExit("the simulator has changed since these videos were made: choose a new --out")
    audited, rabc = np.repeat(keep, lengths).astype(float), rabc_weights(progress, cloning.CHUNK)
    return {
        BASELINE: np.ones(sum(lengths)),
        "those that `audit` keeps": audited,
        "RA-BC on `label`": rabc,
        "both": audited * rabc,
        "the good half, by the simulator": np.repeat(good, lengths).astype(float),
        "RA-BC on the simulator's progress": rabc_weights([one.completion for one in shown], cloning.CHUNK),
    }


def _try(shown: Sequence[cloning.Demonstration], weights: Vector, seed: int, rollouts: int) -> list[int]:
    states, chunks, _ = map(np.concatenate, zip(*shown, strict=True))
    policy = cloning.clone(states, chunks, weights, seed)
    return [cloning.roll_out(policy, 2 * FIRST_SEED + seed, index) for index in range(rollouts)]


def table(placed: dict[str, list[list[int]]]) -> str:
    """`placed` has, by method and seed, the toys that each rollout put in the bin."""
    rates = {name: [fmean(toys == TOYS for toys in one) for one in seeds] for name, seeds in placed.items()}
    lines = [
        "| Trained on | Success (95% interval) | By seed | Points gained (95% over seeds) | Toys placed |",
        "|---|---|---|---|---|",
    ]
    for name, seeds in placed.items():
        rate, toys = fmean(rates[name]), np.concatenate(seeds)
        low, high = wilson(rate, len(toys))
        gains = [100 * (own - plain) for own, plain in zip(rates[name], rates[BASELINE], strict=True)]
        gain, reach = fmean(gains), STUDENT * stdev(gains) / len(gains) ** 0.5
        gained = "" if name == BASELINE else f"{gain:+.0f} ({gain - reach:+.0f} to {gain + reach:+.0f})"
        each = ", ".join(f"{100 * one:.0f}" for one in rates[name])
        success = f"{rate:.0%} ({100 * low:.0f} to {100 * high:.0f})"
        lines.append(f"| {name} | {success} | {each} | {gained} | {toys.mean():.2f} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.policy", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR")
    add("--demonstrations", type=int, default=40, metavar="N", help="for each seed, 8 or more (40)")
    add("--rollouts", type=int, default=40, metavar="N", help="of each policy (40)")
    add("--sets", type=int, choices=(1, 3), default=1, help="of demonstrations: 3 is one for each seed (1)")
    add("--redo", nargs="+", choices=("audit", "label"), default=(), help="run these steps again")
    args = parser.parse_args()
    if args.demonstrations < 8 or args.rollouts < 1:
        parser.error("give at least 8 demonstrations and 1 rollout")
    placed: dict[str, list[list[int]]] = defaultdict(list)
    verdicts: dict[str, Counter[bool]] = defaultdict(Counter)
    for number in range(args.sets):
        folder = args.out / f"{args.demonstrations}-{number}"
        for step in args.redo:
            shutil.rmtree(folder / step, ignore_errors=True)
        film(folder, number, args.demonstrations)
        keep, progress = kept_by_audit(folder), labelled_progress(folder, DEMO_JUDGE)
        played = episodes(number, args.demonstrations)
        shown, good = list(map(cloning.demonstrate, played)), [not one.mishap for one in played]
        for one, verdict in zip(played, keep, strict=True):
            verdicts[one.mishap or "good"][verdict] += 1
        for name, weights in weightings(shown, good, keep, progress).items():
            key = fingerprint([Path(cloning.__file__)], weights.round(4).tolist(), args.rollouts)
            for seed in SEEDS[number :: args.sets]:
                trial = partial(_try, shown, weights, seed, args.rollouts)
                placed[name].append(kept(folder / "rollouts" / f"{key}-{seed}.json", trial))
    print(table(placed))
    print("\n`audit` kept:", ", ".join(f"{n[True]} of {n.total()} {kind}" for kind, n in verdicts.items()))


if __name__ == "__main__":
    main()
