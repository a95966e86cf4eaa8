"""Times `egotsr shard` on a 640x480, 30 Hz JPEG bag, beside a loop that decodes every frame.

    python benchmarks/shard_speed.py [--seconds 60] [--repeats 3] [--json]

The bag is one episode, which is the hardest to share among cores; the second is ten times as long.
Each figure is the median of whole commands, start-up included, with the bag in the page cache. Memory is
the largest sum of resident sizes over the command's process tree, sampled every 20 ms. Needs psutil.
"""

import argparse
import io
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageDraw
import psutil
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from egotsr_ros.data.shards import ShardSet

WIDTH, HEIGHT, FPS = 640, 480, 30
DISTINCT = 150
MESSAGE = "sensor_msgs/msg/CompressedImage"

DECODE_EVERYTHING = """
import io, pathlib, sys, numpy, PIL.Image
from rosbags.highlevel import AnyReader
with AnyReader([pathlib.Path(sys.argv[1])]) as bag:
    for connection, _, raw in bag.messages():
        numpy.asarray(PIL.Image.open(io.BytesIO(bag.deserialize(raw, connection.msgtype).data)))
"""


def camera_frames() -> list[bytes]:
    """Return JPEGs of a box circling a textured table, with sensor noise so that they are a real size."""
    rng = np.random.default_rng(0)
    table = PIL.Image.fromarray(rng.integers(60, 200, (30, 40, 3), np.uint8)).resize((WIDTH, HEIGHT))
    frames = []
    for angle in np.linspace(0, 2 * np.pi, DISTINCT, endpoint=False):
        picture = table.copy()
        x, y = 280 + 200 * np.cos(angle), 200 + 150 * np.sin(angle)
        PIL.ImageDraw.Draw(picture).rectangle((x, y, x + 80, y + 80), fill=(230, 30, 30))
        noisy = np.asarray(picture) + rng.integers(0, 10, (HEIGHT, WIDTH, 3), np.uint8)
        file = io.BytesIO()
        PIL.Image.fromarray(noisy).save(file, "JPEG", quality=85)
        frames.append(file.getvalue())
    return frames


def write_bag(path: Path, frames: list[bytes], seconds: int, storage: str) -> None:
    store = get_typestore(Stores.ROS2_HUMBLE)
    types = store.types
    with Writer(path, version=8, storage_plugin=StoragePlugin[storage.upper()]) as bag:
        connection = bag.add_connection("/camera/image_raw/compressed", MESSAGE, typestore=store)
        for index in range(seconds * FPS):
            now = 1_700_000_000 * 10**9 + index * 10**9 // FPS
            stamp = types["builtin_interfaces/msg/Time"](*divmod(now, 10**9))
            data = np.frombuffer(frames[index % len(frames)], np.uint8)
            message = types[MESSAGE](types["std_msgs/msg/Header"](stamp, "camera"), "jpeg", data)
            bag.write(connection, now, store.serialize_cdr(message, MESSAGE))


def measure(*arguments: str | Path) -> tuple[float, float]:
    """Run Python, and return its seconds and its process tree's peak megabytes."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL) as run:
        root = psutil.Process(run.pid)
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(one.memory_info().rss for one in (root, *root.children(recursive=True))))
            time.sleep(0.02)
    if run.returncode:
        sys.exit(f"a measured command failed with status {run.returncode}")
    return time.perf_counter() - start, peak / 1e6


def compare(frames: list[bytes], seconds: int, storage: str, repeats: int) -> dict[str, dict[str, float]]:
    runs: dict[str, list[tuple[float, float]]] = {"egotsr shard": [], "decode everything": []}
    with tempfile.TemporaryDirectory() as folder:
        bag, out = Path(folder, "bag"), Path(folder, "shards")
        write_bag(bag, frames, seconds, storage)
        os.sync()  # Or the bag's own writing would be charged to the first command.
        for _ in range(repeats):
            runs["egotsr shard"].append(
                measure("-m", "egotsr_ros", "shard", bag, "--task", "move", "--out", out)
            )
            (record,) = ShardSet.open(out).episodes("all")
            if len(record.times) != 3 * seconds:
                sys.exit(f"{len(record.times)} frames were stored, not {3 * seconds}")
            shutil.rmtree(out)
            runs["decode everything"].append(measure("-c", DECODE_EVERYTHING, bag))
    results = {}
    for name, figures in runs.items():
        taken = statistics.median(taken for taken, _ in figures)
        peak = max(peak for _, peak in figures)
        results[name] = {"seconds": taken, "times_real_time": seconds / taken, "peak_megabytes": peak}
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=int, default=60, help="length of the shorter bag")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--storage", choices=["mcap", "sqlite3"], default="mcap")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    frames = camera_frames()
    lengths = (args.seconds, 10 * args.seconds)
    results = {length: compare(frames, length, args.storage, args.repeats) for length in lengths}
    short, long = (results[length]["egotsr shard"]["seconds"] for length in lengths)
    kilobytes = statistics.mean(map(len, frames)) / 1000
    if args.json:
        print(json.dumps({"frame_kilobytes": kilobytes, "growth": long / short, "bags": results}, indent=2))
        return
    print(f"{WIDTH}x{HEIGHT} at {FPS} Hz, {kilobytes:.0f} kB JPEGs, {args.storage}, {os.cpu_count()} cores\n")
    print("| bag | command | seconds | times real time | peak MB |\n|---|---|---|---|---|")
    for length, commands in results.items():
        for name, figures in commands.items():
            taken, speed, peak = figures.values()
            print(f"| {length} s | {name} | {taken:.1f} | {speed:.1f} | {peak:.0f} |")
    print(f"\nAt ten times the length, sharding takes {long / short:.1f} times as long.")


if __name__ == "__main__":
    main()
