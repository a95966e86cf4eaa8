"""Labels in LeRobot's own forms: a score for RA-BC, and the subtasks that SARM trains on."""

import json
import os
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from operator import itemgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from egotsr_ros import __version__
from egotsr_ros.core import OutputError, SourceError
from egotsr_ros.core.output import scratch, write_json
from egotsr_ros.core.plural import counted
from egotsr_ros.core.spool import Spooled
from egotsr_ros.data.sources.files import metadata
from egotsr_ros.data.sources.lerobot.judged import PROGRESS
from egotsr_ros.data.sources.rows import Rows
from egotsr_ros.data.sources.sampling import TOLERANCE
from egotsr_ros.reports.labels import Curve, Label

SCORE = "egotsr"
SCORE_FILE = Path("scores", f"{SCORE}.parquet")
SIGNAL = {
    "description": "How far the task has come, with hindsight. NaN where the picture could not be judged.",
    "greater_is_better": True,
    "bounds": [0.0, 1.0],
    "allow_nan": True,
}
ROW = [("index", np.int64), ("episode_index", np.int64), ("frame_index", np.int64), (PROGRESS, np.float32)]
GROUP = 256
"""How many episodes' rows are written at once."""
HEADS = ("sparse", "dense")
"""SARM's two heads get the same subtasks, so that both of its modes with subtasks can train."""
OURS = b"egotsr.subtasks"
"""Marks a table of episodes whose subtasks are a judge's, and may be replaced."""


class Score:
    """Collects the progress of a dataset's rows. They wait in a spool, so that memory stays flat."""

    def __init__(self, keep: Callable[[bytes], Spooled]) -> None:
        self._keep = keep
        self._parts: list[tuple[int, Spooled]] = []
        self._episodes = self._frames = 0

    def add(self, rows: Rows, seconds: float, curve: Curve) -> None:
        """Take an episode, or a stretch of one."""
        frames = np.arange(rows.length)
        times = frames / rows.fps - rows.offset
        inside = (times > -TOLERANCE) & (times < seconds - TOLERANCE)
        part = np.empty(inside.sum(), ROW)
        part["index"], part["frame_index"] = rows.first() + frames[inside], frames[inside]
        part["episode_index"], part[PROGRESS] = rows.episode, curve.progress(times[inside])
        self._episodes = max(self._episodes, rows.episode + 1)
        if len(part):
            self._frames = max(self._frames, int(part["index"][-1]) + 1)
            self._parts.append((int(part["index"][0]), self._keep(part.tobytes())))

    def write(self, path: Path, repo_id: str, judge: str) -> None:
        """Write a file that LeRobot reads as a score of the dataset that it knows as `repo_id`."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        # LeRobot refuses the score for a dataset that is smaller than this.
        dataset = {"repo_id": repo_id, "total_episodes": self._episodes, "total_frames": self._frames}
        provenance = {"model": {"type": SCORE, "id": judge}, "scorer": {"version": __version__}}
        facts = {
            "format": "lerobot.scores",
            "schema_version": "1",
            "dataset": json.dumps(dataset),
            "info": json.dumps({"provenance": provenance, "signals": {PROGRESS: SIGNAL}}),
        }
        named = {f"lerobot.scores.{name}": value for name, value in facts.items()}
        schema = pa.schema([(name, pa.from_numpy_dtype(kind)) for name, kind in ROW], named)
        parts = sorted(self._parts, key=itemgetter(0))
        path.parent.mkdir()
        with pq.ParquetWriter(path, schema) as writer:
            for start in range(0, len(parts), GROUP):
                rows = np.frombuffer(b"".join(read() for _, read in parts[start : start + GROUP]), ROW)
                writer.write_table(pa.table({name: rows[name] for name in schema.names}, schema))


def install_score(written: Path, root: Path) -> None:
    """Copy a score into a dataset, where it replaces an earlier one all at once."""
    path = root / SCORE_FILE
    path.parent.mkdir(exist_ok=True)
    with scratch(path.parent) as folder:
        shutil.copyfile(written, folder / path.name).replace(path)


def require_writable(folder: Path) -> None:
    """Refuse, before any work, a dataset's folder that cannot be changed."""
    if not os.access(folder, os.W_OK):
        raise OutputError(f"cannot write in {folder}: label a copy of the dataset")


