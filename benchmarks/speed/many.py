"""Gives the time and the peak memory of `score`, `label` and `split` on very many short episodes.

python -m benchmarks.speed.many --episodes 1000 10000
"""

import argparse
import os
import shutil

from egotsr_ros.assets import DEMO_EPISODE, DEMO_JUDGE
from egotsr_ros.core.output import scratch
from egotsr_ros.data.sources import open_episodes

from ..shifts.long import report
from .recordings import write_video


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed.many", description=__doc__)
    parser.add_argument("--episodes", type=int, nargs="+", default=[1000, 10000])
    for count in parser.parse_args().episodes:
        with scratch() as folder:
            os.environ["EGOTSR_CACHE"], runs = str(folder / "cache"), folder / "runs"
            images = [one.image for one in open_episodes(DEMO_EPISODE)[0].frames(1)]
            write_video("libx264", (320, 240), "veryfast", folder / "run", images[-1:] * 10)
            runs.mkdir()
            for number in range(count):
                shutil.copy(folder / "run.mp4", runs / f"run_{number}.mp4")
            print(f"{count} episodes", flush=True)
            for command in ("score", "label", "split"):
                report(command, runs, "--judge", DEMO_JUDGE, "--rate", 1, "--out", folder / command)


if __name__ == "__main__":
    main()
