"""Records what a judge of any kind reads in episodes that it did not learn from."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, takewhile, zip_longest

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from egotsr_ros.core import Encoded, Image, Progress
from egotsr_ros.core.threads import side_by_side
from egotsr_ros.data.motion import thumbnail
from egotsr_ros.data.stillness import Stillness
from egotsr_ros.judges.base import Model, Profile
from egotsr_ros.reports.pairs import Scored, judge_pairs
from egotsr_ros.tracking import Evidence, Source, Tracker, TrackerConfig
from egotsr_ros.tracking.evidence import LINGER
from egotsr_ros.training.episodes import CameraEpisode, HeldOutJudge, at_most
from egotsr_ros.training.labels import labelled

PAIRS = 300
ENDINGS = 3
"""The frames of each success's ending that are also asked about under the other tasks' instructions."""


@dataclass(frozen=True)
class EpisodeEvidence:
    """A judge's evidence for each of a take's frames. The tracker can run on it again at no cost."""

    take: CameraEpisode
    evidence: Sequence[Evidence]
    still: Sequence[float] = ()
    """For how many seconds each frame's picture has stood still."""
    pairs: Sequence[Scored] = ()
    as_others: Mapping[int, Sequence[float]] = field(default_factory=dict)
    """The log-odds that its ending finishes each other task."""
    thumbnails: NDArray[np.uint8] = field(default_factory=lambda: np.empty(0, np.uint8))

    def follow(self, config: TrackerConfig, slowness: int = 1) -> list[Progress]:
        """Return the estimates for the frames, each shown `slowness` times, and for the last one held."""
        tracker = Tracker(RecordedEvidence(), config)
        return [tracker.follow(now, [evidence], still=still) for now, evidence, still in self.shown(slowness)]

    def shown(self, slowness: int) -> list[tuple[float, Evidence, float]]:
        """Return the time, the evidence and the seconds of stillness of each frame that `follow` judges."""
        times = self.take.record.times
        step = (times[-1] - times[0]) / max(len(times) - 1, 1)
        shown = [
            (slowness * now + again * step, evidence, slowness * still + again * step)
            for now, evidence, still in zip(
                times, self.evidence, self.still or [0.0] * len(times), strict=True
            )
            for again in range(slowness)
        ]
        end, last, still = shown[-1]
        return shown + [(end + more, last, still + more) for more in LINGER]

    def errors(self, estimates: Sequence[Progress]) -> list[float]:
        """Return how far off each frame's completion was. That is unknown in a failed episode."""
        true = () if self.take.failed else self.take.record.completion
        return [abs(one.completion - value) for one, value in zip(estimates, true, strict=False)]


def as_it_is(judge: Model, profiles: Sequence[Profile]) -> HeldOutJudge:
    """Return the examiner for takes that are all new to the judge."""
    return lambda _, images: (judge, profiles, judge.encode(images))


def read_takes(
    examiner: HeldOutJudge,
    takes: Sequence[CameraEpisode],
    deadline: float = math.inf,
    label: str = "calibrating",
    threads: int = 1,
) -> list[EpisodeEvidence]:
    """Follow each take. Tasks and outcomes take turns, so each has had its share if `deadline` passes.

    Only heads can be shared by several `threads`.
    """

    def read(take: CameraEpisode) -> EpisodeEvidence:
        images = take.shards.images(take.record)
        judge, profiles, frames = examiner(take, images)
        profile = profiles[take.task]
        if not profile.ladders:  # A head's scale was fitted to these labels.
            take = labelled(take, {at: one.descriptor for at, one in enumerate(frames)})
        tape = RecordedEvidence(judge.evidence(profile.task, profile))
        tracker = Tracker(tape, profile.config)
        for now, frame in zip(take.record.times, frames, strict=True):
            tracker.follow(now, [frame])
        pairs = [pair for pair in take.shards.pairs(take.record) if pair.label == "img2"]
        asked = at_most(pairs, math.ceil(PAIRS / len(takes)))
        scored = judge_pairs(judge, profile.task, dict(enumerate(frames)), asked, take.name)
        as_others = {}
        for index, other in enumerate(profiles):
            ending = list(filter(other.knows, at_most(frames[take.record.last :], ENDINGS)))
            if index != take.task and ending and not take.failed:
                as_others[index] = judge.ask(other.task, finished=ending).finished
        small = list(map(thumbnail, images))
        still = list(map(Stillness().after, take.record.times, small))
        return EpisodeEvidence(take, tape.recorded, still, scored, as_others, np.array(small, np.uint8))

    ordered = _in_turns(takes)
    timely = chain(ordered[:1], takewhile(lambda _: time.monotonic() <= deadline, ordered[1:]))
    found = side_by_side(read, timely, threads, lead=0)
    return list(tqdm(found, label, len(takes), unit="episode", disable=None))


def _in_turns(takes: Sequence[CameraEpisode]) -> list[CameraEpisode]:
    groups = defaultdict(list)
    for take in takes:
        groups[take.failed, take.task].append(take)
    return [take for turn in zip_longest(*(groups[key] for key in sorted(groups))) for take in turn if take]


class RecordedEvidence(Source):
    """Records a source's evidence. Without a source it plays back: its frames are evidence already."""

    def __init__(self, source: Source | None = None) -> None:
        self._source = source
        self.recorded: list[Evidence] = []

    def encode(self, images: Sequence[Image]) -> list[Encoded]:
        return list(images)

    def read(self, frames: Sequence[Encoded], near: float | None) -> list[Evidence]:
        views = self._source.read(frames, near) if self._source else list(frames)
        self.recorded.append(views[0])
        return views
