"""Reads the gripper and joint positions that LeRobot and AgiBot datasets hold beside their videos."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import SourceError
from egotsr_ros.data.descriptions import GRIPPER
from egotsr_ros.data.sources.files import metadata
from egotsr_ros.data.sources.tables import read_rows

STATE_COLUMN, ACTION_COLUMN = "observation.state", "action"
AGIBOT_GROUPS = {"gripper": "state/effector/position", "joint": "state/joint/position"}


@dataclass(frozen=True)
class Joints:
    """A `JointReader`. Its file has a row for each frame of the whole recording."""

    path: Path
    fps: float
    episode: int | None = None
    """Its number in a LeRobot table; None in AgiBot's HDF5 file."""
    names: tuple[str, ...] = ()
    offset: float = 0.0
    commands: tuple[str, ...] = ()
    """The names in a LeRobot table's actions. Some robots record their gripper only there."""

    def __call__(self, times: Sequence[float]) -> dict[str, NDArray[np.float64]]:
        """Return each named position at these times of the episode; none if the file is absent."""
        if not self.path.is_file():
            return {}
        with metadata(self.path):
            columns = self._hdf5() if self.episode is None else self._table()
        rows = np.rint((np.asarray(times) + self.offset) * self.fps).astype(int)
        return {name: values.take(rows, mode="clip") for name, values in columns.items() if len(values)}

    def _table(self) -> dict[str, NDArray[np.float64]]:
        rows = read_rows(self.path, lambda name: name in (STATE_COLUMN, ACTION_COLUMN), self.episode)
        columns = np.array([row[STATE_COLUMN] for row in rows], dtype=float).reshape(len(rows), -1).T
        names = self.names if len(self.names) == len(columns) else [f"joint {n}" for n in range(len(columns))]
        found = dict(zip(names, columns, strict=True))
        if (
            not any(map(GRIPPER.search, names))
            and rows
            and np.size(rows[0].get(ACTION_COLUMN, ())) == len(self.commands)
        ):
            commands = np.array([row[ACTION_COLUMN] for row in rows], dtype=float).reshape(len(rows), -1).T
            found |= {
                name: one for name, one in zip(self.commands, commands, strict=True) if GRIPPER.search(name)
            }
        return found

    def _hdf5(self) -> dict[str, NDArray[np.float64]]:
        if not find_spec("h5py"):
            raise SourceError("AgiBot's joint states need h5py: pip install h5py")
        import h5py

        with h5py.File(self.path) as file:
            groups = {
                name: np.asarray(file[key], dtype=float) for name, key in AGIBOT_GROUPS.items() if key in file
            }
        return {f"{name} {n}": column for name, rows in groups.items() for n, column in enumerate(rows.T)}


def joint_names(names: Any) -> tuple[str, ...]:
    """Flatten a LeRobot feature's names, which datasets nest in a list or under a key."""
    if isinstance(names, dict | list):
        return tuple(
            one
            for item in (names.values() if isinstance(names, dict) else names)
            for one in joint_names(item)
        )
    return (names,) if isinstance(names, str) else ()
