"""Times the stages of an estimate, by standing between a tracker and its judge and scout."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

import torch

from egotsr_ros.core import Answers, Encoded, Image, Task
from egotsr_ros.models.loading import Loaded
from egotsr_ros.tracking.scouting import Glimpse


class Stopwatch:
    """A judge and a scout that add up their time, and count what they are asked."""

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self.seconds: dict[str, float] = defaultdict(float)
        self.pairs = self.singles = self.frames = 0

    def watched(self, scout: bool) -> Loaded:
        """Return what was loaded, with this in place of its models."""
        return replace(self._loaded, judge=cast(Any, self), scout=cast(Any, self) if scout else None)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Count the time spent inside toward `stage`, with whatever it leaves a GPU to do."""
        started = time.perf_counter()
        yield
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        self.seconds[stage] += time.perf_counter() - started

    def encode(self, images: Sequence[Image]) -> list[Encoded]:
        """Pass the images on."""
        self.frames += len(images)
        with self.timing("vision"):
            return self._loaded.judge.encode(images)

    def ask(
        self, task: Task, pairs: Sequence[tuple[Encoded, Encoded]] = (), finished: Sequence[Encoded] = ()
    ) -> Answers:
        """Pass the questions on."""
        self.pairs, self.singles = self.pairs + len(pairs), self.singles + len(finished)
        with self.timing("language"):
            return self._loaded.judge.ask(task, pairs, finished)

    def glimpse(self, lesson: int, image: Image) -> Glimpse:
        """Pass the image on."""
        assert self._loaded.scout
        with self.timing("scout"):
            return self._loaded.scout.glimpse(lesson, image)
