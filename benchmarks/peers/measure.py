"""Trains a peer on a fold's demonstrations, and has it follow the fold's runs."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch

from egotsr_ros.core import EgotsrError
from egotsr_ros.data.shards import EpisodeRecord
from egotsr_ros.judges.lerobot.judge import INSTALL

from ..real.datasets import Dataset
from ..real.experiments import POOLED
from .episodes import Demonstration, runs, thinned
from .features import stored
from .roster import TIMED, Peer
from .scores import answer


def measure(peer: Peer, data: Dataset, fold: int, folder: Path) -> dict[str, Any]:
    """Return its answers, its training's CPU seconds, and its estimates in a CPU second."""
    torch.set_num_threads(1)
    experiment, episodes = POOLED[data.source.name], {one.name: one for one in data.episodes}
    taught, tested = experiment.split(data.episodes, fold, data.facts.layout_digits)
    learn, encode = _named(peer.learner), peer.encoder and _named(peer.encoder)()

    def features(record: EpisodeRecord, frames: Sequence[int]) -> tuple[np.ndarray, float]:
        if not encode:
            return np.empty((len(frames), 0)), 0.0
        path = folder / "features" / peer.encoder.partition(":")[2] / f"{record.name}.npy"
        rows, seconds = stored(path, encode, lambda: data.images(record), frames)
        if peer.joints and (joints := episodes[record.name].joints):
            angles = joints([record.times[frame] for frame in frames]).values()
            rows = np.column_stack([rows, *angles]).astype(np.float32)
        return rows, seconds

    demonstrations, encoding = [], 0.0
    for number, record in enumerate(filter(None, (data.truth(one.name) for one in taught))):
        rows, seconds = features(record, frames := thinned(record, number))
        demonstrations.append(Demonstration(record, frames, rows))
        encoding += seconds
    start = time.process_time()
    follow = learn(demonstrations)
    training = encoding + time.process_time() - start

    answers, records = [], [record for one in tested if (record := data.truth(one.name))]
    for record, own in zip(records, runs(experiment, data, tested), strict=True):
        rows, _ = features(record, range(len(record.times)))
        answers += [asdict(answer(truth, follow(rows[order]))) for truth, order in own]
    found = {"answers": answers, "training": training, "rate": None}
    if encode and (data.source.name, fold) == (TIMED, 0):
        images = data.images(records[0])
        encode(images[:1])
        start = time.process_time()
        follow(np.concatenate([encode([image]) for image in images]))
        found["rate"] = len(images) / (time.process_time() - start)
    return found


def _named(name: str) -> Any:
    """Import on demand, so that only LeRobot's peers need LeRobot."""
    module, function = name.split(":")
    try:
        return getattr(import_module(f".{module}", __package__), function)
    except ModuleNotFoundError as error:
        raise EgotsrError(f"{error}: {INSTALL}, or name other --peers") from error
