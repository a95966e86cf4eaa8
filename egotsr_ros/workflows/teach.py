"""Recordings in, a judge out, within a time limit."""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from egotsr_ros.core import EgotsrError
from egotsr_ros.core.output import require_free, staged
from egotsr_ros.data.shards import ShardConfig, write_shards
from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.data.sources.catalog import Sources
from egotsr_ros.data.sources.further import open_further
from egotsr_ros.models.card import DEFAULT_BASE, Architecture
from egotsr_ros.training.syllabus import check_episodes

__all__ = ["teach"]

VALIDATION = 0.15
LOADING_SECONDS = 30
"""Loading the base model counts against the limit up to this; more is a first download."""


def teach(
    sources: Sources,
    out: str | Path,
    *,
    selection: Selection | None = None,
    minutes: float = 10.0,
    base: str = DEFAULT_BASE,
    seed: int = 0,
    device: str = "auto",
    extra_cameras: Sequence[str] = (),
) -> dict[str, Any]:
    """Write a checkpoint to `out`, and return the `training` entry of its card."""
    started, out = time.monotonic(), Path(out)
    if not 0 < minutes < math.inf:
        raise EgotsrError(f"--minutes must be a positive number, not {minutes:g}")
    if not 0 <= seed < 2**32:
        raise EgotsrError(f"--seed must be from 0 to {2**32 - 1}, not {seed}")
    require_free(out)
    episodes = open_episodes(sources, selection or Selection())
    check_episodes(episodes)
    further = open_further(episodes, extra_cameras)
    if Path(base).expanduser().is_dir():
        base = str(Path(base).expanduser().resolve())
    with staged(out) as folder, TemporaryDirectory(dir=folder) as scratch:
        # torch takes seconds to import, so bad input is refused before it.
        from egotsr_ros.models.base import choose_device, load_base
        from egotsr_ros.training.course import run_course

        loading = time.monotonic()
        model = load_base(base, choose_device(device))
        started += max(0.0, time.monotonic() - loading - LOADING_SECONDS)
        config = ShardConfig(validation=VALIDATION, test=0.0, seed=seed)
        shards = [
            write_shards(views, Path(scratch) / f"camera{index}", config)
            for index, views in enumerate([episodes, *further])
        ]
        return run_course(shards, model, Architecture(base), folder, started, started + 60 * minutes, seed)
