"""Reads a dataset's Parquet tables, and only the columns that are asked for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from egotsr_ros.data.sources.files import metadata

Row = dict[str, Any]


def read_rows(path: Path, wanted: Callable[[str], bool], episode: int | None = None) -> list[Row]:
    """Return a file's rows, or one episode's."""
    import pyarrow.parquet as pq

    with metadata(path):
        names = pq.read_schema(path).names
        only = [("episode_index", "=", episode)] if episode is not None and "episode_index" in names else None
        table = pq.read_table(path, columns=list(filter(wanted, names)), filters=only, partitioning=None)
        return list(table.to_pylist())


def read_texts(path: Path, kind: str) -> dict[int, str]:
    """Read `tasks.parquet` or `subtasks.parquet`, whose text is a pandas index, named or not."""
    rows = read_rows(path, lambda _: True)
    with metadata(path):
        return {
            int(row[f"{kind}_index"]): str(row[kind] if kind in row else row["__index_level_0__"])
            for row in rows
        }
