"""Shards the 1,000 clips of DROID's visualizer, split by the site that recorded them.

python -m benchmarks.unseen.droid VISUALIZER --out DIR

VISUALIZER is the folder of that name in DROID's project page. DIR gets `train`, `validation` and `test`.
"""

import argparse
import json
import re
from dataclasses import replace
from pathlib import Path

from egotsr_ros.core.task import task_key
from egotsr_ros.data.shards import ShardConfig, write_shards
from egotsr_ros.data.sources import open_episodes

HELD_OUT = {"validation": ("f147f077", "764db432"), "test": ("36906660", "bc15b34b")}
"""A site has its own rooms and cameras. The other six are for training."""


def instructions(visualizer: Path) -> dict[str, str]:
    """Return each clip's instruction, by its name under `videos`."""
    page = (visualizer / "index.html").read_text(encoding="utf-8")
    clips = map(json.loads, re.findall(r"JSON.parse\('(\{.*?\})'\)", page))
    return {
        clip["src"].removeprefix("videos/").removesuffix(".mp4"): clip["info"].partition("<br>")[0]
        for clip in clips
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("visualizer", type=Path, metavar="VISUALIZER")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    args = parser.parse_args()
    tasks = instructions(args.visualizer)
    clips = [replace(one, task=tasks[one.name]) for one in open_episodes(args.visualizer / "videos")]
    train = [one for one in clips if not one.name.startswith(sum(HELD_OUT.values(), ()))]
    write_shards(train, args.out / "train", ShardConfig(validation=0.02, test=0))
    learnt = {task_key(one.task) for one in train}
    for split, sites in HELD_OUT.items():
        new = [one for one in clips if one.name.startswith(sites) and task_key(one.task) not in learnt]
        write_shards(new, args.out / split)


if __name__ == "__main__":
    main()
