"""Where an episode's frames stand among all of a LeRobot dataset's rows."""

from dataclasses import dataclass
from pathlib import Path

from egotsr_ros.data.sources.tables import read_rows


@dataclass(frozen=True)
class Rows:
    """One episode's rows, from `offset` seconds on."""

    data: Path
    episode: int
    listed_first: int
    """The `index` of its first row by the metadata, which a partial download has even without `data`."""
    length: int
    fps: float
    offset: float = 0.0

    def first(self) -> int:
        """Return the `index` of the episode's first row, which is what training looks a frame up by."""
        rows = read_rows(self.data, "index".__eq__, self.episode) if self.data.is_file() else []
        return int(min((row["index"] for row in rows if row), default=self.listed_first))
