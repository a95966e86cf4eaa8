"""Measures the nodes live: an episode becomes a rosbag, plays at its own speed, and is watched from here.

python benchmarks/live.py SOURCE --judge CKPT --episodes 34 [--hz 30] [--one-core] [--ros2-launch] [--json]
"""

import argparse
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import psutil
import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from egotsr_ros.cli.options import add_source_options, selection
from egotsr_ros.core import EgotsrError, Episode, State
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.judges.card import find_card
from egotsr_ros.msg import Progress
from egotsr_ros.nodes import qos
from egotsr_ros.nodes.messages import seconds
from egotsr_ros.nodes.startup.isolation import isolate

START_NANOSECONDS = 1_700_000_000 * 10**9
PATIENCE = 900.0
TOPICS = [f"/{name}/image_raw" for name in ("camera", "left", "right", "wrist")]
MONITOR = (sys.executable, "-m", "egotsr_ros", "monitor")
QUICK_DISCOVERY = Path(__file__).resolve().parents[1] / "config" / "quick_discovery.xml"


@dataclass(frozen=True)
class Sample:
    """One message about a judged frame, as the subscriber saw it."""

    stamp: float
    received: float
    message: Progress


def camera_hz(episode: Episode) -> float:
    return episode.cameras[episode.camera].frames / episode.seconds


def write_bag(path: Path, episode: Episode, repeats: int = 1, topics: Sequence[str] = TOPICS[:1]) -> None:
    """Write every frame as a raw rgb8 image to each topic, `repeats` times at even steps."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    image, header = store.types["sensor_msgs/msg/Image"], store.types["std_msgs/msg/Header"]
    with Writer(path, version=8) as writer:
        connections = [writer.add_connection(one, image.__msgtype__, typestore=store) for one in topics]
        step = 1 / (repeats * camera_hz(episode))
        for frame, again in ((frame, again) for frame in episode.frames() for again in range(repeats)):
            now = START_NANOSECONDS + round((frame.time + again * step) * 1e9)
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(now, 10**9))
            height, width, _ = frame.image.shape
            message = image(header(stamp, "camera"), height, width, "rgb8", 0, 3 * width, frame.image.ravel())
            for connection in connections:
                writer.write(connection, now, store.serialize_cdr(message, image.__msgtype__))


def judge_process(launcher: psutil.Process) -> psutil.Process:
    return next(child for child in launcher.children(recursive=True) if "__node:=judge" in child.cmdline())


def give_one_core(launcher: psutil.Process) -> None:
    """Move all of the judge node's threads to the first core, and the other processes' off it."""
    first, *rest = sorted(os.sched_getaffinity(0))
    judge = judge_process(launcher)
    for process in (psutil.Process(), launcher, *launcher.children(recursive=True)):
        for thread in process.threads():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, rest if rest and process != judge else [first])


def judge_bytes(launcher: psutil.Process, field: str) -> int:
    """Return the judge node's resident size as the kernel has it: `VmRSS` now, or `VmHWM` at its highest."""
    lines = Path(f"/proc/{judge_process(launcher).pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024


@contextmanager
def running(command: list[str]) -> Iterator[tuple[Node, psutil.Popen]]:
    """Start the nodes, with one here to watch them, and stop them as Ctrl-C does."""
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("benchmark")
    launcher = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, start_new_session=True)
    try:
        yield node, launcher
    finally:
        if launcher.poll() is None:
            os.killpg(launcher.pid, signal.SIGINT)
        launcher.wait()
        node.destroy_node()
        rclpy.shutdown()


def watch(command: list[str], duration: float, one_core: bool) -> tuple[list[Sample], dict[str, float]]:
    """Start the nodes, and listen until the recording has ended and the judge says LOST."""
    samples: list[Sample] = []

    def hear(message: Progress) -> None:
        if stamp := seconds(message.header.stamp):
            samples.append(Sample(stamp, time.time(), message))

    def ended() -> bool:
        return bool(samples) and (
            samples[-1].message.state == Progress.LOST and time.time() > samples[0].stamp + duration
        )

    with running(command) as (node, launcher):
        node.create_subscription(Progress, "/egotsr/progress", hear, qos.EVENTS)
        launched, deadline = time.time(), time.monotonic() + duration + PATIENCE

        def spin_until(done: Callable[[], object]) -> float:
            """Return the judge node's seconds of CPU time by then."""
            while not done():
                if launcher.poll() is not None or time.monotonic() > deadline:
                    raise EgotsrError("the nodes did not follow the recording to its end")
                rclpy.spin_once(node, timeout_sec=0.1)
            return sum(judge_process(launcher).cpu_times()[:2])

        before = spin_until(lambda: samples)
        if one_core:
            give_one_core(launcher)
        worked = spin_until(ended) - before
        valid = next((sample.received for sample in samples if sample.message.valid), math.nan)
        return samples, {
            "first_valid": round(valid - launched, 2),
            "judge_cpu_ms": round(1000 * worked / len({sample.stamp for sample in samples}), 1),
            "judge_peak_gb": round(judge_bytes(launcher, "VmHWM") / 1e9, 2),
        }


