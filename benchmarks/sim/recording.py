"""Episodes as files: a video for each, and annotations.csv and truth.csv for all."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import av
import mujoco  # type: ignore[import-untyped]
import numpy as np

from .episode import Episode
from .policy import REST_BEFORE
from .scene import INSTRUCTION, TOY_RADIUS, TOYS
from .world import World

WIDTH, HEIGHT = 320, 240


def _add_shadows(world: World, view: mujoco.MjvScene) -> None:
    """Put a dark disc under each toy: it shows the toy's height at a fraction of a real shadow's cost."""
    for toy in range(len(TOYS)):
        centre = world.position(toy)
        centre[:2] += 0.008 * world.scene.light[:2]
        centre[2] = 0.0025 + 0.0003 * toy  # just above the bin's floor, each disc at its own level
        size = np.array([TOY_RADIUS * (1.0 if TOYS[toy].shape == "sphere" else 1.3), 0.0001, 0])
        colour = np.array([0, 0, 0, 0.2], dtype=np.float32)
        disc = view.geoms[view.ngeom]
        mujoco.mjv_initGeom(disc, mujoco.mjtGeom.mjGEOM_CYLINDER, size, centre, np.eye(3).ravel(), colour)
        disc.specular = 0
        view.ngeom += 1


def photograph(world: World, renderer: mujoco.Renderer) -> np.ndarray:
    renderer.update_scene(world.data, camera="head")
    _add_shadows(world, renderer.scene)
    return renderer.render()


def _film(episode: Episode, path: Path, fps: int) -> list[tuple[str, str, int]]:
    """Write the video, and return each frame's time, completion and subtask index."""
    rows = []
    with mujoco.Renderer(episode.world.model, HEIGHT, WIDTH) as renderer, av.open(str(path), "w") as video:
        stream = video.add_stream("libx264", rate=fps, options={"crf": "18", "threads": "1"})
        stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        for time in episode.run(fps):
            picture = photograph(episode.world, renderer)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
            rows.append((f"{time:.3f}", f"{episode.truth.completion:.3f}", episode.truth.subtask_index))
        video.mux(stream.encode())
    return rows


def _subtasks(episode: Episode) -> list[tuple[str, ...]]:
    if episode.truth.placed < len(TOYS):
        return [(INSTRUCTION, "", "", "", "failure")]
    starts = [REST_BEFORE, *episode.ends[:-1]]
    return [
        (INSTRUCTION, toy.subtask, f"{start:.3f}", f"{end:.3f}", "success")
        for toy, start, end in zip(TOYS, starts, episode.ends, strict=True)
    ]


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def record(out: Path, episodes: int, seed: int, fps: int, failures: int = 0) -> None:
    annotations: list[Sequence[object]] = []
    truth: list[Sequence[object]] = []
    for index in range(episodes + failures):
        missed = None if index < episodes else index % len(TOYS)
        name, episode = f"episode_{index:03d}", Episode(seed, index, missed)
        truth += [(name, *row) for row in _film(episode, out / f"{name}.mp4", fps)]
        annotations += [(name, *row) for row in _subtasks(episode)]
    _write_csv(
        out / "annotations.csv", ("episode", "task", "subtask", "start", "end", "outcome"), annotations
    )
    _write_csv(out / "truth.csv", ("episode", "time", "completion", "subtask_index"), truth)
