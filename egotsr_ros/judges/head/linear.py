"""A head that projects the whole picture onto a code. Stored judges have it, and `teach` makes none.

The code is the frame's share of each tenth of the task, and then the chance that it shows each task's end.
"""

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.judges.checkpoint import Arrays
from egotsr_ros.judges.head.evidence import LEVELS, Scores
from egotsr_ros.judges.patches import Seen, cells

STAGES = 11
CENTRES = np.linspace(0, 1, STAGES)
GRID = (3, 4)
SOFTNESS = 0.012


def read_linear(arrays: Arrays, tasks: int, seen: Seen) -> tuple[list[Scores], NDArray[np.float32]]:
    """Return what `Heads.read` does."""
    grid = cells(seen, GRID)
    scores = grid.reshape(len(grid), -1) @ arrays["projection"] + arrays["offset"]
    shares = scores[:, :STAGES].clip(0) ** 2
    stages, rows = shares @ CENTRES / (shares.sum(1) + 1e-6), []
    for index in range(tasks):
        marks, completions = arrays[f"scales.{index}"]
        levels = (np.interp(stages, marks, completions)[:, None] - LEVELS) / SOFTNESS
        ended = scores[:, STAGES + index].clip(1e-3, 1 - 1e-3)
        rows.append(np.column_stack([levels, np.log(ended / (1 - ended))]))
    return list(map(Scores, np.stack(rows, axis=1)[:, None].astype(np.float32))), grid
