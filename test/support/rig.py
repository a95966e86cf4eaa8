"""A camera that paints a number, and a monitor that reads it back."""

import threading
import time
from collections import deque
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from support.graph import Image, image_message
from support.judges import Oracle, ladder_tracker
from support.recordings import number_of, numbered

from egotsr_ros import core
from egotsr_ros.nodes import qos


class Reader:
    """A monitor whose completion is the number painted on the frame, in percent."""

    engine = "paint"
    min_image_size = None
    loaded = SimpleNamespace(card=SimpleNamespace(base="the loaded model"))

    def __init__(self):
        self.tasks, self.frames, self.overrides = [], [], []
        self.threads, self.options = None, {}
        self.error = None
        self.state = core.State.ADVANCING
        self.open = threading.Event()
        self.open.set()
        self.held = False
        self.references = []
        self.reference_error = None
        self.reference_read = threading.Event()
        self.reference_read.set()

    def load(self, judge, device, **options):
        self.options = options
        return self

    def use_threads(self, threads):
        self.threads = threads

    def override(self, overrides):
        self.overrides.append(overrides)

    def start(self, task, **reference):
        self.tasks.append(task)
        if reference:
            self.references.append(reference)
            self.reference_read.wait()
            if self.reference_error:
                raise self.reference_error
        return self

    def update(self, frame):
        self.frames.append(frame)
        self.held = not self.open.is_set()
        self.open.wait()
        if self.error:
            raise self.error
        completion = number_of(frame.image) / 100
        finished = int(completion * len(self.tasks[-1].subtasks))
        return core.Progress(
            frame.time,
            completion,
            0.9,
            self.state,
            1,
            "drop it",
            finished_subtasks=finished,
            remaining=10 * (1 - completion),
        )


class Tracking(Reader):
    """A monitor with real trackers, whose judge reads the number."""

    def start(self, task, **reference):
        tracker = ladder_tracker(Oracle(), task)
        return SimpleNamespace(
            update=lambda frame: tracker.update(replace(frame, image=number_of(frame.image) / 100)),
            override=tracker.override,
        )


class Camera:
    def __init__(self, graph, topic="cam", kind=Image, reliable=True, size=(64, 48), node=None):
        self.number, self.delay, self.stamped, self.spoil = 40, 0.0, True, None
        self.frozen = False
        """Whether it repeats one picture exactly. Otherwise a corner has a sensor's noise."""
        self._noise = np.random.default_rng(0)
        self._graph, self._kind, self._size = graph, kind, size
        self._publisher = (node or graph.user).create_publisher(kind, topic, qos.camera(reliable))
        self.timer = graph.user.create_timer(0.03, self._publish)

    def remove(self):
        self._graph.user.destroy_timer(self.timer)
        self._graph.user.destroy_publisher(self._publisher)

    def _publish(self):
        (image,) = numbered(1, self.number, *self._size)
        if not self.frozen:
            image[:2, :2] = self._noise.integers(256, size=(2, 2, 3))
        message = image_message(image, self._kind)
        message.header.frame_id = "lens"
        if self.stamped:
            stamp = message.header.stamp
            stamp.sec, stamp.nanosec = divmod(int((time.time() - self.delay) * 1e9), 10**9)
        if self.spoil:
            self.spoil(message)
        self._publisher.publish(message)


class Shift(Camera):
    """Plays a script of numbers, ten to each second of its stamps, and so three times faster than life."""

    def __init__(self, graph, **options):
        super().__init__(graph, **options)
        self.number, self.stamped, self.spoil = 0, False, self._stamp
        self._script, self._frames = deque(), 0

    def play(self, *numbers):
        """Return when they have all been shown. The last one stays."""
        self._script.extend(round(100 * number) for part in numbers for number in part)
        self._graph.until(lambda: not self._script)

    def _stamp(self, message):
        self._frames += 1
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(self._frames * 10**8, 10**9)
        if self._script:
            self.number = self._script.popleft()


def answer(graph, call):
    graph.until(lambda: call.answer is not None)
    return call.wait()


def shows(percent):
    return lambda message: message.valid and round(message.completion * 100) == percent


def says(state, text=""):
    return lambda message: message.state == state and text in message.status
