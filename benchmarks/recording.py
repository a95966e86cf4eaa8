"""Measures what record:=DIR costs the judge node, and what kill -9 loses, on the demo's looping camera.

python benchmarks/recording.py [--size 640 480] [--seconds 30] [--rounds 3]
"""

import argparse
import json
import logging
import statistics
import tempfile
import time
from pathlib import Path

import psutil
import rclpy
from fault_rig import Rig
from looping_camera import LoopingCamera

from egotsr_ros.data.sources import open_episodes
from egotsr_ros.data.sources.rosbag.opening import open_storage
from egotsr_ros.nodes.client import Client
from egotsr_ros.nodes.messages import seconds
from egotsr_ros.nodes.startup.isolation import isolate


def run(rig: Rig, duration: float, record: bool) -> dict[str, float]:
    """Follow the camera under a goal, and then kill the judge some seconds into an attempt."""
    with (
        tempfile.TemporaryDirectory() as folder,
        rig.nodes(record=folder * record, threads="1") as (nodes, _),
    ):
        judge = psutil.Process(nodes.processes["judge"].pid)
        rig.begin()
        rig.heard.clear()
        started, cpu = time.monotonic(), sum(judge.cpu_times()[:2])
        rig.wait(duration)
        spent, cpu = time.monotonic() - started, sum(judge.cpu_times()[:2]) - cpu
        ages = {seconds(one.header.stamp): one.age for one in reversed(rig.heard)}
        figures = {
            "estimates_per_second": len(ages) / spent,
            "age_p50": statistics.median(ages.values()),
            "cpu_ms_per_estimate": 1000 * cpu / len(ages),
            "judge_mb": judge.memory_info().rss / 1e6,
        }
        if record:
            rig.begin()
            judge.kill()
            killed = time.time()
            judge.wait()
            files = sorted(Path(folder).rglob("*.mcap"), key=lambda file: file.stat().st_mtime)
            last = max(at for channel, at, _ in open_storage(files[-1]).scan() if "Image" in channel.kind)
            episodes = open_episodes([file.parent for file in files])
            figures["lost_seconds"] = killed - last / 1e9
            pictures = sum(
                1 for file in files for one, *_ in open_storage(file).scan() if "Image" in one.kind
            )
            figures["kb_per_picture"] = sum(file.stat().st_size for file in files) / 1e3 / pictures
            figures["share_that_open"] = sum(bool(list(one.frames(1))) for one in episodes) / len(files)
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="It prints each round's figures.")
    parser.add_argument("--size", type=int, nargs=2, default=(640, 480), help="of the raw 30 Hz camera")
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--rounds", type=int, default=3, help="each has a run without recording and one with")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    isolate()
    rclpy.init(args=[])
    node = rclpy.create_node("benchmark")
    with Client() as client:
        rig = Rig(node, LoopingCamera(node), client)
        rig.camera.size = tuple(args.size)
        for record in (False, True) * args.rounds:
            figures = {name: round(value, 3) for name, value in run(rig, args.seconds, record).items()}
            print(json.dumps({"record": record, **figures}), flush=True)
    rclpy.shutdown()


if __name__ == "__main__":
    main()
