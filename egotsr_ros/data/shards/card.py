"""Describes a shard folder in words: the data card, and the summary that the command prints."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from egotsr_ros.core.plural import counted
from egotsr_ros.data.shards.records import MANIFEST, SPLITS

_LISTED = 20


def split_table(manifest: Mapping[str, Any]) -> list[list[str]]:
    """Return a header, and a row of counts for each split."""
    rows = [["split", "shards", "episodes", "failed", "frames", "short pairs", "long pairs"]]
    for split in SPLITS:
        shards = [shard for shard in manifest["shards"] if shard["split"] == split]
        episodes = [entry for shard in shards for entry in shard["episodes"]]
        failed = sum(entry["outcome"] == "failure" for entry in episodes)
        totals = [sum(entry[count] for entry in episodes) for count in ("frames", "short", "long")]
        rows.append([split, *map(str, (len(shards), len(episodes), failed, *totals))])
    return rows


def data_card(manifest: Mapping[str, Any]) -> str:
    """Return the folder's README.md."""
    settings = manifest["settings"]
    header, *rows = split_table(manifest)
    tasks = Counter(entry["task"] for shard in manifest["shards"] for entry in shard["episodes"])
    lines = [
        "# EgoTSR training shards",
        "",
        f"Made by `egotsr shard`, format version {manifest['version']}, seed {settings['seed']}. Frames are "
        f"sampled at {settings['rate']:g} Hz and are at most {settings['max_side']} pixels on a side.",
        "Each WebDataset sample is one episode: `KEY.json` holds its labels and pairs, and `KEY.000000.jpg` "
        "onward its frames.",
        "Labels come from the order of frames in successful episodes. Pairs are counted in both orders.",
        *label_lines(manifest.get("labels", {})),
        "The recordings' licence applies to these frames too.",
        "",
        *(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)),
        *_section("Episodes by task", [f"{_literal(task)}: {count}" for task, count in tasks.most_common()]),
        *_section(
            "Skipped episodes",
            [f"{_literal(skip['name'])}: {_literal(skip['reason'])}" for skip in manifest["skipped"]],
        ),
    ]
    return "\n".join(lines) + "\n"


def label_lines(labels: Mapping[str, Any]) -> list[str]:
    """Say where the reasoning text and any generated subtasks came from."""
    lines = []
    if reasoning := labels.get("reasoning"):
        name = _literal(reasoning.get("name", ""))
        origins = {
            "states": "comes from the dataset's recorded robot states",
            "table": f"comes from the table {name}",
            "simulator": "comes from the simulator's state",
            "teacher": f"is model-labelled, by the teacher {name}",
        }
        lines.append(f"The reasoning text {origins[reasoning['source']]}.")
    if subtasks := labels.get("subtasks"):
        count, name = len(subtasks["episodes"]), _literal(subtasks["name"])
        lines.append(
            f"The subtasks of {counted(count, 'episode')}, and their boundaries, "
            f"are model-labelled, by {name}."
        )
    return lines


def _section(title: str, items: list[str]) -> list[str]:
    if len(items) > _LISTED:
        items = [*items[:_LISTED], f"{len(items) - _LISTED} more, in `{MANIFEST}`"]
    return ["", f"## {title}", *(f"- {item}" for item in items)] if items else []


def _literal(text: str) -> str:
    """Quote users' text on one line, in a code span that it cannot close."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{json.dumps(text, ensure_ascii=False)}{fence}"
