"""A recording in; progress, reward, subtask and success for each of its frames out."""

import math
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from egotsr_ros.core import SourceError, Task
from egotsr_ros.core.output import require_free, require_outside, write_csv, write_json
from egotsr_ros.core.spool import spool
from egotsr_ros.data.jobs.workspace import workspace
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.discovery import root_of
from egotsr_ros.data.sources.sampling import TOLERANCE
from egotsr_ros.reports import lerobot
from egotsr_ros.reports.cut_rows import start_of
from egotsr_ros.reports.labels import Label, ending_at
from egotsr_ros.workflows.following import Following, Options

__all__ = ["label"]

FORMAT_VERSION = 1


def label(
    source: str | Path,
    judge: str | Path,
    out: str | Path,
    *,
    repo_id: str = "",
    write_scores: bool = False,
    write_subtasks: bool = False,
    ray: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Write the labels to `out`, and return its metrics. `ray` and the `options` are those of `score`.

    A LeRobot dataset gets a score under `repo_id`, which defaults to the last two parts of its path. The
    dataset itself is changed only by `write_scores` and `write_subtasks`.
    """
    if not isinstance(source, str | Path):
        raise SourceError("label takes one source: label each by itself")
    root, out = root_of(source), Path(out)
    require_outside(out, [root], "where it would become part of the recordings")
    require_free(out)
    following = Following(root, judge, Options(**options))
    datasets = {one.path for one in following.listed if one.rows}
    if len(datasets) > 1:
        raise SourceError(f"{source} holds {len(datasets)} LeRobot datasets: label each by itself")
    if dataset := next(iter(datasets), None):
        import_module("pyarrow")  # A head-only install is refused before the work.
        repo_id = repo_id or "/".join(dataset.absolute().parts[1:][-2:])
        if write_scores:
            lerobot.require_writable(dataset)
        if write_subtasks:
            lerobot.require_room_for_subtasks(dataset)
        if (options.get("selection") or Selection()).episodes:
            chosen = {one.rows.episode for one in following.listed if one.rows}
            lerobot.require_all_again(dataset, chosen, write_scores, write_subtasks)
    elif repo_id or write_scores or write_subtasks:
        raise SourceError(f"--repo-id and the --write options need a LeRobot dataset, and {source} is none")
    names = _subtasks(following.tasks) if write_subtasks else ()
    episodes: list[dict[str, Any]] = []
    edges: dict[int, Any] = {}
    fps = next((one.rows.fps for one in following.listed if one.rows), 0.0)

    def rows() -> Iterator[tuple[object, ...]]:
        for one, task, attempt in attempts:
            times = one.times()
            curve = ending_at(float(times[-1]), attempt.estimates, attempt.read)
            outcome = one.episode.outcome if one.episode.outcome_known else None
            first = math.ceil((one.rows.offset - TOLERANCE) * one.rows.fps) if one.rows else 0
            labels = list(curve.labels(times, first, outcome))
            episodes.append(_summary(one.episode.name, task.instruction, labels) | {"start": start_of(one)})
            if one.rows:
                progress.add(one.rows, one.episode.seconds, curve)
                if names:  # SARM takes an episode for one attempt.
                    again = one.rows.episode in edges
                    edges[one.rows.episode] = (
                        None if again else lerobot.subtask_edges(labels, len(names), one.rows)
                    )
            yield from ((one.episode.name, *row) for row in labels)

    with workspace(out) as work, spool(work.scratch) as keep:
        folder, attempts, progress = work.folder, following.judge_all(work, ray), lerobot.Score(keep)
        write_csv(folder / "labels.csv", ("episode", *Label._fields), rows())
        if all(one["unread"] == one["frames"] for one in episodes):
            work.discard_results()
            raise SourceError(
                "the judge could read no frame: give the --task and --camera that it was taught, "
                "or teach one on these recordings"
            )
        metrics: dict[str, Any] = {
            "version": FORMAT_VERSION,
            "judge": str(judge),
            "episodes": episodes,
            "skipped": [{"name": name, "reason": reason} for name, reason in following.skipped.items()],
        }
        whole = {episode: at for episode, at in edges.items() if at is not None}
        if dataset:
            progress.write(folder / lerobot.SCORE_FILE, repo_id, str(judge))
            metrics["lerobot"] = {"repo_id": repo_id, "root": str(dataset), "with_subtasks": sorted(whole)}
        write_json(folder / "metrics.json", metrics)
    if dataset and write_scores:
        lerobot.install_score(out / lerobot.SCORE_FILE, dataset)
    if dataset and write_subtasks:
        if not whole:
            raise SourceError(f"no success shows every subtask, so none were written: see {out}/labels.csv")
        lerobot.write_subtasks(dataset, names, whole, fps)
    return metrics


def _subtasks(tasks: Sequence[Task]) -> tuple[str, ...]:
    """Return the one list that SARM can learn."""
    names, *others = {task.subtasks for task in tasks}
    if others:
        raise SourceError("SARM learns one list of subtasks: choose one task's episodes with --episodes")
    if not len(set(names)) == len(names) > 1:
        raise SourceError(
            "--write-subtasks needs two or more subtasks with different names: give --subtasks, or annotate "
            "one episode and teach again"
        )
    return names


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
