"""A judge for `Watch` that reads a number, and pictures that show one."""

import time
from types import SimpleNamespace

import numpy as np
from support.cards import write_weightless
from support.judges import Oracle, ladder_tracker
from support.recordings import number_of, numbered

from egotsr_ros.core import Frame
from egotsr_ros.judges.card import find_card
from egotsr_ros.workflows.monitor import Monitor

HURRY = 5
"""The trackers' time passes this much faster than the tests'."""
NOISE = np.random.default_rng(0)


class Painted(Monitor):
    """Real trackers, whose judge reads the percentage that is painted on a picture."""

    min_image_size = None

    def __init__(self, folder):
        super().__init__("paint", SimpleNamespace(card=find_card(write_weightless(folder))))
        self.slowness, self.seen = 0.0, []

    def use_threads(self, threads):
        pass

    def start(self, task):
        tracker = ladder_tracker(Oracle(), task)

        def update(frame):
            self.seen.append(number_of(frame.image))
            time.sleep(self.slowness)
            return tracker.update(Frame(HURRY * frame.time, self.seen[-1] / 100))

        return SimpleNamespace(update=update)


def picture(percent, noisy=True):
    (image,) = numbered(1, round(percent))
    image[:2, :2] = NOISE.integers(256, size=(2, 2, 3)) * noisy
    return image
