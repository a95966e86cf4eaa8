"""Trains the planner on RoboCOIN's tasks, and prints its F1 on unseen ones beside other planners'.

    python -m benchmarks.plans.robocoin ASSETS --out DIR

ASSETS is docs/assets in RogersPyke/robocoin-visualizer (Apache-2.0), whose subtasks the RoboCOIN team
annotated. They have no order, so none is scored. DIR gets the shards, the planner, and the reports of
`egotsr eval`. `swapped` is the trained planner shown another task's picture.
Two steps match if their actions agree and their MiniLM embeddings are close.
What DIR holds already is used again.
"""

import argparse
import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.plans.robocoin.scores import Plans, same_by_embedding, summary, task_scores
from benchmarks.plans.robocoin.sentences import Sentences
from benchmarks.plans.robocoin.shards import shard, with_wrong_pictures
from benchmarks.plans.robocoin.tasks import AGIBOT, Recording, lessons, read_recordings, split
from egotsr_ros.data.shards import ShardSet
from egotsr_ros.judges.card import VLM_BASE
from egotsr_ros.judges.text_planner import DEFAULT
from egotsr_ros.reports.steps import same_step
from egotsr_ros.workflows.evaluate import evaluate
from egotsr_ros.workflows.train import train

PER_TASK = 4
"""Recordings to learn from. Some tasks have 17. One of each task is asked about, and all of AgiBot's."""
BASE_TASKS = 5
"""The untrained model is asked about only these first ones, as it writes on to the limit of tokens."""


def trained(shards: ShardSet, config: str, out: Path) -> Path:
    if not out.exists():
        train(shards.path, out, config=config, resume=True)
    return out


def ask(planner: str | Path, shards: ShardSet, out: Path) -> Plans:
    if not out.exists():
        evaluate(shards.path, None, out, split="all", planner=planner, precision="bf16")
    listed = json.loads((out / "metrics.json").read_bytes())["planner"]["plans"]
    return {one["episode"]: one["generated"] for one in listed}


def copy_nearest(learnt: ShardSet, asked: ShardSet, sentences: Sentences) -> Plans:
    known = learnt.episodes("all")
    return {
        record.name: max(known, key=lambda one: sentences.cosine(record.task, one.task)).subtasks
        for record in asked.episodes("all")
    }


def print_table(
    tasks: Sequence[Sequence[Recording]], plans: Mapping[str, Plans], sentences: Sentences
) -> None:
    by_embedding = partial(same_by_embedding, sentences.cosine)
    agibot = [task for task in tasks if any(one.robot == AGIBOT for one in task)]
    columns = [(tasks, by_embedding), (agibot, by_embedding), (tasks, same_step)]
    scores = {name: [task_scores(some, own, same) for some, same in columns] for name, own in plans.items()}
    print("| Planner | F1 (95% interval) of so many tasks | AgiBot's | F1 as `eval` matches | Dropped |")
    print("|---|---|---|---|---|")
    for name, own in plans.items():
        dropped = f"{sum(not plan for plan in own.values())} of {len(own)}"
        print("|", " | ".join([name, *map(summary, scores[name]), dropped]), "|")
    for name in ("text", "nearest", "swapped"):
        ours = {recording: plans["trained"][recording] for recording in plans[name]}  # Sharding may skip one.
        gains = (
            np.subtract(task_scores(some, ours, same), theirs).tolist()
            for (some, same), theirs in zip(columns, scores[name], strict=True)
        )
        print("|", " | ".join([f"trained less {name}", *map(summary, gains)]), "| |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("assets", type=Path, metavar="ASSETS")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--config", default=str(Path(__file__).with_name("planner.yaml")), help="a recipe")
    args = parser.parse_args()
    splits, sentences = split(read_recordings(args.assets)), Sentences()
    tasks, shards, reports = splits[args.split], args.out / "shards", args.out / args.split
    learnt = shard(lessons([one for task in splits["train"] for one in task[:PER_TASK]]), shards / "train")
    chosen = [one for task in tasks for one in task if one is task[0] or one.robot == AGIBOT]
    asked = shard(chosen, shards / args.split)
    few = shard([task[0] for task in tasks[:BASE_TASKS]], shards / f"{args.split}-few")
    planner = trained(learnt, args.config, args.out / "planner")
    plans = {
        "base": ask(VLM_BASE, few, reports / "base"),
        "text": ask(DEFAULT, asked, reports / "text"),
        "nearest": copy_nearest(learnt, asked, sentences),
        "trained": ask(planner, asked, reports / "trained"),
        "swapped": ask(planner, with_wrong_pictures(asked), reports / "swapped"),
    }
    print_table(tasks, plans, sentences)


if __name__ == "__main__":
    main()
