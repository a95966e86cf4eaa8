"""Runs other progress models beside the head, on the same demonstrations and test episodes.

python -m benchmarks.peers DATA --out DIR

DATA and DIR are those of `python -m benchmarks.real`, whose evidence gives the head's answers. DIR/peers
keeps each frame's features and each peer's answers, so the command takes up where it was stopped. LeRobot is
needed only until its peers have answered. Delete DIR/peers/head.json to time the head anew.
"""

import argparse
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

from egotsr_ros.core import EgotsrError
from egotsr_ros.core.output import write_json

from ..cache import kept
from ..failures.scores import table
from ..real.datasets import Dataset
from ..real.experiments import POOLED
from . import head
from .roster import PEERS, SETS, TIMED
from .scores import Answer, row


@cache
def dataset(name: str, data: Path, out: Path) -> Dataset:
    return Dataset(data / name, out / "shards" / name)


def result(peer: str, name: str, fold: int, data: Path, out: Path) -> dict[str, Any]:
    """Return what a peer did on a fold, after running it if need be."""
    folder = out / "peers" / name

    def run() -> dict[str, Any]:
        from .measure import measure  # Scoring alone needs no torch.

        return measure(PEERS[peer], dataset(name, data, out), fold, folder)

    return kept(folder / str(fold) / f"{peer}.json", run)


def compare(name: str, folds: int, peers: list[str], data: Path, out: Path) -> dict[str, list[Answer]]:
    """Return each method's answers on a set's first folds."""
    paths = [out / "folds" / name / str(fold) / "evidence.npz" for fold in range(folds)]
    if not all(path.exists() for path in paths):
        raise EgotsrError(f"first run `python -m benchmarks.real {data} --out {out} --only {name}`")
    found = {"head": [one for path in paths for one in head.answers(path)]}
    for peer in peers:
        results = (result(peer, name, fold, data, out) for fold in range(folds))
        found[peer] = [Answer(**one) for own in results for one in own["answers"]]
        if _truths(found[peer]) != _truths(found["head"]):
            raise EgotsrError(
                f"{peer} and the head were tested on different runs of {name}: delete the older of "
                f"{out / 'peers' / name} and {out / 'folds' / name}"
            )
    return found


def _truths(answers: list[Answer]) -> Counter:
    return Counter(tuple(one.truth) for one in answers)


def speed(method: str, data: Path, out: Path) -> dict[str, Any]:
    found = (
        kept(out / "peers" / "head.json", lambda: head.times(dataset(TIMED, data, out)))
        if method == "head"
        else result(method, TIMED, 0, data, out)
    )
    return {
        "estimates a second": found["rate"] and round(found["rate"]),
        "training, s": round(found["training"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.peers", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--only", nargs="+", choices=SETS, default=SETS, metavar="SET", help="%(choices)s")
    parser.add_argument(
        "--peers", nargs="+", choices=PEERS, default=[*PEERS], metavar="PEER", help="%(choices)s"
    )
    parser.add_argument("--all-folds", action="store_true", help="and not only the first")
    try:
        report(parser.parse_args())
    except EgotsrError as error:
        parser.exit(2, f"{error}\n")


def report(args: argparse.Namespace) -> None:
    sets = {
        name: compare(name, POOLED[name].folds if args.all_folds else 1, args.peers, args.data, args.out)
        for name in args.only
    }
    apart = {f"{name}, {method}": row([own]) for name in sets for method, own in sets[name].items()}
    pooled = {
        method: row([own[method] for own in sets.values()]) | speed(method, args.data, args.out)
        for method in ("head", *args.peers)
    }
    write_json(args.out / "peers" / "scores.json", [apart, pooled])
    print(table(apart), table(pooled), sep="\n\n")


if __name__ == "__main__":
    main()
