"""A fold's evidence on disk: what its judge read in each frame, so that no judge has to run again."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from egotsr_ros.calibration.evidence import EpisodeEvidence, RecordedEvidence
from egotsr_ros.calibration.references import reference_config
from egotsr_ros.calibration.scale import fit_scales
from egotsr_ros.calibration.thresholds import fit_thresholds
from egotsr_ros.core import Task
from egotsr_ros.data.shards.records import dump_episode, load_record
from egotsr_ros.judges.base import Profile
from egotsr_ros.reports.rollouts import rule
from egotsr_ros.tracking import Evidence, Tracker, TrackerConfig
from egotsr_ros.tracking.evidence import GRID
from egotsr_ros.training.episodes import CameraEpisode

from ..failures.scores import Run
from ..failures.trials import Truth

NUMBERS = ("finished", "consistency", "missing", "missing_at_end", "damaged")
Frames = Sequence[tuple[float, Evidence, float]]
"""Each frame's time, its evidence, and the seconds for which its picture had been still."""


@dataclass(frozen=True)
class Recorded:
    """A trial's frames, under the task with this index."""

    truth: Truth
    task: int
    frames: Frames


@dataclass(frozen=True)
class Fold:
    """A ladder's evidence is that of the rungs which the tracker asked for when it was recorded."""

    profiles: Sequence[Profile]
    """Of these, only the task, the thresholds and whether there are ladders are kept."""
    calibration: Sequence[EpisodeEvidence]
    """There is none with a reference."""
    episodes: Sequence[Sequence[Recorded]]

    def runs(self) -> list[list[Run]]:
        """Calibrate as `teach` does today, and follow each episode's trials."""
        profiles = self.profiles if self.profiles[0].ladders else fit_scales(self.profiles, self.calibration)
        fitted = (
            fit_thresholds(profiles, self.calibration)[0]
            if self.calibration
            else [reference_config(profiles[0].config)]
        )
        return [[self._follow(one, fitted[one.task]) for one in trials] for trials in self.episodes]

    def _follow(self, trial: Recorded, config: TrackerConfig) -> Run:
        tracker = Tracker(RecordedEvidence(), config, self.profiles[trial.task].task.subtasks)
        estimates, views = [], []
        for time, evidence, still in trial.frames:
            estimates.append(tracker.follow(time, [evidence], still=still))
            views.append(tracker.views)
        if trial.truth.kind not in ("good", "failed"):
            return Run(trial.truth, estimates)
        outcome = rule(tracker.revise(estimates, views), views, config, bool(self.calibration)).outcome
        return Run(trial.truth, estimates, outcome.value if outcome else "unsure")

    def save(self, path: Path) -> None:
        rows: list[list[float]] = []

        def span(frames: Frames) -> tuple[int, int]:
            for time, one, still in frames:
                likelihood = [math.nan] * len(GRID) if one.problem else one.likelihood
                rows.append([time, still, *(getattr(one, name) for name in NUMBERS), *likelihood])
            return len(rows) - len(frames), len(rows)

        index = {
            "tasks": [(asdict(p.task), asdict(p.config), len(p.ladders)) for p in self.profiles],
            "calibration": [
                (
                    json.loads(dump_episode(one.take.record, ())),
                    one.take.task,
                    list(one.as_others.items()),
                    span(one.shown(1)[: len(one.evidence)]),
                )
                for one in self.calibration
            ],
            "episodes": [[(asdict(t.truth), t.task, span(t.frames)) for t in own] for own in self.episodes],
        }
        unfinished = path.with_suffix(".partial.npz")
        table = np.array(rows)
        np.savez(unfinished, index=json.dumps(index), numbers=table[:, :7], grid=table[:, 7:].astype("f"))
        unfinished.replace(path)

    @classmethod
    def load(cls, path: Path) -> "Fold":
        with np.load(path) as file:
            index, numbers, grid = json.loads(str(file["index"])), file["numbers"].tolist(), file["grid"]
        frames = [
            (time, _evidence(likelihood, rest), still)
            for (time, still, *rest), likelihood in zip(numbers, grid.astype(float), strict=True)
        ]
        profiles = [
            Profile(
                Task(task["instruction"], tuple(task["subtasks"])), _config(config), (), (None,) * ladders
            )
            for task, config, ladders in index["tasks"]
        ]
        calibration = []
        for record, task, as_others, span in index["calibration"]:
            _, evidence, still = zip(*frames[slice(*span)], strict=True)
            take = CameraEpisode(None, load_record(record), task)
            calibration.append(EpisodeEvidence(take, evidence, still, as_others=dict(as_others)))
        episodes = [
            [Recorded(Truth(**truth), task, frames[slice(*span)]) for truth, task, span in own]
            for own in index["episodes"]
        ]
        return cls(profiles, calibration, episodes)


def _evidence(likelihood: np.ndarray, numbers: Sequence[float]) -> Evidence:
    if math.isnan(likelihood[0]):
        return Evidence(problem="it could not be read")
    return Evidence(likelihood, **dict(zip(NUMBERS, numbers, strict=True)))


def _config(stored: dict) -> TrackerConfig:
    """Keep what a task starts its calibration with, so that all else is fitted anew or is today's default."""
    kept = ("seconds", "patience", "start_patience", "still_patience", "fall", "finished_above")
    return TrackerConfig(**{name: stored[name] for name in kept})
