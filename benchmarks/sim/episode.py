"""One seeded run of the policy in the world."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .policy import DAMAGE, HOME, plan
from .scene import TIMESTEP, random_scene, shifted
from .truth import Truth
from .world import World

_STEPS_PER_LOOK = 5


class Episode:
    """Each (seed, index) has a random stream of its own, and the frame rate does not change what happens."""

    def __init__(
        self, seed: int, index: int, task: str, mishap: str = "", shift: bool = False, vase: bool = False
    ) -> None:
        self.rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(index,)))
        scene = random_scene(self.rng, task, cluttered=mishap == "wrong")
        scene = replace(scene, vase=vase or mishap == DAMAGE)
        self.mishap = mishap
        self.plan = plan(scene, self.rng, mishap=mishap)
        self.world = World(shifted(scene, self.rng) if shift else scene, HOME)
        self.truth = Truth(self.world)
        self.ends: list[float] = []  # when each subtask was finished, if it still is

    @property
    def succeeded(self) -> bool:
        return self.truth.completion == 1 and self.mishap != DAMAGE

    def run(self, fps: int) -> Iterator[float]:
        """Play the episode, pausing at each frame to yield its time."""
        frame = 0
        for step, pose in enumerate(self.plan.poses):
            if step == round(frame / fps / TIMESTEP):
                yield frame / fps
                frame += 1
            if self.mishap == DAMAGE and step == round(self.plan.onset / TIMESTEP):
                self.world.knock()
            self.world.step(pose)
            if (step + 1) % _STEPS_PER_LOOK == 0:
                self.truth.update()
                placed = self.truth.placed
                self.ends = (self.ends + [self.world.time] * placed)[:placed]
