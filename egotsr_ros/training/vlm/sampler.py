"""Draws the samples of the paper's curriculum from shards. It needs no torch."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from egotsr_ros.core import Outcome, SourceError, Task
from egotsr_ros.core.task import task_key
from egotsr_ros.data.shards import EpisodeRecord, ShardSet
from egotsr_ros.data.shards.reasoning import Reasoning
from egotsr_ros.judges.prompt import STEP_SEPARATOR, reasoning
from egotsr_ros.training.episodes import unfinished_by
from egotsr_ros.training.labels import completion_to_last_change
from egotsr_ros.training.vlm.recipe import Recipe

NEAR_TIE = 0.05
LADDER_SPAN = 0.3
"""A ladder mostly compares a frame with rungs up to this far from it in completion."""
RIVALS = 4
PAIRS_PER_FINISHED = 4
ATTEMPTS = 1000
VARIATIONS = 6

Item = TypeVar("Item")


class FrameId(NamedTuple):
    """One frame of the shards."""

    episode: str
    frame: int
    variation: int = 0
    """Above 0, it seeds a shift and a change of light."""


@dataclass(frozen=True)
class Sample:
    """A question and its answer."""

    question: Literal["pair", "finished", "plan"]
    task: Task
    ids: tuple[FrameId, ...]
    label: int = 0
    """The index of the right one among the question's labels."""
    text: str = ""
    """The reasoning before a pair's label, or a plan."""


