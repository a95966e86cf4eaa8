"""Writes shards out as the training JSON of the EgoTSR authors' code."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from egotsr_ros.core import SourceError, Task
from egotsr_ros.data.pairs import Kind
from egotsr_ros.data.shards.reader import ShardSet
from egotsr_ros.data.shards.records import SPLITS


def export_json(shards: ShardSet, folder: Path, prompt: Callable[[Task, bool], str]) -> None:
    """Add `images/` and a `SPLIT_KIND.json` for each split and kind that has pairs to `folder`.

    `prompt(task, long)` gives the text that follows the two images. Image paths are relative to `folder`,
    and are numbers: no name from the shards becomes part of one.
    """
    (folder / "images").mkdir(parents=True)
    for split in SPLITS:
        with ExitStack() as stack:
            files: dict[Kind, TextIO] = {}
            for kind, sample in _samples(shards, split, folder, prompt):
                opening = "," if kind in files else "["
                if kind not in files:
                    path = folder / f"{split}_{kind}.json"
                    files[kind] = stack.enter_context(path.open("x", encoding="ascii"))
                files[kind].write(f"{opening}\n{json.dumps(sample)}")
            for file in files.values():
                file.write("\n]\n")


def _samples(
    shards: ShardSet, split: str, folder: Path, prompt: Callable[[Task, bool], str]
) -> Iterator[tuple[Kind, dict[str, Any]]]:
    """Write the frames that a split's pairs use, and yield the pairs."""
    for number, record in enumerate(shards.episodes(split)):
        pairs = shards.pairs(record)
        if not pairs:
            continue
        if not record.task.strip():
            raise SourceError(f"{record.name} has no instruction for its prompt: shard it again with --task")
        task = Task(record.task, shards.skeleton(record))
        prompts = {"short": prompt(task, False), "long": prompt(task, True)}
        place = f"images/{split}-{number:08d}"
        (folder / place).mkdir()
        paths = {index: f"{place}/{index:06d}.jpg" for pair in pairs for index in (pair.img1, pair.img2)}
        for index, jpeg in enumerate(shards.jpegs(record)):
            if index in paths:
                (folder / paths[index]).write_bytes(jpeg)
        for pair in pairs:
            content = [
                {"type": "image", "image": paths[pair.img1]},
                {"type": "image", "image": paths[pair.img2]},
                {"type": "text", "text": prompts[pair.kind]},
            ]
            messages = [{"role": "user", "content": content}]
            yield pair.kind, {"messages": messages, "target": {"closer to completion": pair.label}}