def require_all_again(root: Path, chosen: Collection[int], scores: bool, subtasks: bool) -> None:
    """Refuse to replace a dataset's `scores` or `subtasks` with those of only some of their episodes."""
    import pyarrow.parquet as pq

    tables = dict.fromkeys(_episode_tables(root) if subtasks else (), f"{HEADS[0]}_subtask_names")
    tables |= {root / SCORE_FILE: "index"} if scores and (root / SCORE_FILE).exists() else {}
    for path, column in tables.items():
        with metadata(path):
            table = pq.read_table(path, partitioning=None)
        labelled = table.filter(table[column].is_valid()) if column in table.column_names else table[:0]
        if lost := set(labelled["episode_index"].unique().to_pylist()) - set(chosen):
            raise OutputError(
                f"{path} holds labels of {counted(len(lost), 'episode')} that --episodes leaves out, such as "
                f"{min(lost)}, and they would be lost: label those too"
            )


def require_room_for_subtasks(root: Path) -> None:
    """Refuse a dataset that SARM cannot read, or whose own subtasks would be lost."""
    import pyarrow.parquet as pq

    if not (tables := _episode_tables(root)):
        raise SourceError(f"SARM trains on LeRobot v3.0, and {root} is older: convert it with LeRobot")
    for path in tables:
        require_writable(path.parent)
        with metadata(path):
            schema = pq.read_schema(path)
        if OURS not in (schema.metadata or {}) and any(
            name.endswith("subtask_names") for name in schema.names
        ):
            raise OutputError(f"{path} has subtasks of its own, which --write-subtasks will not replace")


def subtask_edges(labels: Sequence[Label], count: int, rows: Rows) -> NDArray[np.int64] | None:
    """Return the row at which each subtask starts and the last has ended, for a success that shows them all.

    A subtask that is undone and done again lasts as long as all of its frames together.
    """
    end = max((index for index, one in enumerate(labels) if not one.success), default=-1) + 1
    if end == len(labels):
        return None
    steps = np.sort([one.subtask_index for one in labels[:end]])
    times = [labels[at].time for at in np.searchsorted(steps, range(count + 1))]
    edges = np.round((np.array(times) + rows.offset) * rows.fps).astype(np.int64)
    return edges if (np.diff(edges) > 0).all() else None


def write_subtasks(
    root: Path, names: Sequence[str], edges: Mapping[int, NDArray[np.int64]], fps: float
) -> None:
    """Give these episodes subtasks, and the others none. Every file is finished before any is replaced."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns: dict[str, tuple[object, Callable[[NDArray[np.int64]], object]]] = {
        "names": (pa.string(), lambda at: list(names)),
        "start_frames": (pa.int64(), lambda at: at[:-1]),
        "end_frames": (pa.int64(), lambda at: at[1:] - 1),
        "start_times": (pa.float64(), lambda at: at[:-1] / fps),
        "end_times": (pa.float64(), lambda at: at[1:] / fps),
    }
    shares = np.mean([np.diff(at) / (at[-1] - at[0]) for at in edges.values()], axis=0).tolist()
    with scratch(root / "meta") as folder:
        moves: dict[Path, Path] = {}
        for path in _episode_tables(root):
            table = pq.read_table(path, partitioning=None)
            own = [edges.get(episode) for episode in table["episode_index"].to_pylist()]
            added = {
                f"{head}_subtask_{part}": pa.array(
                    [at if at is None else cell(at) for at in own], pa.list_(kind)
                )
                for head in HEADS
                for part, (kind, cell) in columns.items()
            }
            kept = dict(zip(table.column_names, table.columns, strict=True))
            moves[path] = folder / f"{len(moves)}.parquet"
            pq.write_table(pa.table(kept | added, metadata={OURS: b"1"}), moves[path])
        for head in HEADS:
            name = f"temporal_proportions_{head}.json"
            moves[root / "meta" / name] = folder / name
            write_json(folder / name, dict(zip(names, shares, strict=True)))
        for path, new in moves.items():
            new.replace(path)


def _episode_tables(root: Path) -> list[Path]:
    return sorted(root.glob("meta/episodes/*/[!.]*.parquet"))