class Sampler:
    """One process's share of the training episodes. No episode is in two shares."""

    def __init__(self, shards: ShardSet, recipe: Recipe, rank: int = 0, world: int = 1) -> None:
        records = shards.episodes("train")
        self._good = [record for record in records if record.outcome is Outcome.SUCCESS][rank::world]
        self._failed: dict[str, list[EpisodeRecord]] = defaultdict(list)
        for record in [record for record in records if record.outcome is Outcome.FAILURE][rank::world]:
            self._failed[task_key(record.task)].append(record)
        self._alike: dict[tuple[str, tuple[str, ...]], list[EpisodeRecord]] = defaultdict(list)
        for record in self._good:
            self._alike[record.task, shards.skeleton(record)].append(record)
        by_task = defaultdict(list)
        for record in self._good:
            by_task[task_key(record.task)].append(record)
        self._by_task = list(by_task.values())
        self._planned = [record for record in self._good if record.subtasks]
        self._recipe, self._shards = recipe, shards
        self._reasoning = Reasoning(shards.path)
        self._pairs = lru_cache(maxsize=1024)(shards.pairs)
        self._completion = lru_cache(maxsize=1024)(partial(completion_to_last_change, shards))

    def draw(self, kind: str, rng: np.random.Generator, count: int = 0) -> list[Sample]:
        """Return one pass's samples, or `count` pairs. Pairs share a prompt, and come in both orders."""
        if kind == "plan":
            return self._plans(rng) if self._planned else self.draw("longtag", rng)
        count = count or (self._recipe.cot_batch if kind == "cot" else self._recipe.batch) // 2
        for _ in range(ATTEMPTS):
            lead = self._lead(rng)
            steps = self._shards.skeleton(lead)
            # A calibrated judge's prompt leaves found subtasks out, so it has to learn both ways.
            shown = kind == "longtag" and self._recipe.skeletons and steps
            task = Task(lead.task, steps if shown and (lead.subtasks or rng.random() < 0.5) else ())
            alike = self._alike[lead.task, steps]
            if pairs := [one for _ in range(count) for one in self._pair(kind, task, alike, rng)]:
                wanted = 0 if kind == "cot" else max(1, len(pairs) // PAIRS_PER_FINISHED)
                step = int(rng.integers(-len(task.subtasks), len(task.subtasks))) if task.subtasks else -1
                return pairs + [self._finished(task, _pick(alike, rng), step, rng) for _ in range(wanted)]
        raise SourceError(
            f"the training episodes have no pairs for the stage {kind}: "
            "shard longer episodes, or take it out of the recipe's stages"
        )

    def _lead(self, rng: np.random.Generator) -> EpisodeRecord:
        """Half of the draws are even over the tasks, so that one with few episodes is learnt too."""
        return _pick(_pick(self._by_task, rng) if rng.random() < 0.5 else self._good, rng)

    def _frame_id(self, record: EpisodeRecord, frame: int) -> FrameId:
        """Every second frame is always augmented the same way, so that its features can be cached."""
        return FrameId(record.name, frame, frame if self._recipe.augment and frame % 2 else 0)

    def _pair(
        self, kind: str, task: Task, alike: Sequence[EpisodeRecord], rng: np.random.Generator
    ) -> list[Sample]:
        record = _pick(alike, rng)
        length = "long" if kind == "longtag" else "short"
        if not (stored := [one for one in self._pairs(record) if one.kind == length and one.label == "img1"]):
            return []
        pair = _pick(stored, rng)
        ahead, behind = self._frame_id(record, pair.img1), self._frame_id(record, pair.img2)
        if kind != "cot" and rng.random() < self._recipe.across:
            ahead, behind = self._across(record, _pick(alike, rng), rng) or (ahead, behind)
        texts = self._reasoning.of(record.name) if kind == "cot" else ()
        if kind == "cot" and not (texts and texts[pair.img1] and texts[pair.img2]):
            return []
        return [
            Sample(
                "pair",
                task,
                ids,
                label,
                reasoning([texts[frame_id.frame] for frame_id in ids]) if texts else "",
            )
            for label, ids in enumerate([(ahead, behind), (behind, ahead)])
        ]

    def _across(
        self, first: EpisodeRecord, second: EpisodeRecord, rng: np.random.Generator
    ) -> tuple[FrameId, FrameId] | None:
        """Return frames of two episodes, about as far apart as a ladder asks. The one ahead comes first."""
        frame = int(rng.integers(max(first.first - 1, 0), min(first.last + 2, len(first.times))))
        gaps = np.subtract(second.completion, first.completion[frame])
        partners = np.flatnonzero((np.abs(gaps) >= NEAR_TIE) & (np.abs(gaps) <= LADDER_SPAN))
        if not len(partners):
            return None
        partner = int(rng.choice(partners))
        one, other = self._frame_id(first, frame), self._frame_id(second, partner)
        return (other, one) if gaps[partner] > 0 else (one, other)

    def _finished(self, task: Task, record: EpisodeRecord, step: int, rng: np.random.Generator) -> Sample:
        """Ask about the subtask `step`, or about the whole task if that is negative."""
        yes = rng.random() < 0.4
        if step < 0 and not yes and rng.random() < 0.4 and (ended := self._wrong_ending(record, rng)):
            frame = int(rng.integers(ended.last, len(ended.times)))
            return Sample("finished", task, (self._frame_id(ended, frame),), 1)
        short = (1 if step < 0 else self._end(record, step)) - self._completion(record)
        margin = unfinished_by(record)
        near = not yes and rng.random() < 0.5
        frames = np.flatnonzero(
            short <= 1e-4 if yes else (short > margin) & (short < (margin + LADDER_SPAN if near else 2))
        )
        frame = int(rng.choice(frames)) if len(frames) else len(record.times) - 1 if yes else 0
        asked = task if step < 0 else Task(self._shards.skeleton(record)[step])
        return Sample("finished", asked, (self._frame_id(record, frame),), int(not yes))

    def _end(self, record: EpisodeRecord, step: int) -> float:
        """Return the completion at which a subtask is finished."""
        if record.subtasks:
            return (step + 1) / len(record.subtasks)
        end = self._shards.stages[record.name][step].end
        return float(np.interp(end, record.times, self._completion(record)))

    def _wrong_ending(self, record: EpisodeRecord, rng: np.random.Generator) -> EpisodeRecord | None:
        """Return a failure of this task, or a success of another. Of a few others, the most alike wins."""
        own = task_key(record.task)
        if self._failed[own] and rng.random() < 0.7:
            return _pick(self._failed[own], rng)
        drawn = (_pick(_pick(self._by_task, rng), rng) for _ in range(RIVALS))
        return max(
            (one for one in drawn if task_key(one.task) != own),
            key=lambda one: len(set(task_key(one.task).split()) & set(own.split())),
            default=None,
        )

    def _plans(self, rng: np.random.Generator) -> list[Sample]:
        """With questions on when a subtask is finished, by which `shard --planner` finds boundaries."""
        found = []
        for _ in range(self._recipe.cot_batch):
            record = _pick(self._planned, rng)
            # A connector that starts from nothing would learn an episode's one first frame by heart.
            variation = int(rng.integers(VARIATIONS)) if self._recipe.vision == "patches" else 0
            frame_id = FrameId(record.name, variation % (record.first + 1), variation)
            found.append(
                Sample("plan", Task(record.task), (frame_id,), text=STEP_SEPARATOR.join(record.subtasks))
            )
        alike, step = self._alike[record.task, record.subtasks], int(rng.integers(len(record.subtasks)))
        wanted = max(1, self._recipe.batch // PAIRS_PER_FINISHED)
        return found + [
            self._finished(Task(record.task), _pick(alike, rng), step, rng) for _ in range(wanted)
        ]


def _pick(items: Sequence[Item], rng: np.random.Generator) -> Item:
    return items[int(rng.integers(len(items)))]
