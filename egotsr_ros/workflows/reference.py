"""Makes a ladder from a recording of a task that the judge was not taught."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from egotsr_ros.core import Episode, Judge, SourceError
from egotsr_ros.data.shards import ShardConfig, ShardSet, write_shards
from egotsr_ros.data.sources.further import MAX_CAMERAS, through
from egotsr_ros.models.connector import CENTRES, STAGES, SpottingConnector
from egotsr_ros.models.judge import BorrowedJudge, TaughtJudge
from egotsr_ros.tracking import Calibration, Ladder
from egotsr_ros.tracking.milestones import YES
from egotsr_ros.training.alignment import reconcile
from egotsr_ros.training.calibration import UNCALIBRATED, pace
from egotsr_ros.training.demonstrations import Take, encode_takes, sample_patches
from egotsr_ros.training.fitting import RUNGS, familiar
from egotsr_ros.training.spotting import fit_spotter, new_spotter

LOOKS = 300
STEPS = 400
CAVEAT = "from a reference recording, and not calibrated"


@dataclass(frozen=True)
class Followed:
    """What a tracker needs to follow a reference."""

    judge: Judge
    ladder: Ladder
    subtasks: tuple[str, ...]


def learn_reference(judge: Judge, episodes: Sequence[Episode]) -> Followed:
    """Fit a taught judge a new connector, for every camera; show an untaught one the frames themselves."""
    with TemporaryDirectory() as scratch:
        leading = _shard(episodes, Path(scratch) / "first")
        if not isinstance(judge, TaughtJudge):
            return _shown(judge, leading)
        takes = [Take(leading, record, 0) for record in leading.episodes("all")]
        for number, episode in enumerate(episodes):
            names = [name for name in episode.cameras if name != episode.camera][: MAX_CAMERAS - 1]
            for camera, view in enumerate(through(episode, names), 1):
                with suppress(SourceError):  # A camera in which nothing moves has nothing to teach.
                    shards = _shard([view], Path(scratch) / f"{number}-{camera}")
                    takes += [Take(shards, record, 0, camera) for record in shards.episodes("all")]
        return _fitted(judge, takes)


def _shard(episodes: Sequence[Episode], folder: Path) -> ShardSet:
    return write_shards(episodes, folder, ShardConfig(validation=0, test=0, workers=1))


def _fitted(judge: TaughtJudge, takes: Sequence[Take]) -> Followed:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        spotter = new_spotter(sample_patches(takes, judge.tower), 1)
        looks = LOOKS // len({take.camera for take in takes})
        demos, _ = reconcile(encode_takes(takes, judge.tower, spotter.reduce, math.inf, 0, looks))
        fit_spotter(spotter, demos, 1, math.inf, STEPS)
    tokens = judge.connector.tokens.detach()[: STAGES + 1]
    connector = SpottingConnector(spotter, *familiar([demo.cells for demo in demos]), tokens).to(
        tokens.device
    )
    calibration = replace(pace([demo for demo in demos if not demo.camera]), hits=UNCALIBRATED)
    ladder = Ladder(tuple(CENTRES.tolist()), connector.rungs(RUNGS), calibration, CAVEAT)
    return Followed(
        BorrowedJudge(judge.tower, connector, judge.language, judge.tasks), ladder, takes[0].record.subtasks
    )


def _shown(judge: Judge, shards: ShardSet) -> Followed:
    record = shards.episodes("all")[0]
    images, active = shards.images(record), np.array(record.completion[record.first : record.last + 1])
    chosen = sorted({record.first + int(np.abs(active - centre).argmin()) for centre in CENTRES.tolist()})
    calibration = Calibration(record.times[record.last] - record.times[record.first], YES, hits=UNCALIBRATED)
    frames = tuple(judge.encode([images[index] for index in chosen]))
    ladder = Ladder(tuple(record.completion[index] for index in chosen), frames, calibration, CAVEAT)
    return Followed(judge, ladder, record.subtasks)
