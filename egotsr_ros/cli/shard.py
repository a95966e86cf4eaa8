"""`egotsr shard`: turn recordings into training shards."""

import argparse
import logging
from collections import Counter
from pathlib import Path

from egotsr_ros.calibration.shard_stages import find_stages
from egotsr_ros.cli.options import add_ray, add_runtime, add_source_options, add_sources, runtime, selection
from egotsr_ros.core import Episode, SourceError
from egotsr_ros.core.output import require_free, staged
from egotsr_ros.core.plural import counted
from egotsr_ros.data.shards import ShardConfig, ShardSet, export_json, write_shards
from egotsr_ros.data.shards.card import label_lines, split_table
from egotsr_ros.data.shards.reader import is_shard_folder
from egotsr_ros.data.shards.reasoning import write_reasoning
from egotsr_ros.data.shards.stages import write_stages
from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.training.vlm.reasoning_labels import describer
from egotsr_ros.training.vlm.subtask_labels import with_subtasks

_log = logging.getLogger(__name__)

_SETTINGS = {
    "rate": (float, "HZ", "frames kept for each second (default: %(default)g)"),
    "max_side": (int, "PIXELS", "shrink frames to this longer side (default: %(default)s)"),
    "validation": (float, "FRACTION", "share of episodes for validation (default: %(default)g)"),
    "test": (float, "FRACTION", "share of episodes for testing (default: %(default)g)"),
    "seed": (int, "N", "decides the splits and the pairs (default: %(default)s)"),
    "shard_megabytes": (float, "MB", "size of a tar file (default: %(default)g)"),
    "workers": (int, "N", "episodes decoded at once (default: one for each core)"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_sources(parser, "a rosbag, a LeRobot or AgiBot dataset, a video, or a folder of them")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder for the shards")
    add_source_options(parser)
    for name, (kind, metavar, text) in _SETTINGS.items():
        flag = f"--{name.replace('_', '-')}"
        parser.add_argument(flag, type=kind, metavar=metavar, default=getattr(ShardConfig, name), help=text)
    add_ray(parser)
    parser.add_argument(
        "--reasoning",
        metavar="states|FILE|URL",
        help="text for the cot stage: from joint states, a CSV with episode, time and text, or a teacher",
    )
    parser.add_argument("--planner", metavar="JUDGE", help="a model that gives subtasks to episodes without")
    add_runtime(parser)
    parser.add_argument(
        "--export-json",
        action="store_true",
        help="also write the EgoTSR authors' training JSON and its images; SOURCE may then be a shard folder",
    )


def run(args: argparse.Namespace) -> None:
    config = ShardConfig(**{name: getattr(args, name) for name in _SETTINGS})
    require_free(args.out)
    if sharded := next(filter(is_shard_folder, args.sources), None):
        alone = len(args.sources) == 1 and config == ShardConfig() and selection(args) == Selection()
        if not (args.export_json and alone) or args.reasoning or args.planner:
            raise SourceError(f"{sharded} already holds shards: it takes only --export-json and --out")
        shards = ShardSet.open(sharded)
        with staged(args.out) as stage:
            _export(shards, stage)
    else:
        episodes = open_episodes(args.sources, selection(args))
        if unnamed := [episode.name for episode in episodes if episode.seconds and not episode.task.strip()]:
            problem = f"{len(unnamed)} of {len(episodes)} episodes have no instruction, such as {unnamed[0]}"
            if args.export_json or args.reasoning or args.planner:
                raise SourceError(f"{problem}: give --task or --annotations")
            _log.warning("%s: training needs one, from --task or --annotations", problem)
        shards = _write(episodes, config, args)
    _summarise(shards, args.out)


def _write(episodes: list[Episode], config: ShardConfig, args: argparse.Namespace) -> ShardSet:
    labels, describe = {}, None
    if args.reasoning:
        describe, labels["reasoning"] = describer(args.reasoning, episodes, args.model)
    if args.planner:
        episodes, labels["subtasks"] = with_subtasks(episodes, args.planner, runtime(args))

    def finish(made: ShardSet) -> None:
        if found := find_stages(made, episodes):
            write_stages(made.path, found)
        if describe:
            write_reasoning(made, describe)
        if args.export_json:
            _export(made, made.path)

    return write_shards(episodes, args.out, config, ray=args.ray, finish=finish, labels=labels)


def _export(shards: ShardSet, folder: Path) -> None:
    from egotsr_ros.judges.prompt import paper_prompt

    export_json(shards, folder, paper_prompt)


def _summarise(shards: ShardSet, out: Path) -> None:
    header, *rows = split_table(shards.manifest)
    for split, *counts in (header, *rows):
        print(
            f"{split:<10}",
            *(f"{count:>{len(name) + 1}}" for count, name in zip(counts, header[1:], strict=True)),
        )
    for line in label_lines(shards.manifest.get("labels", {})):
        print(line)
    found = Counter(tuple(one.text for one in own) for own in shards.stages.values())
    for names, count in found.most_common(10):
        print(f"Subtasks found in {counted(count, 'episode')}: {'; '.join(names)}")
    written = sum(len(shard["episodes"]) for shard in shards.manifest["shards"])
    print(f"{counted(written, 'episode')} written to {out}, {len(shards.skipped)} skipped")
