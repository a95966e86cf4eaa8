"""Measures a trained judge on episodes that its connector was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np
import torch
from torch import Tensor

from egotsr_ros.core import Judge, Task
from egotsr_ros.evaluation.pairs import judge_pairs, summarise
from egotsr_ros.models.card import Lesson
from egotsr_ros.models.connector import Connector
from egotsr_ros.models.vision import Look
from egotsr_ros.tracking import Calibration
from egotsr_ros.training.demonstrations import Demonstration
from egotsr_ros.training.fitting import UNFINISHED_BELOW

FALSE_YES = 0.02
"""The share of nearly finished, failed and wrongly instructed frames that may pass as finished."""
NEARLY = 0.6


@dataclass(frozen=True)
class Examiner:
    """Asks about at most `questions` frames or pairs in each of its two jobs."""

    judge: Judge
    connector: Connector
    questions: int

    def calibrate(
        self, tasks: Sequence[Task], demos: Sequence[Demonstration], codes: Sequence[Tensor]
    ) -> list[Calibration]:
        """Set each task's pace, and a bar for the finished question that few unfinished frames clear."""
        calibrations = []
        for lesson, task in enumerate(tasks):
            hard = torch.cat(
                [code[_hard_negatives(demo, lesson)] for demo, code in zip(demos, codes, strict=True)]
            )
            stride = 1 + len(hard) * len(tasks) // self.questions
            odds = self.judge.ask(task, finished=self._looks(hard[::stride])).finished
            bar = float(np.quantile(odds, 1 - FALSE_YES)) if odds else 0.0
            records = [demo.record for demo in demos if demo.lesson == lesson and not demo.failed]
            seconds = median(record.times[record.last] - record.times[record.first] for record in records)
            calibrations.append(Calibration(round(max(seconds, 1.0), 2), round(max(bar, 0.0), 3)))
        return calibrations

    def validate(
        self, lessons: Sequence[Lesson], demos: Sequence[Demonstration], codes: Sequence[Tensor]
    ) -> dict[str, Any]:
        """Return the pair accuracy, and how many successes end in a frame that counts as finished."""
        stride = 1 + sum(len(demo.pairs) for demo in demos) // 2 // self.questions
        scored, ends = [], []
        for demo, code in zip(demos, codes, strict=True):
            if not demo.failed:
                lesson, looks = lessons[demo.lesson], self._looks(code)
                pairs = [pair for pair in demo.pairs if pair.label == "img2"][::stride]
                scored += judge_pairs(self.judge, lesson.task, dict(enumerate(looks)), pairs)
                (odds,) = self.judge.ask(lesson.task, finished=looks[-1:]).finished
                ends.append(odds > lesson.calibration.finished_above)
        return {"pairs": summarise(scored), "successes": len(ends), "ends_recognised": sum(ends)}

    @torch.no_grad()
    def _looks(self, codes: Tensor) -> list[Look]:
        return [Look(tokens) for tokens in self.connector(codes.to(self.connector.tokens.device))]


def _hard_negatives(demo: Demonstration, lesson: int) -> Tensor:
    if demo.failed:
        return torch.full_like(demo.completion, demo.lesson == lesson, dtype=torch.bool)
    if demo.lesson != lesson:
        return demo.completion >= 1
    return (demo.completion > NEARLY) & (demo.completion < UNFINISHED_BELOW - 0.05)
