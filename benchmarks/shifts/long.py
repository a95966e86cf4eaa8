"""Times `score` and `split` on a bag of some hours, and gives their peak memory.

python -m benchmarks.shifts.long --hours 1 8

The bag repeats the demo's episode as JPEGs at 3 Hz, with its reset played backwards and a wait of 20 s.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

from egotsr_ros.assets import DEMO_EPISODE, DEMO_JUDGE
from egotsr_ros.core.output import scratch
from egotsr_ros.data.images import encode_jpeg
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.reports.bag import GAP, PICTURE, Bag, header, picture, serialize

RATE = 3


def write(path: Path, hours: float) -> int:
    """Return how many attempts it holds in full."""
    work = [encode_jpeg(frame.image) for frame in open_episodes(DEMO_EPISODE)[0].frames(RATE)]
    period, count = work + work[::-2] + work[:1] * 20 * RATE, round(hours * 3600 * RATE)
    with closing(Bag(path)) as bag:
        for index, jpeg in enumerate(islice(cycle(period), count)):
            now = GAP + index / RATE
            bag.write(now, "/camera/compressed", PICTURE, serialize(PICTURE, picture(header(now), jpeg)))
    return (count + len(period) - len(work)) // len(period)


def report(command: str, *words: object) -> None:
    """Run a command, and print its time and its peak memory."""
    started = time.monotonic()
    child = subprocess.Popen([sys.executable, "-m", "egotsr_ros", command, *map(str, words)])
    used = os.wait4(child.pid, 0)[2]
    seconds, cpu = time.monotonic() - started, used.ru_utime + used.ru_stime
    print(f"{command}: {seconds:.0f} s, {cpu:.0f} s of CPU, {used.ru_maxrss / 1024:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.shifts.long", description=__doc__)
    parser.add_argument("--hours", type=float, nargs="+", default=[1, 8])
    for hours in parser.parse_args().hours:
        with scratch() as folder:
            print(f"{hours:g} h, {write(folder / 'shift', hours)} attempts", flush=True)
            for command, *more in (("split",), ("score", "--judge", DEMO_JUDGE)):
                report(command, folder / "shift", *more, "--out", folder / command)


if __name__ == "__main__":
    main()
