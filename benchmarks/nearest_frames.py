"""The baseline without training: a frame is as complete as its nearest taught frames on DINOv2 features.

python benchmarks/nearest_frames.py TEACH_SHARDS TEST_SHARDS
"""

import argparse
import json
from collections.abc import Sequence
from statistics import fmean

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel

from egotsr_ros.core import Answers, Embedder, Image, Task, Verdict
from egotsr_ros.data.shards import EpisodeRecord, ShardSet
from egotsr_ros.judges.backbone import pixels
from egotsr_ros.judges.devices import choose_dtype
from egotsr_ros.judges.patches import IMAGENET
from egotsr_ros.reports.curves import spearman
from egotsr_ros.reports.pairs import judge_pairs, summarise
from egotsr_ros.training.head_recipe import RECIPE

NEIGHBOURS = 5
SIDE = 224


class Dino:
    """An `Embedder`: DINOv2-small's class token, on the whole picture at `side` pixels."""

    def __init__(self, side: int = SIDE) -> None:
        self._side = side
        self._model = AutoModel.from_pretrained(
            "facebook/dinov2-small", dtype=choose_dtype("auto", torch.device("cpu"))
        )

    @torch.no_grad()
    def embed(self, images: Sequence[Image]) -> NDArray[np.float32]:
        batch = pixels(images, self._side, self._side, IMAGENET).to(self._model.dtype)
        rows = [self._model(part).pooler_output.float() for part in batch.split(4)]
        return torch.nn.functional.normalize(torch.cat(rows)).numpy()


def neighbours(likeness: np.ndarray, completion: np.ndarray) -> np.ndarray:
    """Return the completions nearest to each row of `likeness`, whose columns have `completion`."""
    return completion[np.argsort(-likeness)[:, :NEIGHBOURS]]


class NearestFrames:
    """A `Judge` whose encoded frame is its completion."""

    def __init__(self, embedder: Embedder, shards: ShardSet, records: Sequence[EpisodeRecord]) -> None:
        self._embedder = embedder
        step = max(1, round(sum(len(record.times) for record in records) / RECIPE.frames_per_task))
        self._known = np.concatenate([embedder.embed(shards.images(record)[::step]) for record in records])
        self._completion = np.concatenate([record.completion[::step] for record in records])

    def encode(self, images: Sequence[Image]) -> list[float]:
        return neighbours(self._embedder.embed(images) @ self._known.T, self._completion).mean(1).tolist()

    def ask(
        self, task: Task, pairs: Sequence[tuple[float, float]] = (), finished: Sequence[float] = ()
    ) -> Answers:
        return Answers(tuple(Verdict(a - b, a - b) for a, b in pairs), tuple(a - 0.95 for a in finished))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("teach", type=ShardSet.open)
    parser.add_argument("test", type=ShardSet.open)
    args = parser.parse_args()
    judge = NearestFrames(Dino(), args.teach, args.teach.episodes("all"))
    scored, correlations = [], []
    for record in args.test.episodes("all"):
        curve = judge.encode(args.test.images(record))
        scored += judge_pairs(judge, Task(record.task), dict(enumerate(curve)), args.test.pairs(record))
        correlations.append(spearman(record.times, curve))
    print(json.dumps({"spearman": round(fmean(correlations), 3), "pairs": summarise(scored)}, indent=2))


if __name__ == "__main__":
    main()
