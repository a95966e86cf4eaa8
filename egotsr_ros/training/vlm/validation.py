"""Scores a model in training on the validation episodes' pairs."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from egotsr_ros.core import Judge, Task
from egotsr_ros.data.pairs import Pair
from egotsr_ros.data.shards import EpisodeRecord
from egotsr_ros.judges.base import Features
from egotsr_ros.judges.vlm.model import Vlm
from egotsr_ros.reports.pairs import KINDS, Scored, judge_pairs, summarise
from egotsr_ros.training.vlm.frames import Frames
from egotsr_ros.training.vlm.sampler import FrameId

MAX_EPISODES = 200
REASONED_SHARE = 4
"""A model that has to write before each answer is asked a quarter of the pairs."""


class Validation:
    """The same pairs every time: up to `count` short ones and as many long."""

    def __init__(self, frames: Frames, count: int, split: str = "validation") -> None:
        self._frames = frames
        rng, records = random.Random(0), frames.shards.episodes(split)
        records = rng.sample(records, min(len(records), MAX_EPISODES))
        stored = [(r.name, pair) for r in records for pair in frames.shards.pairs(r) if pair.label == "img2"]
        self._pairs: dict[str, list[Pair]] = defaultdict(list)
        for kind in KINDS:
            chosen = [entry for entry in stored if entry[1].kind == kind]
            for name, pair in rng.sample(chosen, min(len(chosen), count)):
                self._pairs[name].append(pair)

    @torch.no_grad()
    def score(
        self, vlm: Vlm, skeletons: bool, reasons: bool, plans: Mapping[str, tuple[str, ...]] | None = None
    ) -> list[Scored]:
        """Return each pair's verdict. After `cot` alone, a model `reasons` first. `plans` are by episode."""
        vlm.language.forget()
        judge, scored = vlm.judge(reasons), []
        for record, ids, pairs in self._episodes():
            tokens = self._frames.tokens(vlm, ids)
            encoded = {
                frame_id.frame: Features(own, np.empty(0, np.float32))
                for frame_id, own in zip(ids, tokens, strict=True)
            }
            steps = plans[record.name] if plans else self._frames.shards.skeleton(record) if skeletons else ()
            scored += judge_pairs(judge, Task(record.task, steps), encoded, pairs, record.name)
        return scored

    def score_judges(self, judges: Callable[[Task], Judge]) -> list[Scored]:
        """Return the verdicts of each task's judge on the same pairs."""
        scored = []
        for record, ids, pairs in self._episodes():
            judge = judges(task := Task(record.task, record.subtasks))
            encoded = {frame_id.frame: judge.encode([self._frames.image(frame_id)])[0] for frame_id in ids}
            scored += judge_pairs(judge, task, encoded, pairs, record.name)
        return scored

    def _episodes(self) -> Iterator[tuple[EpisodeRecord, list[FrameId], list[Pair]]]:
        for name, pairs in self._pairs.items():
            used = sorted({at for pair in pairs for at in (pair.img1, pair.img2)})
            yield self._frames.records[name], [FrameId(name, frame) for frame in used], pairs

    def figures(self, vlm: Vlm, skeletons: bool, reasons: bool) -> dict[str, Any]:
        """Return the accuracy in each order, for short and long pairs."""
        summary = summarise(self.score(vlm, skeletons, reasons))
        return {
            kind: {key: summary[kind][key] for key in ("accuracy", "forward", "inverse")} for kind in KINDS
        }
