"""Draws the samples of the paper's curriculum from shards. It needs no torch."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from egotsr_ros.core import Outcome, SourceError, Task
from egotsr_ros.core.task import task_key
from egotsr_ros.data.shards import EpisodeRecord, ShardSet
from egotsr_ros.data.shards.reasoning import Reasoning
from egotsr_ros.models.prompt import STEP_SEPARATOR, reasoning
from egotsr_ros.training.recipe import Recipe

NEAR_TIE = 0.05
UNFINISHED_BY = 0.25
"""In subtasks. A frame nearer to the end than this may look either way."""
PAIRS_PER_FINISHED = 4
ATTEMPTS = 1000
VARIATIONS = 6


class Shot(NamedTuple):
    """One frame of the shards."""

    episode: str
    frame: int
    variation: int = 0
    """Above 0, it seeds a shift and a change of light."""


@dataclass(frozen=True)
class Exercise:
    """A question and its answer."""

    question: Literal["pair", "finished", "plan"]
    task: Task
    shots: tuple[Shot, ...]
    label: int = 0
    """The index of the right one among the question's labels."""
    text: str = ""
    """The reasoning before a pair's label, or a plan."""


class Exercises:
    """One process's share of the training episodes. No episode is in two shares."""

    def __init__(self, shards: ShardSet, recipe: Recipe, rank: int = 0, world: int = 1) -> None:
        records = shards.episodes("train")
        self._good = [record for record in records if record.outcome is Outcome.SUCCESS][rank::world]
        self._failed: dict[str, list[EpisodeRecord]] = defaultdict(list)
        for record in [record for record in records if record.outcome is Outcome.FAILURE][rank::world]:
            self._failed[task_key(record.task)].append(record)
        self._alike: dict[tuple[str, tuple[str, ...]], list[EpisodeRecord]] = defaultdict(list)
        for record in self._good:
            self._alike[record.task, record.subtasks].append(record)
        self._planned = [record for record in self._good if record.subtasks]
        self._recipe = recipe
        self._reasoning = Reasoning(shards.path)
        self._pairs = lru_cache(maxsize=1024)(shards.pairs)

    def draw(self, kind: str, rng: np.random.Generator) -> list[Exercise]:
        """Return one pass's exercises. Its pairs share a prompt, and come in both orders."""
        if kind == "plan":
            return self._plans(rng) if self._planned else self.draw("longtag", rng)
        count = (self._recipe.cot_batch if kind == "cot" else self._recipe.batch) // 2
        for _ in range(ATTEMPTS):
            lead = _pick(self._good, rng)
            task = Task(lead.task, lead.subtasks if kind == "longtag" and self._recipe.skeletons else ())
            alike = self._alike[lead.task, lead.subtasks]
            if pairs := [one for _ in range(count) for one in self._pair(kind, task, alike, rng)]:
                wanted = 0 if kind == "cot" else max(1, len(pairs) // PAIRS_PER_FINISHED)
                step = int(rng.integers(-len(task.subtasks), len(task.subtasks))) if task.subtasks else -1
                return pairs + [self._finished(task, _pick(alike, rng), step, rng) for _ in range(wanted)]
        raise SourceError(f"the training episodes have no pairs for the stage {kind}")

    def _pair(
        self, kind: str, task: Task, alike: Sequence[EpisodeRecord], rng: np.random.Generator
    ) -> list[Exercise]:
        record, other = _pick(alike, rng), _pick(alike, rng)
        length = "long" if kind == "longtag" else "short"
        if not (stored := [one for one in self._pairs(record) if one.kind == length and one.label == "img1"]):
            return []
        pair = stored[rng.integers(len(stored))]
        ahead, behind = Shot(record.name, pair.img1), Shot(record.name, pair.img2)
        if kind == "longtag" and rng.random() < self._recipe.across:
            frame = int(np.abs(np.subtract(other.completion, record.completion[pair.img2])).argmin())
            if other.completion[frame] <= record.completion[pair.img1] - NEAR_TIE:
                behind = Shot(other.name, frame)
        texts = self._reasoning.of(record.name) if kind == "cot" else ()
        if kind == "cot" and not (texts and texts[pair.img1] and texts[pair.img2]):
            return []
        return [
            Exercise(
                "pair", task, shots, label, reasoning([texts[shot.frame] for shot in shots]) if texts else ""
            )
            for label, shots in enumerate([(ahead, behind), (behind, ahead)])
        ]

    def _finished(self, task: Task, record: EpisodeRecord, step: int, rng: np.random.Generator) -> Exercise:
        """Ask about the subtask `step`, or about the whole task if that is negative."""
        count, yes = len(record.subtasks) or 1, rng.random() < 0.4
        if step < 0 and not yes and rng.random() < 0.3:
            others = [one for one in [_pick(self._good, rng)] if task_key(one.task) != task_key(record.task)]
            if endings := [*self._failed[task_key(record.task)][:50], *others]:
                ended = _pick(endings, rng)
                return Exercise("finished", task, (Shot(ended.name, len(ended.times) - 1),), 1)
        reached = np.multiply(record.completion, count) - (count if step < 0 else step + 1)
        frames = np.flatnonzero(reached >= -1e-4 if yes else reached < -UNFINISHED_BY)
        frame = int(rng.choice(frames)) if len(frames) else len(record.times) - 1 if yes else 0
        asked = task if step < 0 else Task(record.subtasks[step])
        return Exercise("finished", asked, (Shot(record.name, frame),), int(not yes))

    def _plans(self, rng: np.random.Generator) -> list[Exercise]:
        """With questions on when a subtask is finished, by which `shard --planner` finds boundaries."""
        found = []
        for _ in range(self._recipe.cot_batch):
            record = _pick(self._planned, rng)
            # Eyes that start from nothing would learn an episode's one first frame by heart.
            variation = int(rng.integers(VARIATIONS)) if self._recipe.vision == "patches" else 0
            shot = Shot(record.name, variation % (record.first + 1), variation)
            found.append(
                Exercise("plan", Task(record.task), (shot,), text=STEP_SEPARATOR.join(record.subtasks))
            )
        alike, step = self._alike[record.task, record.subtasks], int(rng.integers(len(record.subtasks)))
        wanted = max(1, self._recipe.batch // PAIRS_PER_FINISHED)
        return found + [
            self._finished(Task(record.task), _pick(alike, rng), step, rng) for _ in range(wanted)
        ]


def _pick(records: Sequence[EpisodeRecord], rng: np.random.Generator) -> EpisodeRecord:
    return records[int(rng.integers(len(records)))]
