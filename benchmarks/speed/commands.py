"""Runs each offline command on one source, and the floor that it is held against."""

import os
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

from egotsr_ros.assets import DEMO_JUDGE
from egotsr_ros.core.cores import count_cores
from egotsr_ros.data.shards import write_shards
from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.review.running import reviewing
from egotsr_ros.workflows.audit import audit
from egotsr_ros.workflows.calibrate import calibrate
from egotsr_ros.workflows.following import DEFAULT_RATE
from egotsr_ros.workflows.label import label
from egotsr_ros.workflows.monitor import Monitor
from egotsr_ros.workflows.replay import replay
from egotsr_ros.workflows.score import score
from egotsr_ros.workflows.split import split
from egotsr_ros.workflows.teach import teach

TASK = "do the task"


def _review(source: Path, out: Path, judge: Path, selection: Selection) -> None:
    """It is over once the judge has ruled on every episode."""
    with reviewing([source], selection, str(judge)) as review:
        while review.board.judging:
            time.sleep(0.02)


CALLS = {
    "inspect": lambda source, out, selection: open_episodes(source, selection),
    "shard": lambda source, out, selection: write_shards(open_episodes(source, selection), out),
    "review": _review,
    **{one.__name__: one for one in (teach, calibrate, replay, score, label, split, audit)},
}


@dataclass(frozen=True)
class Plan:
    """A source, and its episodes to teach on, to add with --from, and for all other commands."""

    source: Path
    taught: str
    added: str
    tested: str

    def rows(self, work: Path, in_python: bool) -> Iterator[tuple[str, float, float]]:
        """Yield each command's name, its seconds and its floor's. Only two find features in the cache."""
        first, second, backbone = work / "teach", work / "teach --from", Monitor.load(DEMO_JUDGE, threads=1)
        floor = cache(partial(self._floor, backbone.loaded.judge.backbone))
        steps = [
            ("teach", self.taught, {}, "teach"),
            ("teach --from", self.added, {"from_judge": first}, "teach"),
            *((name, self.tested, {"judge": first}, name) for name in ("replay", "label", "score")),
            ("score, another judge", self.tested, {"judge": second}, "score"),
            ("calibrate", self.tested, {"judge": first}, "calibrate"),
            *((name, self.tested, {}, name) for name in ("audit", "split", "shard", "inspect")),
            *[("review", self.tested, {"judge": first}, "review")] * in_python,
        ]
        for name, episodes, more, cached_as in steps:
            run = partial(self._call if in_python else self._type, name.split()[0].rstrip(","), episodes)
            with patch.dict(os.environ, EGOTSR_CACHE=str(work / "caches" / cached_as)):
                seconds = _seconds(partial(run, work / name, **more))
            yield name, seconds, floor(episodes, name not in ("split", "shard", "inspect"))

    def _call(self, command: str, episodes: str, out: Path, **more: Path) -> None:
        CALLS[command](self.source, out=out, selection=Selection(task=TASK, episodes=episodes), **more)

    def _type(self, command: str, episodes: str, out: Path, **more: Path) -> None:
        words = [command, self.source, "--task", TASK, "--episodes", episodes]
        words += [f"--{key.removesuffix('_judge')}={value}" for key, value in more.items()]
        words += ["--out", out] * (command != "inspect")
        if (
            ran := subprocess.run([sys.executable, "-m", "egotsr_ros", *words], capture_output=True)
        ).returncode:
            sys.exit(ran.stderr.decode())

    def _floor(self, backbone: Callable, episodes: str, encoding: bool) -> float:
        """Decode the sampled frames, and pass each through the backbone, with an episode on each core."""

        def see(episode) -> None:
            deque((encoding and backbone([frame.image]) for frame in episode.frames(DEFAULT_RATE)), 0)

        listed = open_episodes(self.source, Selection(episodes=episodes))
        with ThreadPoolExecutor(count_cores()) as pool:
            return _seconds(lambda: list(pool.map(see, listed)))


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
