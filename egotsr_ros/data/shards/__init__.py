"""Training shards: sampled frames and their pairs, in WebDataset tar files."""

from egotsr_ros.data.shards.config import ShardConfig
from egotsr_ros.data.shards.export import export_json
from egotsr_ros.data.shards.pair_csv import PairRow, read_pair_csv
from egotsr_ros.data.shards.reader import ShardSet
from egotsr_ros.data.shards.records import EpisodeRecord, Skipped
from egotsr_ros.data.shards.writer import write_shards

__all__ = [
    "EpisodeRecord",
    "PairRow",
    "ShardConfig",
    "ShardSet",
    "Skipped",
    "export_json",
    "read_pair_csv",
    "write_shards",
]
