"""Episodes as files: a video for each, and four tables for all."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import av
import mujoco  # type: ignore[import-untyped]

from .camera import HEIGHT, WIDTH, covered, photograph
from .episode import Episode
from .policy import REST_BEFORE


def _film(episode: Episode, path: Path, fps: int) -> list[tuple[str, str, int, str]]:
    """Write the video, and return each frame's time, completion, subtask index and description."""
    rows = []
    cover = episode.rng.uniform(0, 220) * episode.rng.uniform(0.6, 1, 3)
    with mujoco.Renderer(episode.world.model, HEIGHT, WIDTH) as renderer, av.open(str(path), "w") as video:
        stream = video.add_stream("libx264", rate=fps, options={"crf": "18", "threads": "1"})
        stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        for time in episode.run(fps):
            picture = photograph(episode.world, renderer)
            if episode.mishap == "covered" and time >= episode.plan.onset:
                picture = covered(picture, cover, episode.rng)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
            truth = episode.truth
            rows.append((f"{time:.3f}", f"{truth.completion:.3f}", truth.subtask_index, truth.describe()))
        video.mux(stream.encode())
    return rows


def _annotations(episode: Episode) -> list[tuple[str, ...]]:
    """What a user would write: a success's subtasks, and of a failure only that it failed."""
    layout = episode.world.scene.layout
    if not episode.succeeded:
        return [(layout.instruction, "", "", "", "failure")]
    starts = [REST_BEFORE, *episode.ends[:-1]]
    return [
        (layout.instruction, goal.text, f"{start:.3f}", f"{end:.3f}", "success")
        for goal, start, end in zip(layout.goals, starts, episode.ends, strict=True)
    ]


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def record(out: Path, episodes: Iterable[Episode], fps: int) -> None:
    annotations: list[Sequence[object]] = []
    truth: list[Sequence[object]] = []
    summary: list[Sequence[object]] = []
    for index, episode in enumerate(episodes):
        name, onset = f"episode_{index:03d}", episode.plan.onset
        truth += [(name, *row) for row in _film(episode, out / f"{name}.mp4", fps)]
        annotations += [(name, *row) for row in _annotations(episode)]
        end = f"{episode.ends[-1]:.3f}" if episode.succeeded else ""
        summary.append((name, episode.mishap, "" if onset is None else f"{onset:.3f}", end))
    _write_csv(
        out / "annotations.csv", ("episode", "task", "subtask", "start", "end", "outcome"), annotations
    )
    _write_csv(out / "truth.csv", ("episode", "time", "completion", "subtask_index"), (r[:4] for r in truth))
    _write_csv(out / "simulator-state.csv", ("episode", "time", "text"), ((*r[:2], r[4]) for r in truth))
    _write_csv(out / "episodes.csv", ("episode", "mishap", "onset", "end"), summary)