def summarize(samples: list[Sample], duration: float) -> dict[str, object]:
    """An estimate's age is measured here, on arrival, against the stamp of the frame that it judged."""
    firsts = [next(same) for _, same in groupby(samples, key=lambda sample: sample.stamp)]
    firsts = [sample for sample in firsts if sample.message.state != Progress.LOST]
    if len(firsts) < 3:
        raise EgotsrError(f"only {len(firsts)} estimates arrived: use a longer episode")
    stamps = np.array([sample.stamp for sample in firsts])
    ages = np.array([sample.received for sample in firsts]) - stamps
    repeats = [sample.message.age for sample in samples if sample.received <= firsts[-1].received]
    figures = {
        "seconds": duration,
        "estimates": len(firsts),
        "valid_estimates": sum(sample.message.valid for sample in firsts),
        "estimates_per_second": (len(firsts) - 1) / (firsts[-1].received - firsts[0].received),
        "age_p50": np.percentile(ages, 50),
        "age_p99": np.percentile(ages, 99),
        "age_trend": np.polyfit(stamps - stamps[0], ages, 1)[0],
        "age_p99_with_repeats": np.percentile(repeats, 99),
        "first_completion": firsts[0].message.completion,
        "last_completion": firsts[-1].message.completion,
    }
    rounded = {
        name: value if isinstance(value, int) else round(float(value), 4) for name, value in figures.items()
    }
    return {**rounded, "last_state": State(firsts[-1].message.state).name}


def measure(args: argparse.Namespace) -> dict[str, object]:
    episodes = open_episodes([args.source], selection(args))
    if len(episodes) != 1:
        raise EgotsrError(f"{args.source} has {len(episodes)} episodes: choose one with --episodes")
    episode = episodes[0]
    command = list(MONITOR)
    if args.ros2_launch:
        command = ["ros2", "launch", "egotsr_ros", "monitor.launch.py"]
    command += [f"judge:={args.judge}", f"device:={args.device}", f"precision:={args.precision}"]
    command += ["threads:=1"] if args.one_core else []
    topics = TOPICS[: args.cameras]
    command += [f"image_topic:={','.join(topics)}"] if args.cameras > 1 else []
    if args.task:
        command.append(f"task:={args.task}")
    elif len(find_card(args.judge).tasks) != 1:
        raise EgotsrError(f"{args.judge} does not have exactly one task: name one with --task")
    isolate()
    if args.quick_discovery:
        for name in ("FASTDDS", "FASTRTPS"):  # The second is Humble's and Jazzy's.
            os.environ[f"{name}_DEFAULT_PROFILES_FILE"] = str(QUICK_DISCOVERY)
    with tempfile.TemporaryDirectory() as folder:
        write_bag(Path(folder, "bag"), episode, max(1, round(args.hz / camera_hz(episode))), topics)
        samples, node = watch([*command, f"bag:={Path(folder, 'bag')}"], episode.seconds, args.one_core)
    return {"episode": episode.name, **summarize(samples, episode.seconds), **node}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Ages are in seconds. age_trend is the age gained per second: a backlog makes it positive. "
        "first_valid is the seconds from the launch, and judge_cpu_ms the node's work for each estimate.",
    )
    parser.add_argument("source", type=Path, metavar="SOURCE")
    parser.add_argument("--judge", required=True, metavar="CKPT")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--hz", type=float, default=0, help="repeat frames, to make a camera about this fast")
    parser.add_argument("--cameras", type=int, choices=range(1, 5), default=1, help="all show the same")
    parser.add_argument("--one-core", action="store_true", help="keep the whole judge node to one core")
    parser.add_argument("--ros2-launch", action="store_true", help="start the nodes with the launch file")
    parser.add_argument("--quick-discovery", action="store_true", help=f"use config/{QUICK_DISCOVERY.name}")
    parser.add_argument("--json", action="store_true")
    add_source_options(parser)
    args = parser.parse_args()
    try:
        figures = measure(args)
    except (EgotsrError, OSError) as error:
        print(f"live.py: {error}", file=sys.stderr)
        return 2
    print(
        json.dumps(figures)
        if args.json
        else "\n".join(f"{name:<22}{value}" for name, value in figures.items())
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
