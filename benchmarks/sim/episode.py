"""One seeded run of the policy in the world."""

from collections.abc import Iterator

import numpy as np

from .policy import HOME, plan
from .scene import TIMESTEP, random_scene
from .truth import Truth
from .world import World


class Episode:
    """Each (seed, index) has a random stream of its own, and the frame rate does not change what happens."""

    def __init__(self, seed: int, index: int, missed: int | None = None) -> None:
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(index,)))
        scene = random_scene(rng)
        self._poses = plan(scene, rng, missed=missed)
        self.world = World(scene, HOME)
        self.truth = Truth(self.world)
        self.ends: list[float] = []  # when each toy first lay in the bin

    def run(self, fps: int) -> Iterator[float]:
        """Play the episode, pausing at each frame to yield its time."""
        frame = 0
        for step, pose in enumerate(self._poses):
            if step == round(frame / fps / TIMESTEP):
                yield frame / fps
                frame += 1
            self.world.step(pose)
            self.truth.update()
            if self.truth.placed > len(self.ends):
                self.ends.append(self.world.time)
