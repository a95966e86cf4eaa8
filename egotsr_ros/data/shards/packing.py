"""Lays staged episodes out in shards, and writes the tar files."""

import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from egotsr_ros.core import Episode
from egotsr_ros.data.jobs.files import whole
from egotsr_ros.data.shards.config import ShardConfig
from egotsr_ros.data.shards.jobs import StagedEpisode
from egotsr_ros.data.shards.records import FORMAT, SPLITS, VERSION, Skipped, dump_episode
from egotsr_ros.data.shards.splits import assign_splits, lot


def plan(
    episodes: Sequence[Episode],
    staged: Mapping[str, StagedEpisode],
    skipped: Sequence[Skipped],
    config: ShardConfig,
) -> dict[str, Any]:
    """Return the manifest. Keys follow the episodes' order; shards are shuffled, so each mixes tasks."""
    splits = assign_splits(episodes, config)
    keys = {episode.name: f"{number:08d}" for number, episode in enumerate(episodes)}
    shuffled = sorted(episodes, key=lambda episode: lot(config.seed, keys[episode.name]))
    shards: list[dict[str, Any]] = []
    for split in SPLITS:
        groups: list[list[dict[str, Any]]] = []
        room = 0.0
        for episode in (episode for episode in shuffled if splits[episode.name] == split):
            one = staged[episode.name]
            size = one.frames.stat().st_size
            if size > room:
                groups.append([])
                room = config.shard_megabytes * 1e6
            room -= size
            entry = {"key": keys[episode.name], "name": episode.name, "task": episode.task}
            groups[-1].append(entry | {"outcome": episode.outcome.value} | one.counts())
        for number, group in enumerate(groups):
            shards.append({"file": f"{split}-{number:06d}.tar", "split": split, "episodes": group})
    return {
        "format": FORMAT,
        "version": VERSION,
        "settings": {
            "rate": float(config.rate),
            "max_side": config.max_side,
            "validation": float(config.validation),
            "test": float(config.test),
            "seed": config.seed,
        },
        "shards": shards,
        "skipped": [vars(skip) for skip in skipped],
    }


def pack(shard: Mapping[str, Any], staged: Mapping[str, StagedEpisode], folder: Path, scratch: Path) -> None:
    """Write one of the manifest's shards, unless it is there, then delete its staged episodes."""
    path = folder / shard["file"]
    if not path.exists():
        with whole(path, scratch) as file:
            for entry in shard["episodes"]:
                one = staged[entry["name"]]
                record, pairs, sizes = one.load()
                _add(file, f"{entry['key']}.json", dump_episode(replace(record, split=shard["split"]), pairs))
                with one.frames.open("rb") as frames:
                    for index, size in enumerate(sizes):
                        _add(file, f"{entry['key']}.{index:06d}.jpg", frames.read(size))
            file.write(bytes(2 * tarfile.BLOCKSIZE))
    for entry in shard["episodes"]:
        staged[entry["name"]].frames.unlink(missing_ok=True)
        staged[entry["name"]].labels.unlink(missing_ok=True)


def _add(file: IO[bytes], name: str, data: bytes) -> None:
    """Append one member, with no date or owner. A `TarFile` would keep every header in memory."""
    header = tarfile.TarInfo(name)
    header.size = len(data)
    file.write(header.tobuf(tarfile.USTAR_FORMAT) + data + bytes(-len(data) % tarfile.BLOCKSIZE))
