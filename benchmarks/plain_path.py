"""Scores a taught judge's pairs twice: as it runs, and in fp32 with exact codes and no remembered answers.

python benchmarks/plain_path.py SHARDS --judge CKPT
"""

import argparse
from pathlib import Path

from egotsr_ros.cli.eval import print_pairs
from egotsr_ros.evaluation.pairs import summarise
from egotsr_ros.models.checkpoint import load_checkpoint
from egotsr_ros.models.runtime import Runtime
from egotsr_ros.workflows.evaluate import sit, tasks_for
from egotsr_ros.workflows.exams import open_exams


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shards", type=Path, metavar="SHARDS")
    parser.add_argument("--judge", type=Path, required=True, metavar="CKPT")
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    exams = open_exams(args.shards, "all")
    for name, precision in {"quick": "auto", "plain": "fp32"}.items():
        loaded = load_checkpoint(args.judge, Runtime(args.device, precision, scout=False), name == "plain")
        print(name)
        print_pairs(summarise(sit(loaded.judge, exams, tasks_for(exams, loaded.card))))


if __name__ == "__main__":
    main()
