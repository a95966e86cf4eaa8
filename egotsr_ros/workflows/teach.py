"""Recordings in, a head judge out, within a time limit."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from egotsr_ros.calibration.alarms import choose_rate
from egotsr_ros.calibration.evidence import read_takes
from egotsr_ros.calibration.incremental import Parent, results, worse
from egotsr_ros.calibration.scale import fit_scales
from egotsr_ros.calibration.stages import describe_stages, take_hints, with_stages
from egotsr_ros.calibration.summary import summary
from egotsr_ros.calibration.thresholds import calibrate
from egotsr_ros.core import EgotsrError
from egotsr_ros.core.output import require_free, require_outside, staged
from egotsr_ros.core.plural import counted
from egotsr_ros.data.shards import ShardConfig
from egotsr_ros.data.signatures import stack, stored_signature
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.catalog import Sources, list_preferring
from egotsr_ros.data.sources.extra_cameras import open_extra_cameras
from egotsr_ros.judges.card import HEAD_BASE, HEAD_REVISION, BackboneShape, Card
from egotsr_ros.judges.checkpoint import SIGNATURES, save_checkpoint
from egotsr_ros.judges.runtime import Runtime, count_threads
from egotsr_ros.reports.commands import beside
from egotsr_ros.training.archive import add_batch, copy_archive, leading_episodes, open_archive
from egotsr_ros.training.episodes import CameraEpisode, camera_name, with_extra_cameras
from egotsr_ros.training.tasks import check_episodes, check_seed, plan_tasks, share_to_keep_back

__all__ = ["teach"]

LOADING_SECONDS = 30
"""Loading the backbone counts against the limit up to this; more is a first download."""
FOLLOWED_BY = 0.93
"""The share of the time by which the heads have to be trained and tried."""
TRYING_EARLIER = 0.1


def teach(
    sources: Sources,
    out: str | Path,
    *,
    selection: Selection | None = None,
    minutes: float = 10.0,
    seed: int = 0,
    device: str = "auto",
    extra_cameras: Sequence[str] = (),
    false_alarms: float | None = None,
    from_judge: str | Path | None = None,
    subtasks: Sequence[str] = (),
) -> dict[str, Any]:
    """Write a checkpoint to `out`, and return what was done and measured.

    `false_alarms` is the share of good runs that may be alarmed. With `from_judge`, the new checkpoint also
    learns that one's episodes, and takes its cameras and its share of false alarms. `subtasks` name the
    stages that are found, if they are as many.
    """
    started, out = time.monotonic(), Path(out)
    if not 0 < minutes < math.inf:
        raise EgotsrError(f"--minutes must be a positive number, not {minutes:g}")
    check_seed(seed)
    parent = None if from_judge is None else Parent(Path(from_judge).expanduser())
    rate = choose_rate(false_alarms, parent.card if parent else None)
    require_free(out)
    if parent:
        require_outside(out, [parent.folder], "which --from leaves as it is")
    listed = list_preferring(sources, selection or Selection(), parent.card.camera if parent else "")
    given = [one.episode for one in listed]
    if parent:
        given, extra_cameras = parent.adopt(given), parent.cameras(extra_cameras)
    check_episodes(given, earlier=parent.episodes if parent else ())
    given, hints = take_hints(given, subtasks, parent.episodes if parent else ())
    cameras = [given, *open_extra_cameras(given, extra_cameras)]
    with staged(out) as folder:
        # torch takes seconds to import, so bad input is refused before it.
        from egotsr_ros.judges.devices import choose_device, memory_advice
        from egotsr_ros.judges.head.cache import CachedEngine
        from egotsr_ros.judges.head.engines import open_engine
        from egotsr_ros.judges.head.weights import fetch_weights, write_weights
        from egotsr_ros.training.head.screening import too_few
        from egotsr_ros.training.head.teach import teach_head

        loading, place, shape = time.monotonic(), choose_device(device), BackboneShape()
        weights = fetch_weights(HEAD_BASE, HEAD_REVISION, shape)
        assert weights
        arrays = write_weights(folder, weights)
        backbone = CachedEngine(open_engine(weights, shape, Runtime(str(place))))
        started += max(0.0, time.monotonic() - loading - LOADING_SECONDS)
        if parent:
            copy_archive(parent.folder, folder)
        spared = 0 if parent else share_to_keep_back(given)
        add_batch(folder, cameras, ShardConfig(validation=spared, test=0, seed=seed))
        batches = open_archive(folder)
        stored, newest = leading_episodes(batches), batches[-1][0]
        tasks, leading, left_out = plan_tasks(stored, newest.skipped)
        # An episode that is given again has a new name, and so is screened anew.
        set_aside = {one.name: why for one in leading if parent and (why := parent.set_aside.get(one.name))}
        episodes = [
            view
            for first, *extra in batches
            for view in with_extra_cameras(
                [one for one in leading if one.shards is first and one.name not in set_aside], extra
            )
        ]
        added = [one for one in stored if one.shards is newest]
        _require_some(added, left_out, parent)
        guessed = {one.name for one in given if not one.outcome_known}
        unstated = {one.name for one in added if one.record.name in guessed}
        with memory_advice("use --device cpu"), threadpool_limits(1, "blas"):
            before = parent.try_on(added, device, 60 * minutes * TRYING_EARLIER) if parent else {}
            deadline = started + 60 * minutes * FOLLOWED_BY
            taught = teach_head(backbone, tasks, episodes, seed, deadline, device=place, unstated=unstated)
            left_out |= set_aside | taught.left_out
            _require_some(added, left_out, parent)
            read = partial(read_takes, taught.examiner, threads=count_threads())
            tried = read(taught.testable, deadline)
        profiles, validation = calibrate(fit_scales(taught.profiles, tried), tried, rate)
        learnt = [one for one in taught.episodes if one.record.split == "train"]
        held = [one for one in taught.episodes if one.record.split != "train"]
        measured = summary(profiles, tried, learnt, held, left_out, validation)
        numbers = {one.episode.name: one.number for one in listed}
        numbers = {one.name: numbers[one.record.name] for one in added}
        measured["look_at"] = [one | {"number": numbers.get(one["name"])} for one in measured["look_at"]]
        untried = len(taught.testable) - len(tried)
        lacking = {
            f"look at {taught.unseen} frames": taught.unseen,
            "look for failures among the successes": taught.unscreened,
            f"take {taught.untaken} of {taught.steps + taught.untaken} steps": taught.untaken,
            f"try {counted(untried, 'episode')}": untried,
        }
        measured["warnings"] += [
            f"there was no time to {work}: give more --minutes" for work, left in lacking.items() if left
        ]
        if few := unstated & too_few(leading):
            measured["warnings"].append(
                f"so few episodes cannot be searched for failures, so {', '.join(sorted(few))} count as "
                "successes: if one failed, mark it in annotations.csv"
            )
        after = results(tried, [profile.config for profile in profiles])
        if parent:
            measured["comparison"] = parent.compare(before, after, added)
            profiles = list(map(parent.hand_down, profiles))
        profiles = with_stages(profiles, tried, taught.episodes, read, hints)
        measured["subtasks"] = describe_stages(profiles)
        spent = round((time.monotonic() - started) / 60, 2)
        training = {"minutes": spent, "seed": seed, "frames": taught.frames, "steps": taught.steps}
        # `calibrate` replaces a card's calibration, so what --from needs is kept with the training.
        for_later = {"validation": validation, "results": after, "set_aside": set_aside | taught.set_aside}
        camera, *extra = map(camera_name, batches[0])
        card = Card("head", HEAD_BASE, shape, HEAD_REVISION, (), camera, tuple(extra))
        card = replace(card, training=training | for_later, calibration=measured)
        signatures = stack(stored_signature(one.shards, one.record) for one in learnt)
        arrays |= {f"head.{name}": value for name, value in taught.heads.arrays().items()}
        save_checkpoint(folder, card, arrays | {SIGNATURES: signatures}, taught.judge, profiles)
        if parent and (loss := worse(measured["comparison"])):
            kept = folder.rename(beside(out, "worse"))
            raise EgotsrError(
                f"the new judge is worse than {parent.folder}: {loss}. Keep using that one, and check the "
                f"added episodes' outcomes. To compare them yourself, the new one is in {kept}"
            )
    return training | measured


def _require_some(added: Sequence[CameraEpisode], left_out: Mapping[str, str], parent: Parent | None) -> None:
    if parent and all(one.name in left_out for one in added):
        why = "; ".join(f"{one.record.name}: {left_out[one.name]}" for one in added)
        raise EgotsrError(
            f"nothing can be added to {parent.folder} ({why}). Keep using it, or give other episodes"
        )
