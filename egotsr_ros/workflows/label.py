"""A recording in; progress, reward, subtask and success for each of its frames out."""

import math
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from egotsr_ros.core import SourceError
from egotsr_ros.core.output import require_free, require_outside, staged, write_csv, write_json
from egotsr_ros.data.sources.discovery import root_of
from egotsr_ros.data.sources.sampling import TOLERANCE
from egotsr_ros.reports.cut_rows import start_of
from egotsr_ros.reports.labels import RABC_FILE, Label, ending_at, write_rabc
from egotsr_ros.workflows.following import Following, Options

__all__ = ["label"]

FORMAT_VERSION = 1


def label(source: str | Path, judge: str | Path, out: str | Path, **options: Any) -> dict[str, Any]:
    """Write the labels to `out`, and return its metrics. The `options` are those of `replay`."""
    if not isinstance(source, str | Path):
        raise SourceError("label takes one source: label each by itself")
    root, out = root_of(source), Path(out)
    require_outside(out, [root], "which label leaves as it is")
    require_free(out)
    following = Following(root, judge, Options(**options))
    datasets = {one.path for one in following.listed if one.rows}
    if len(datasets) > 1:
        raise SourceError(f"{source} holds {len(datasets)} LeRobot datasets: label each by itself")
    if datasets:
        import_module("pyarrow")  # A head-only install is refused before the work.
    episodes: list[dict[str, Any]] = []
    curves = []

    def rows() -> Iterator[tuple[object, ...]]:
        for followed in following.start(holding=True):
            one = followed.listed
            times = one.times()
            curve = ending_at(float(times[-1]), followed.revised, list(map(bool, followed.views)))
            outcome = one.episode.outcome if one.episode.outcome_known else None
            first = math.ceil((one.rows.offset - TOLERANCE) * one.rows.fps) if one.rows else 0
            labels = list(curve.labels(times, first, outcome))
            episodes.append(
                _summary(one.episode.name, followed.run.task.instruction, labels) | {"start": start_of(one)}
            )
            if one.rows:
                curves.append((one.rows, one.episode.seconds, curve))
            yield from ((one.episode.name, *row) for row in labels)

    with staged(out) as folder:
        write_csv(folder / "labels.csv", ("episode", *Label._fields), rows())
        if all(one["unread"] == one["frames"] for one in episodes):
            raise SourceError(
                "the judge could read no frame: give the --task and --camera that it was taught, "
                "or teach one on these recordings"
            )
        if curves:
            write_rabc(folder / RABC_FILE, curves)
        metrics = {
            "version": FORMAT_VERSION,
            "judge": str(judge),
            "episodes": episodes,
            "skipped": [{"name": name, "reason": reason} for name, reason in following.skipped.items()],
        }
        write_json(folder / "metrics.json", metrics)
    return metrics


def _summary(name: str, task: str, labels: list[Label]) -> dict[str, Any]:
    return {
        "name": name,
        "task": task,
        "frames": len(labels),
        "unread": sum(one.progress is None for one in labels),
        "return": round(sum(one.reward for one in labels), 4),
        "success": bool(labels[-1].success),
        "unsure": not labels[-1].success and labels[-1].state == "UNSURE",
    }
