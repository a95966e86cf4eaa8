"""Runs the nodes for a long time on the demo episode, and reports whether the judge's memory grows.

python benchmarks/soak.py --judge CKPT --minutes 30
"""

import argparse
import json
import math
import sys
import time
from collections.abc import Sequence

import numpy as np
import psutil
import rclpy
from live import MONITOR, PATIENCE, judge_bytes, running
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from egotsr_ros.assets import DEMO_EPISODE, DEMO_JUDGE
from egotsr_ros.core import EgotsrError
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.models.card import find_card, read_card
from egotsr_ros.msg import Progress
from egotsr_ros.nodes import qos
from egotsr_ros.nodes.client import Client
from egotsr_ros.nodes.messages import seconds
from egotsr_ros.nodes.player import image_message
from egotsr_ros.nodes.startup.isolation import isolate

TOPIC = "/camera/image_raw"
RATE = 30.0
GOAL_PERIOD = 20.0
SAMPLE_PERIOD = 1.0
WARM_UP = 0.2
"""The share of the run in which caches and allocators settle. It does not count towards the slope."""


class Traffic:
    """A camera that loops the demo episode, and subscribers that count what comes back."""

    def __init__(self, node: Node) -> None:
        self.counts = dict.fromkeys(("frames_sent", "estimates", "valid_estimates", "overlays", "goals"), 0)
        (episode,) = open_episodes([DEMO_EPISODE])
        self._frames = list(episode.frames())
        self._times = np.array([frame.time for frame in self._frames])
        self._seconds = episode.seconds
        self._stamp = 0.0
        self._camera = node.create_publisher(Image, TOPIC, qos.camera(reliable=True))
        node.create_timer(1 / RATE, self._publish)
        node.create_subscription(Progress, "/egotsr/progress", self._on_progress, qos.EVENTS)
        node.create_subscription(CompressedImage, "/egotsr/overlay/compressed", self._on_overlay, 1)

    def _publish(self) -> None:
        if self._camera.get_subscription_count():
            at = self.counts["frames_sent"] / RATE % self._seconds
            frame = self._frames[np.abs(self._times - at).argmin()]
            self._camera.publish(image_message(frame.image, time.time()))
            self.counts["frames_sent"] += 1

    def _on_progress(self, message: Progress) -> None:
        if (stamp := seconds(message.header.stamp)) > self._stamp:
            self._stamp = stamp
            self.counts["estimates"] += 1
            self.counts["valid_estimates"] += message.valid

    def _on_overlay(self, _: CompressedImage) -> None:
        self.counts["overlays"] += 1


def memory_figures(samples: Sequence[tuple[float, float]]) -> dict[str, float]:
    """Summarize (seconds into the run, resident megabytes)."""
    warm = [sample for sample in samples if sample[0] >= WARM_UP * samples[-1][0]]
    if len(warm) < 3:
        raise EgotsrError("the run was too short to show a trend: raise --minutes")
    times, sizes = np.array(warm).T
    figures = {
        "rss_after_warm_up_mb": sizes[0],
        "rss_at_end_mb": sizes[-1],
        "rss_slope_mb_per_hour": np.polyfit(times / 3600, sizes, 1)[0],
    }
    return {name: round(float(value), 1) for name, value in figures.items()}


def spin(node: Node, launcher: psutil.Popen, duration: float) -> None:
    """Run the camera and the subscribers for this many seconds."""
    end = time.monotonic() + duration
    while time.monotonic() < end:
        rclpy.spin_once(node, timeout_sec=0.1)
    if launcher.poll() is not None:
        raise EgotsrError(f"the nodes ended with status {launcher.returncode}")


def soak(judge: str, device: str, minutes: float) -> dict[str, object]:
    """The minutes count from the first estimate."""
    instruction = (find_card(judge).tasks or read_card(DEMO_JUDGE).tasks)[0].instruction
    arguments = [f"judge:={judge}", f"device:={device}", f"image_topic:={TOPIC}", f"task:={instruction}"]
    isolate()
    with running([*MONITOR, *arguments]) as (node, launcher), Client() as client:
        traffic, deadline = Traffic(node), time.monotonic() + PATIENCE
        while not traffic.counts["estimates"]:
            if time.monotonic() > deadline:
                raise EgotsrError(f"the judge published no estimate in {PATIENCE:g} s")
            spin(node, launcher, SAMPLE_PERIOD)
        started, samples = time.monotonic(), []
        while (elapsed := time.monotonic() - started) < 60 * minutes:
            if elapsed >= GOAL_PERIOD * traffic.counts["goals"]:
                client.monitor(instruction)
                traffic.counts["goals"] += 1
            samples.append((elapsed, judge_bytes(launcher, "VmRSS") / 1e6))
            spin(node, launcher, SAMPLE_PERIOD)
    return {"minutes": minutes, **traffic.counts, **memory_figures(samples)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--judge", default=str(DEMO_JUDGE), help="default: the demo's")
    parser.add_argument("--minutes", type=float, default=30.0)
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    if not 0 < args.minutes < math.inf:
        parser.error("--minutes must be above 0")
    try:
        print(json.dumps(soak(args.judge, args.device, args.minutes)))
    except (EgotsrError, OSError) as error:
        print(f"soak.py: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
