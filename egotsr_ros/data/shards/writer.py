"""Turns episodes into a shard folder: parallel, resumable and atomic."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from egotsr_ros.core import Episode, SourceError
from egotsr_ros.data.jobs.cluster import run_on_ray
from egotsr_ros.data.jobs.files import whole
from egotsr_ros.data.jobs.fingerprint import Fingerprinter
from egotsr_ros.data.jobs.workspace import Workspace, workspace
from egotsr_ros.data.shards.card import data_card
from egotsr_ros.data.shards.config import ShardConfig
from egotsr_ros.data.shards.jobs import Job, StagedEpisode
from egotsr_ros.data.shards.packing import pack, plan
from egotsr_ros.data.shards.pool import run_locally
from egotsr_ros.data.shards.reader import ShardSet
from egotsr_ros.data.shards.records import MANIFEST, Skipped

_log = logging.getLogger(__name__)


def write_shards(
    episodes: Sequence[Episode],
    out: Path,
    config: ShardConfig | None = None,
    *,
    ray: str | None = None,
    finish: Callable[[ShardSet], None] | None = None,
    labels: Mapping[str, Any] | None = None,
) -> ShardSet:
    """Write the episodes' frames and pairs to the new folder `out`, and open it.

    An episode that cannot be used is logged and listed in `skipped`. After an interruption the same call
    resumes. `ray` is the address of a cluster to decode on. `finish` may add files to the folder before it
    appears at `out`. `labels` tells the manifest and the data card where added labels came from.
    """
    config = config or ShardConfig()
    if not episodes:
        raise SourceError("there are no episodes to shard: give a source that `egotsr inspect` lists some in")
    name, count = Counter(episode.name for episode in episodes).most_common(1)[0]
    if count > 1:
        raise SourceError(f"{count} episodes are named {name!r}: each needs a name of its own")
    out = Path(out).absolute()
    with workspace(out) as work:
        fingerprint = Fingerprinter(float(config.rate), config.max_side, config.seed)
        staged = {
            one.name: StagedEpisode(work.scratch / fingerprint(replace(one, joints=None))) for one in episodes
        }
        # Packing deletes what was staged, so it follows a saved plan that is named after this very run.
        run = ascii((replace(config, workers=None), [one.stem.name for one in staged.values()]))
        saved = work.scratch / f"{hashlib.sha256(run.encode()).hexdigest()}.plan"
        reusable = {path.name for one in staged.values() for path in (one.frames, one.labels)}
        if not saved.exists():
            work.keep_only(reusable)
            skipped = _stage(episodes, staged, config, ray)
            names = {skip.name for skip in skipped}
            usable = [episode for episode in episodes if episode.name not in names]
            with whole(saved, work.scratch) as file:
                file.write(json.dumps(plan(usable, staged, skipped, config), indent=1).encode())
        manifest = json.loads(saved.read_bytes())
        work.keep_only(reusable | {saved.name} | {shard["file"] for shard in manifest["shards"]})
        _publish(manifest | ({"labels": labels} if labels else {}), staged, work)
        if finish:
            finish(ShardSet.open(work.folder))
    return ShardSet.open(out)


def _stage(
    episodes: Sequence[Episode], staged: Mapping[str, StagedEpisode], config: ShardConfig, ray: str | None
) -> list[Skipped]:
    jobs = [Job(episode, config, staged[episode.name]) for episode in episodes]
    jobs = [job for job in jobs if not job.staged.exists()]
    done = len(episodes) - len(jobs)
    if done:
        _log.info("resuming: %d of %d episodes are already done", done, len(episodes))
    reasons = {}
    with (
        closing(run_locally(jobs, config.workers) if ray is None else run_on_ray(jobs, ray)) as results,
        tqdm(desc="sharding", unit="episode", total=len(episodes), initial=done, disable=None) as bar,
    ):
        for job, reason in results:
            if reason is not None:
                reasons[job.episode.name] = reason
            bar.update()
    skipped = [Skipped(name, reasons[name]) for name in staged if name in reasons]
    if len(skipped) == len(episodes):
        listed = "".join(f"\n  {skip.name}: {skip.reason}" for skip in skipped[:10])
        more = f"\n  and {len(skipped) - 10} more" if len(skipped) > 10 else ""
        raise SourceError(f"no episode can be used:{listed}{more}")
    for skip in skipped:
        _log.warning("skipped %s: %s", skip.name, skip.reason)
    return skipped


def _publish(manifest: Mapping[str, Any], staged: Mapping[str, StagedEpisode], work: Workspace) -> None:
    for shard in tqdm(manifest["shards"], desc="packing", unit="shard", disable=None, delay=1):
        pack(shard, staged, work.folder, work.scratch)
    for name, text in (("README.md", data_card(manifest)), (MANIFEST, json.dumps(manifest, indent=1) + "\n")):
        with whole(work.folder / name, work.scratch) as file:
            file.write(text.encode(errors="backslashreplace"))
