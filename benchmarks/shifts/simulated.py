"""Shifts in one simulated world, whose arm itself puts the toys back in new places."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..failures.trials import RATE
from ..sim.camera import HEIGHT, WIDTH, mujoco, photograph
from ..sim.policy import HOME, REST_AFTER, REST_BEFORE, RETRY, go_home, plan, put_back
from ..sim.scene import TIMESTEP, random_scene
from ..sim.truth import Truth
from ..sim.world import World
from .film import Cut, Film

MISHAPS = ("", "", RETRY, "", "missed", "", "dropped", "", "undone", "", "freeze", "")
JITTER = 0.01
"""Metres by which a toy's start differs between attempts."""


def make(task: str, attempts: int, path: Path, failures: bool, seed: int) -> None:
    rng = np.random.default_rng(seed)
    scene = random_scene(rng, task)
    world, film, steps = World(scene, HOME), Film(path, rng), 0
    toys = range(len(scene.layout.goals))
    with mujoco.Renderer(world.model, HEIGHT, WIDTH) as renderer:

        def play(poses: np.ndarray) -> np.ndarray:
            nonlocal steps
            for pose in poses:
                if steps % round(1 / RATE / TIMESTEP) == 0:
                    film.add([photograph(world, renderer)])
                world.step(pose)
                steps += 1
            return poses[-1]

        def wait(pose: np.ndarray) -> None:
            play(pose[None].repeat(round(1 / RATE / TIMESTEP), 0))
            film.add([photograph(world, renderer)] * round(film.idle() * RATE))

        for number in range(attempts):
            mishap = MISHAPS[number % len(MISHAPS)] if failures else ""
            places = np.array([world.position(toy)[:2] for toy in range(len(scene.toys))])
            planned = plan(replace(scene, layout=replace(scene.layout, starts=places)), rng, mishap=mishap)
            poses = planned.poses if mishap == "freeze" else planned.poses[: -round(REST_AFTER / TIMESTEP)]
            start, pose = film.time, play(poses)
            end = start + planned.onset if mishap == "freeze" else film.time
            truth = Truth(world)
            truth.update()
            film.cuts.append(Cut(mishap or "good", start + REST_BEFORE, end, bool(truth.completion == 1)))
            wait(pose)
            if mishap == "freeze":
                pose = play(np.tile(np.append(pose[:4], HOME[4]), (round(1 / TIMESTEP), 1)))
            for toy in reversed(toys):
                home = scene.layout.starts[toy]
                if np.linalg.norm(world.position(toy)[:2] - home) > 3 * JITTER:
                    target = np.append(home + rng.uniform(-JITTER, JITTER, 2), scene.toys[toy].half_height)
                    pose = play(put_back(scene, rng, pose, world.position(toy), target))
            wait(play(go_home(rng, pose)))
    film.close()
