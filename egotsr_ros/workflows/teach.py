"""Recordings in, a judge out, within a time limit."""

import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from egotsr_ros.core import EgotsrError, ModelError
from egotsr_ros.core.output import require_free, staged
from egotsr_ros.data.shards import ShardConfig, write_shards
from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.data.sources.catalog import Sources
from egotsr_ros.data.sources.further import open_further
from egotsr_ros.models.card import DEFAULT_BASE, Architecture, ScoutShape
from egotsr_ros.training.syllabus import check_episodes

if TYPE_CHECKING:
    import torch

    from egotsr_ros.models.vision import Tower

__all__ = ["teach"]

log = logging.getLogger(__name__)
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
    scout: bool = True,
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
        from egotsr_ros.models.base import load_base
        from egotsr_ros.models.devices import choose_device, memory_advice
        from egotsr_ros.training.course import run_course

        loading = time.monotonic()
        model = load_base(base, choose_device(device))
        scouting = _scout_tower(model.model.device) if scout else None
        started += max(0.0, time.monotonic() - loading - LOADING_SECONDS)
        config = ShardConfig(validation=VALIDATION, test=0.0, seed=seed)
        shards = [
            write_shards(views, Path(scratch) / f"camera{index}", config)
            for index, views in enumerate([episodes, *further])
        ]
        deadline = started + 60 * minutes
        with memory_advice("choose a smaller --base, or --device cpu"):
            return run_course(shards, model, Architecture(base), folder, started, deadline, seed, scouting)


def _scout_tower(device: "torch.device") -> "Tower | None":
    from egotsr_ros.models.devices import choose_dtype
    from egotsr_ros.models.vision import scout_tower

    try:
        return scout_tower(ScoutShape(), device, choose_dtype("auto", device))
    except ModelError as error:
        log.warning("the judge will have no scout: %s", error)
        return None
