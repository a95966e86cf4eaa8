"""A small policy on the simulator's state, which predicts a chunk of the hand's next poses."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.sim.arm import Vector
from benchmarks.sim.episode import Episode
from benchmarks.sim.policy import HOME
from benchmarks.sim.scene import TIMESTEP
from benchmarks.sim.world import World

from .demonstrations import FPS, TASK

CHUNK, EXECUTED = 8, 5
"""In frames. LeRobot's usual chunk, 50 frames at 30 Hz, lasts about as long."""
STEPS, BATCH, WIDTH = 2000, 128, 128
JITTER = 0.006
"""Metres."""
SECONDS = 30
"""A rollout's limit. A good demonstration takes about 20 s."""
TICKS = round(1 / FPS / TIMESTEP)

Policy = Callable[[Vector], Vector]


class Demonstration(NamedTuple):
    """Each array has a row for each frame of the video."""

    states: Vector
    chunks: Vector
    """The coming poses, less the present one."""
    completion: Vector
    """The simulator's."""


def observe(world: World, pose: Vector) -> Vector:
    """Return the hand's height and opening, its way to the first unplaced toy and to its slot, and flags."""
    goals = world.scene.layout.goals
    toy = next((toy for toy in range(len(goals)) if not world.placed(toy)), len(goals) - 1)
    ways = np.concatenate([world.position(toy), goals[toy].slot]) - np.tile(pose[:3], 2)
    return np.array([pose[2], pose[4], *ways, world.held(toy), world.placed(toy)])


def _features(states: Vector) -> Vector:
    """A grasp is decided within centimetres, so short ways get inputs of their own."""
    return np.concatenate([states, np.tanh(states[..., 2:8] / 0.03)], axis=-1)


def _displaced(states: Vector, chunks: Vector, rng: np.random.Generator) -> tuple[Vector, Vector]:
    """Put the hand a little off its path with the same poses to come, so that the policy learns to return."""
    shift, states, chunks = rng.normal(0, JITTER, (len(states), 3)), states.copy(), chunks.copy()
    states[:, 0] += shift[:, 2]
    states[:, 2:5] -= shift * (1 - states[:, 8:9])  # A toy that is held moves along.
    states[:, 5:8] -= shift
    chunks.reshape(len(chunks), CHUNK, -1)[..., :3] -= shift[:, None]
    return states, chunks


def demonstrate(episode: Episode) -> Demonstration:
    poses, rows = episode.plan.poses[::TICKS], []
    for frame, _ in enumerate(episode.run(FPS)):
        coming = poses[np.minimum(frame + 1 + np.arange(CHUNK), len(poses) - 1)]
        state = observe(episode.world, poses[frame])
        rows.append((state, (coming - poses[frame]).ravel(), episode.truth.completion))
    return Demonstration(*map(np.array, zip(*rows, strict=True)))


def clone(states: Vector, chunks: Vector, weights: Vector, seed: int) -> Policy:
    """Fit with an L1 loss. Frames are drawn by their weight, so every method gets as many useful steps."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    drawn = rng.choice(len(states), STEPS * BATCH, p=weights / weights.sum())
    states, chunks = _displaced(states[drawn], chunks[drawn], rng)
    seen = _features(states)
    centre, spread, scale = seen.mean(0), seen.std(0) + 1e-6, chunks.std(0) + 1e-6
    inputs, targets = (torch.tensor(one).float() for one in ((seen - centre) / spread, chunks / scale))
    network = torch.nn.Sequential(
        torch.nn.Linear(inputs.shape[1], WIDTH),
        torch.nn.ReLU(),
        torch.nn.Linear(WIDTH, WIDTH),
        torch.nn.ReLU(),
        torch.nn.Linear(WIDTH, targets.shape[1]),
    )
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, STEPS)
    for batch, wanted in zip(inputs.split(BATCH), targets.split(BATCH), strict=True):
        optimizer.zero_grad()
        torch.nn.functional.l1_loss(network(batch), wanted).backward()
        optimizer.step()
        schedule.step()

    @torch.no_grad()
    def policy(state: Vector) -> Vector:
        chunk = network(torch.tensor((_features(state) - centre) / spread).float())
        return (chunk.numpy() * scale).reshape(CHUNK, -1)

    return policy


def roll_out(policy: Policy, seed: int, index: int) -> int:
    """Return how many toys are in the bin once all are, or when time is up. The simulator decides."""
    world, pose = Episode(seed, index, TASK).world, HOME
    toys = range(len(world.scene.layout.goals))
    while world.time < SECONDS and not all(map(world.placed, toys)):
        for target in pose + policy(observe(world, pose))[:EXECUTED]:
            for between in np.linspace(pose, target, TICKS + 1)[1:]:
                world.step(between)
            pose = target
    return sum(map(world.placed, toys))
