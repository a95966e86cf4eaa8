"""Cameras of dtype `image`, whose pictures lie inside the data files."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import Camera, Frame, SourceError
from egotsr_ros.data.images import decode_image
from egotsr_ros.data.sources.files import inside, metadata
from egotsr_ros.data.sources.sampling import TOLERANCE, sample
from egotsr_ros.data.sources.tables import read_rows


@dataclass(frozen=True)
class PictureTrack:
    """`camera.frames` rows of one column, from the row `first`."""

    root: Path
    path: Path
    column: str
    first: int
    fps: float
    camera: Camera
    start: float = 0.0

    @property
    def end(self) -> float:
        return self.start + self.camera.frames / self.fps

    @property
    def times(self) -> NDArray[np.float64]:
        return np.asarray(self.start + np.arange(self.camera.frames) / self.fps)

    def cut(self, start: float, end: float) -> "PictureTrack":
        low, high = map(int, np.searchsorted(self.times + TOLERANCE, [start, end]))
        camera = replace(self.camera, frames=high - low)
        late = max(self.start + low / self.fps - start, 0.0)
        return replace(self, first=self.first + low, camera=camera, start=late)

    def frames(self, rate: float | None) -> Iterator[Frame]:
        import pyarrow.parquet as pq

        times = self.times
        wanted = {self.first + int(index): float(times[index]) for index in sample(times, rate)}
        with metadata(self.path), pq.ParquetFile(self.path) as file:
            edges = np.cumsum([0, *(file.metadata.row_group(n).num_rows for n in range(file.num_row_groups))])
            group = int(np.searchsorted(edges, self.first, "right")) - 1
            batches = file.iter_batches(32, range(group, file.num_row_groups), [self.column])
            cells = (cell for batch in batches for cell in batch.column(0))
            for row, cell in zip(range(edges[group], self.first + len(times)), cells, strict=False):
                if row in wanted:
                    picture = cell.as_py()
                    try:
                        image = decode_image(
                            picture["bytes"] or inside(self.root, picture["path"]).read_bytes()
                        )
                    except SourceError as error:
                        raise SourceError(f"{self.path}, row {row}: {error}") from error
                    yield Frame(wanted[row], image)


def open_pictures(root: Path, path: Path, column: str, episode: int, fps: float) -> PictureTrack:
    """Find an episode's rows, and its pictures' size from the first."""
    owners = [row["episode_index"] for row in read_rows(path, "episode_index".__eq__)]
    if episode not in owners:
        raise SourceError(f"{path} holds no frame of episode {episode}")
    track = PictureTrack(root, path, column, owners.index(episode), fps, Camera(owners.count(episode), 0, 0))
    height, width, _ = next(track.frames(None)).image.shape
    return replace(track, camera=Camera(track.camera.frames, width, height))
