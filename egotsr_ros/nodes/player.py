"""The player node: publishes a recording as a camera would, at the recording's own speed."""

import array
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from rclpy.time import Time
from sensor_msgs.msg import Image

from egotsr_ros import core
from egotsr_ros.core import Episode, SourceError
from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.models.card import read_card
from egotsr_ros.nodes import qos
from egotsr_ros.nodes.base import BaseNode
from egotsr_ros.nodes.settings import PLAYER_TOPIC, Settings

SETTLE_SECONDS = 0.3
"""For DDS to connect both ends before the first frame, and to deliver the last."""


class PlayerNode(BaseNode):
    """Waits for a subscriber, then plays each chosen episode on `camera/image_raw`."""

    def __init__(self, **options: Any) -> None:
        super().__init__("player", required="bag", **options)
        self.episodes = _open(self.settings)
        self.started: float | None = None
        """The stamp, in seconds, of time 0 of the episode being played."""
        self.finished = False
        self._failure: Exception | None = None
        self._stop = threading.Event()
        self._images = self.create_publisher(Image, PLAYER_TOPIC, qos.camera(reliable=True))
        self.repeat(0.2, self._raise_failure)
        thread = threading.Thread(target=self._run, name="player", daemon=True)
        thread.start()
        self.cleanup.callback(thread.join)
        self.cleanup.callback(self._stop.set)

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _run(self) -> None:
        try:
            while not self._images.get_subscription_count():
                if self._stop.wait(0.05):
                    return
            self._stop.wait(SETTLE_SECONDS)
            self._play_all()
            while self.settings.loop and not self._stop.is_set():
                self._play_all()
            if not self._stop.wait(SETTLE_SECONDS):
                self.get_logger().info("the recording has ended")
            self.finished = True
        except Exception as error:
            self._failure = error

    def _play_all(self) -> None:
        failures = 0
        for episode in self.episodes:
            if self._stop.is_set():
                return
            try:
                self._play(episode)
            except SourceError as error:
                failures += 1
                if failures == len(self.episodes):
                    raise
                self.get_logger().warning(f"skipping the rest of {episode.name}: {error}")

    def _play(self, episode: Episode) -> None:
        self.get_logger().info(f"playing {episode.name} ({episode.camera}, {episode.seconds:.1f} s)")
        began = None
        for frame in episode.frames():
            if began is None or self.started is None:
                began, self.started = time.monotonic() - frame.time, time.time() - frame.time
            if self._stop.wait(max(0.0, began + frame.time - time.monotonic())):
                return
            self._images.publish(image_message(frame.image, self.started + frame.time))
        if began is not None:
            self._stop.wait(max(0.01, began + episode.seconds - time.monotonic()))


def _open(settings: Settings) -> list[Episode]:
    """Open the camera that was asked for, else the one that the judge was taught on, else the usual."""
    sources, episodes = [Path(settings.bag)], settings.episodes or None
    if settings.judge and not settings.camera and (taught := read_card(Path(settings.judge)).camera):
        with suppress(SourceError):
            return open_episodes(sources, Selection(camera=taught, episodes=episodes))
    return open_episodes(sources, Selection(camera=settings.camera or None, episodes=episodes))


def image_message(image: core.Image, stamp: float) -> Image:
    """Return an RGB picture as a camera would publish it at `stamp` seconds."""
    height, width = image.shape[:2]
    message = Image(height=height, width=width, encoding="rgb8", step=3 * width)
    message.header.stamp = Time(nanoseconds=round(stamp * 1e9)).to_msg()
    message.header.frame_id = "camera"
    message.data = array.array("B", image.tobytes())
    return message
