"""Recordings in, a head judge out, within a time limit."""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from egotsr_ros.core import EgotsrError
from egotsr_ros.core.output import require_free, staged
from egotsr_ros.data.shards import ShardConfig
from egotsr_ros.data.signatures import stack, stored_signature
from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.data.sources.catalog import Sources
from egotsr_ros.data.sources.extra_cameras import open_extra_cameras
from egotsr_ros.models.card import HEAD_BASE, VLM_BASE, BackboneShape, Card
from egotsr_ros.models.checkpoint import SIGNATURES, save_checkpoint
from egotsr_ros.models.runtime import warn_unused
from egotsr_ros.training import advice
from egotsr_ros.training.calibrate import calibrate
from egotsr_ros.training.takes import camera_name, sharded, with_extra_cameras
from egotsr_ros.training.tasks import check_episodes, plan_tasks

__all__ = ["teach"]

VALIDATION = 0.15
LOADING_SECONDS = 30
"""Loading the backbone counts against the limit up to this; more is a first download."""
TRAINING, CALIBRATING = 0.85, 0.95
"""The share of the time by which each has to be over."""
ENOUGH_STEPS = 500


def teach(
    sources: Sources,
    out: str | Path,
    *,
    selection: Selection | None = None,
    minutes: float = 10.0,
    base: str = VLM_BASE,
    seed: int = 0,
    device: str = "auto",
    extra_cameras: Sequence[str] = (),
    scout: bool = True,
) -> dict[str, Any]:
    """Write a checkpoint to `out`, and return what was done and measured. `base` and `scout` are ignored."""
    started, out = time.monotonic(), Path(out)
    if not 0 < minutes < math.inf:
        raise EgotsrError(f"--minutes must be a positive number, not {minutes:g}")
    if not 0 <= seed < 2**32:
        raise EgotsrError(f"--seed must be from 0 to {2**32 - 1}, not {seed}")
    for option, given in {"--base": base != VLM_BASE, "--no-scout": not scout}.items():
        if given:
            warn_unused(option)
    require_free(out)
    episodes = open_episodes(sources, selection or Selection())
    check_episodes(episodes)
    cameras = [episodes, *open_extra_cameras(episodes, extra_cameras)]
    with staged(out) as folder:
        # torch takes seconds to import, so bad input is refused before it.
        from egotsr_ros.models.backbone import load_backbone
        from egotsr_ros.models.devices import choose_device, choose_dtype, memory_advice, to_arrays
        from egotsr_ros.models.hub import cached_revision
        from egotsr_ros.training.head.teach import teach_head

        loading, place, shape = time.monotonic(), choose_device(device), BackboneShape()
        backbone = load_backbone(HEAD_BASE, "", shape, place, choose_dtype("auto", place))
        started += max(0.0, time.monotonic() - loading - LOADING_SECONDS)
        config = ShardConfig(validation=VALIDATION, test=0.0, seed=seed)
        with sharded(cameras, config, folder) as shards, memory_advice("use --device cpu"):
            tasks, leading, left_out = plan_tasks(shards[0])
            takes = with_extra_cameras(leading, shards[1:])
            taught = teach_head(backbone, tasks, takes, seed, started + 60 * minutes * TRAINING)
            learnt = [take for take in taught.takes if take.record.split == "train"]
            held = [take for take in taught.takes if take.record.split != "train"]
            deadline = started + 60 * minutes * CALIBRATING
            profiles, validation = calibrate(taught.judge, taught.profiles, held, deadline)
            signatures = stack(stored_signature(take.shards, take.record) for take in learnt)
            camera, *extra = map(camera_name, shards)
        measured = advice.summary(profiles, learnt, held, left_out | taught.left_out, validation)
        if taught.steps < ENOUGH_STEPS:
            measured["warnings"].append(f"there was time for only {taught.steps} steps: give more --minutes")
        spent = round((time.monotonic() - started) / 60, 2)
        training = {"minutes": spent, "seed": seed, "frames": taught.frames, "steps": taught.steps}
        card = Card(
            "head", HEAD_BASE, shape, cached_revision(HEAD_BASE), (), camera, tuple(extra), training, measured
        )
        arrays = to_arrays(taught.head.state_dict(prefix="head.")) | {SIGNATURES: signatures}
        save_checkpoint(folder, card, arrays, taught.judge, profiles)
    return training | measured
