"""Our head's side: its answers from a fold's evidence, and its times."""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from egotsr_ros.workflows.monitor import Monitor

from ..failures.trials import played
from ..real.datasets import Dataset
from ..real.disturbances import KINDS
from ..real.evidence import Fold
from ..real.experiments import POOLED
from .scores import Answer

TIMED_EPISODES = 5


def answers(evidence: Path) -> list[Answer]:
    runs = (run for own in Fold.load(evidence).runs() for run in own if run.truth.kind not in KINDS)
    return [
        Answer(
            run.truth.kind,
            run.truth.completion,
            [estimate.completion for estimate in run.estimates],
            (),
            run.done_at is not None,
        )
        for run in runs
    ]


def times(data: Dataset) -> dict[str, float]:
    """Return the CPU seconds of `egotsr teach` with nothing cached, and its judge's estimates in one."""
    taught, tested = POOLED[data.source.name].split(data.episodes, 0, data.facts.layout_digits)
    with TemporaryDirectory() as folder:
        judge, before = Path(folder, "judge"), _children_s_seconds()
        options = ["--episodes", data.choosing(taught).episodes, "--minutes", "600", "--device", "cpu"]
        subprocess.run(
            [sys.executable, "-m", "egotsr_ros", "teach", data.source, "--out", judge, *options],
            env=os.environ | {"EGOTSR_CACHE": folder, "EGOTSR_PLANNER": "none", "OMP_NUM_THREADS": "1"},
            stdout=sys.stderr,
            check=True,
        )
        training, monitor = _children_s_seconds() - before, Monitor.load(judge, "cpu", threads=1)
        videos = [data.images(data.truth(one.name)) for one in tested[:TIMED_EPISODES]]
        runs, start = [played(images, range(len(images))) for images in videos], time.process_time()
        for frames in runs:
            tracker = monitor.start(monitor.tasks[0])
            for frame in frames:
                tracker.update(frame)
        return {"training": training, "rate": sum(map(len, runs)) / (time.process_time() - start)}


def _children_s_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
