"""Makes each fold's judge, and records what it reads in the fold's trials."""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from unittest.mock import patch

from egotsr_ros.assets import DEMO_JUDGE
from egotsr_ros.calibration import thresholds
from egotsr_ros.calibration.evidence import Encoded, EpisodeEvidence, RecordedEvidence
from egotsr_ros.calibration.references import open_reference, prepare_reference
from egotsr_ros.core import Episode
from egotsr_ros.data.shards import ShardConfig, ShardSet, write_shards
from egotsr_ros.data.stillness import Stillness
from egotsr_ros.judges.base import Model, Profile
from egotsr_ros.tracking import Tracker
from egotsr_ros.training.vlm.recipe import Recipe
from egotsr_ros.workflows import train
from egotsr_ros.workflows.monitor import Monitor
from egotsr_ros.workflows.teach import teach

from ..failures.trials import Trial, open_trials
from .datasets import Dataset
from .evidence import Fold, Frames, Recorded
from .experiments import Experiment

UNHURRIED = 600
"""Minutes, so that the machine's speed does not change a judge."""
SIMULATED = {
    "train": "--episodes 40 --failures 14 --seed 0",
    "test": "--episodes 12 --retries 2 --failures 14 --seed 1",
}


def record_fold(experiment: Experiment, data: Dataset, fold: int, folder: Path) -> Fold:
    taught, tested = experiment.split(data.episodes, fold, data.facts.layout_digits)
    if len(taught) == 1:
        episodes = open_reference(data.as_video(taught[0]))
        judge, profile = prepare_reference(Monitor.load(DEMO_JUDGE, "cpu").loaded, taught[0].task, episodes)
        return Fold([profile], [], _record(judge, [profile], experiment.trials(data, tested, ())))

    def make(judge: Path) -> None:
        if experiment.recipe:
            _train_vlm(taught, experiment.recipe, judge)
        else:
            teach(data.source, judge, selection=data.choosing(taught), minutes=UNHURRIED, device="cpu")

    return record_judge(make, folder, lambda tasks: experiment.trials(data, tested, tasks))


def record_simulator(folder: Path) -> Fold:
    """One head judge holds the simulator's four tasks."""
    for name, words in SIMULATED.items():
        if not (folder / name).exists():
            shutil.rmtree(unfinished := folder / "unfinished", ignore_errors=True)
            options = ["--tasks", "all", "--fps", "3", *words.split(), "--out", unfinished]
            subprocess.run([sys.executable, "-m", "benchmarks.sim", *options], check=True)
            unfinished.rename(folder / name)
    return record_judge(
        lambda judge: teach(folder / "train", judge, minutes=UNHURRIED, device="cpu"),
        folder,
        lambda tasks: ([trial] for trial in open_trials(folder / "test", tasks)),
    )


def record_judge(make: Callable[[Path], object], folder: Path, trials: Callable) -> Fold:
    """Have `make` write a judge, and record its calibration and the `trials` of its tasks."""
    folder.mkdir(exist_ok=True)
    shutil.rmtree(folder / "judge", ignore_errors=True)
    with patch.object(thresholds, "fit_thresholds", wraps=thresholds.fit_thresholds) as fitting:
        make(folder / "judge")
    calibration: Sequence[EpisodeEvidence] = fitting.call_args.args[1]
    monitor = Monitor.load(folder / "judge", "cpu")
    profiles = monitor.loaded.profiles
    return Fold(profiles, calibration, _record(monitor.loaded.judge, profiles, trials(monitor.tasks)))


def _train_vlm(taught: list[Episode], recipe: Recipe, judge: Path) -> None:
    folder = judge.with_name("shards")
    if not folder.exists():
        write_shards(taught, folder, ShardConfig(validation=0.25, test=0))
    train.follow(recipe, ShardSet.open(folder), judge, resume=True, device="cpu")


def _record(
    judge: Model, profiles: Sequence[Profile], episodes: Iterable[list[Trial]]
) -> list[list[Recorded]]:
    tasks, found = [profile.task.instruction for profile in profiles], []
    for trials in episodes:
        frames: dict[str, Frames] = {}
        known: dict[bytes, Encoded] = {}
        for trial in trials:
            start = frames.get(trial.start_of, ())[: len(trial.frames)]
            frames[trial.name] = start or _frames(
                judge, profiles[tasks.index(trial.task.instruction)], trial, known
            )
        found.append([Recorded(t.truth, tasks.index(t.task.instruction), frames[t.name]) for t in trials])
    return found


def _frames(judge: Model, profile: Profile, trial: Trial, known: dict[bytes, Encoded]) -> Frames:
    """An episode's trials share most of their pictures, which are `known` by their digests."""
    keys = [hashlib.sha256(one.image.tobytes()).digest() for one in trial.frames]
    new = {key: one.image for key, one in zip(keys, trial.frames, strict=True) if key not in known}
    known |= zip(new, judge.encode(list(new.values())), strict=True)
    source, watch = RecordedEvidence(judge.evidence(profile.task, profile)), Stillness()
    tracker = Tracker(source, profile.config)
    for frame, key in zip(trial.frames, keys, strict=True):
        tracker.follow(frame.time, [known[key]])
    return [(frame.time, one, watch(frame)) for frame, one in zip(trial.frames, source.recorded, strict=True)]
