"""Times `egotsr watch` on a loopback MJPEG stream of the demo's episode, beside `egotsr bench`.

python -m benchmarks.watch_speed

Both take one thread, and `Watch` with four cameras takes all.
The figure by CPU counts all of the command's threads, and holds on a busy computer.
"""

import argparse
import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import numpy as np
import psutil

from egotsr_ros.assets import DEMO_EPISODE, DEMO_JUDGE
from egotsr_ros.data.images import encode_jpeg
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.workflows.bench import bench
from egotsr_ros.workflows.watch import Watch

WARM_UP = 10
"""Estimates."""


class Camera(BaseHTTPRequestHandler):
    """The path is the frames a second. Bytes after each JPEG's end stand in for a sensor's noise."""

    def do_GET(self) -> None:
        frames = list(open_episodes(DEMO_EPISODE)[0].frames())
        times, jpegs = [one.time for one in frames], [encode_jpeg(one.image) for one in frames]
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=cut\r\n\r\n")
        start = time.monotonic()
        with suppress(OSError):
            for number in count():
                at = number / int(self.path[1:])
                time.sleep(max(0.0, start + at - time.monotonic()))
                jpeg = jpegs[np.searchsorted(times, at % times[-1])] + b"%d" % number
                part = b"--cut\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
                self.wfile.write(part % (len(jpeg), jpeg))


def measure(url: str, judge: str, seconds: float) -> str:
    command = [sys.executable, "-m", "egotsr_ros", "watch", url, "--judge", judge, "--threads", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        lines = (line for line in map(json.loads, process.stdout) if line.get("valid"))
        first, ages = [next(lines) for _ in range(WARM_UP)][-1], []
        before = sum(psutil.Process(process.pid).cpu_times()[:2])
        while (line := next(lines))["time"] < first["time"] + seconds:
            ages.append(line["age"])
        spent = sum(psutil.Process(process.pid).cpu_times()[:2]) - before
        process.terminate()
        process.communicate()
    usual, worst = 1000 * np.percentile(ages, [50, 99])
    return (
        f"{len(ages) / seconds:.1f} estimates a second, {len(ages) / spent:.0f} a CPU second; "
        f"age {usual:.0f} ms, p99 {worst:.0f} ms"
    )


def with_cameras(judge: str, cameras: int, seconds: float) -> str:
    """Show `Watch` so many raw cameras at 30 Hz, on all cores."""
    images, judged = [one.image for one in open_episodes(DEMO_EPISODE)[0].frames()], set()
    with Watch(judge, allow_repeats=True) as watch:
        start = time.monotonic()
        for number in range(round(30 * seconds)):
            time.sleep(max(0.0, start + number / 30 - time.monotonic()))
            if (estimate := watch.progress) and estimate.valid:
                judged.add(estimate.time)
            watch.show(*[images[number // 3 % len(images)]] * cameras)
    return f"{len(judged) / seconds:.1f} estimates a second"


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.watch_speed", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--judge", default=str(DEMO_JUDGE), help="(the demo's head)")
    parser.add_argument("--seconds", type=float, default=10.0, help="for each measurement (10)")
    args = parser.parse_args()
    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for fps in (30, 200):
            url = f"http://127.0.0.1:{server.server_port}/{fps}"
            print(f"watch, {fps} frames a second: {measure(url, args.judge, args.seconds)}", flush=True)
        server.shutdown()
    print(f"Watch, four cameras: {with_cameras(args.judge, 4, args.seconds)}")
    rate = bench(args.judge, seconds=args.seconds, threads=1)["estimates_per_second"]["judge"]
    print(f"bench: {rate:g} estimates a second")


if __name__ == "__main__":
    main()
