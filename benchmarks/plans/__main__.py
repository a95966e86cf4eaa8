"""Plans one part of instructions.csv, and prints a table of the plans and their times.

    python -m benchmarks.plans aside

The prompt was chosen on `tune`. `aside` and `fresh` were each written before any of their plans was seen.
labels.csv holds model-labelled verdicts. A good plan is complete, in order and without extras, and is more
than the instruction again unless the task has one step. A plan that is not in that file has no verdict.
"""

import argparse
import csv
import statistics
import sys
import time
from pathlib import Path

from egotsr_ros.judges.prompt import STEP_SEPARATOR
from egotsr_ros.judges.runtime import Runtime
from egotsr_ros.judges.text_planner import DEFAULT, TextPlanner


def read(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(name).open(newline="") as file:
        return list(csv.DictReader(file))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("tune", "aside", "fresh"))
    parser.add_argument("--planner", default=DEFAULT, help="a text model")
    args = parser.parse_args()
    labels = {(row["instruction"], row["plan"]): row["verdict"] for row in read("labels.csv")}
    planner, table = TextPlanner(args.planner, Runtime()), csv.writer(sys.stdout, lineterminator="\n")
    planner.steps("wave")  # Loads the model.
    table.writerow(["instruction", "plan", "verdict", "wall_s", "cpu_s"])
    verdicts, walls, cpus = [], [], []
    for instruction in (row["instruction"] for row in read("instructions.csv") if row["part"] == args.part):
        wall, cpu = time.perf_counter(), time.process_time()
        plan = STEP_SEPARATOR.join(planner.steps(instruction))
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
        verdicts.append(labels.get((instruction, plan), ""))
        table.writerow([instruction, plan, verdicts[-1], f"{walls[-1]:.2f}", f"{cpus[-1]:.2f}"])
    print(
        f"{verdicts.count('good')} of {len(verdicts)} good, {verdicts.count('')} unlabelled", file=sys.stderr
    )
    for name, times in (("wall", walls), ("CPU", cpus)):
        quick = sum(seconds < 3 for seconds in times)
        middle = statistics.median(times)
        print(f"{name}: median {middle:.1f} s, most {max(times):.1f} s, {quick} under 3 s", file=sys.stderr)


if __name__ == "__main__":
    main()
