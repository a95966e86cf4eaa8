"""Scores a model in training on the validation episodes' pairs."""

import random
from collections import defaultdict
from typing import Any

import torch

from egotsr_ros.core import Task
from egotsr_ros.data.pairs import Pair
from egotsr_ros.evaluation.pairs import KINDS, Scored, judge_pairs, summarise
from egotsr_ros.models.judge import VlmJudge
from egotsr_ros.models.trained import Vlm
from egotsr_ros.models.vision import Look
from egotsr_ros.training.exercises import Shot
from egotsr_ros.training.pupil import Frames

MAX_EPISODES = 200


class Check:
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
    def score(self, vlm: Vlm, skeletons: bool, reasons: bool) -> list[Scored]:
        """Return each pair's verdict. After `cot` alone, a model `reasons` first."""
        vlm.language.forget()
        judge, scored = VlmJudge(lambda _: [], vlm.language, reasons), []
        for name, pairs in self._pairs.items():
            record, used = (
                self._frames.records[name],
                sorted({at for one in pairs for at in (one.img1, one.img2)}),
            )
            tokens = self._frames.tokens(vlm, [Shot(name, frame) for frame in used])
            looks = {frame: Look(own[None]) for frame, own in zip(used, tokens, strict=True)}
            scored += judge_pairs(
                judge, Task(record.task, record.subtasks if skeletons else ()), looks, pairs, name
            )
        return scored

    def figures(self, vlm: Vlm, skeletons: bool, reasons: bool) -> dict[str, Any]:
        """Return the accuracy in each order, for short and long pairs."""
        summary = summarise(self.score(vlm, skeletons, reasons))
        return {
            kind: {key: summary[kind][key] for key in ("accuracy", "forward", "inverse")} for kind in KINDS
        }
