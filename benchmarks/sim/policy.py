"""The scripted policy: smooth moves between poses (x, y, z, yaw, finger opening) planned from the scene."""

from collections.abc import Collection, Iterator

import numpy as np

from .arm import OPEN, Vector
from .scene import TIMESTEP, TOY_RADIUS, TOYS, Scene

REST_BEFORE = 1.0
REST_AFTER = 3.0
CARRY_HEIGHT = 0.12
HOME = np.array([0.17, 0.2, 0.075, 0.0, OPEN])

# From the bin's centre, staggered so that the camera sees all three and the fingers clear the walls.
_SLOTS = np.array([(0.01, 0.082), (-0.012, 0.0), (0.01, -0.082)])
_GRIP_HEIGHT = TOY_RADIUS + 0.008
_MISS = 0.03


def _moves(
    scene: Scene, rng: np.random.Generator, toys: Collection[int], missed: int | None
) -> Iterator[tuple[float, Vector]]:
    """Seconds at nominal speed, and the pose to reach in them."""
    for toy in toys:
        x, y, yaw = scene.toys[toy] + (0, _MISS * (toy == missed), 0)
        u, v = scene.bin + _SLOTS[toy] + rng.uniform(-0.003, 0.003, 2)
        yield 1.3, np.array([x, y, CARRY_HEIGHT, yaw, OPEN])
        yield 0.7, np.array([x, y, _GRIP_HEIGHT, yaw, OPEN])
        yield 0.4, np.array([x, y, _GRIP_HEIGHT, yaw, TOY_RADIUS])
        yield 0.6, np.array([x, y, CARRY_HEIGHT, yaw, TOY_RADIUS])
        yield 1.3, np.array([u, v, CARRY_HEIGHT, 0, TOY_RADIUS])
        yield 0.6, np.array([u, v, _GRIP_HEIGHT + 0.007, 0, TOY_RADIUS])
        yield 0.3, np.array([u, v, _GRIP_HEIGHT + 0.007, 0, OPEN])
        yield 0.5, np.array([u, v, CARRY_HEIGHT, 0, OPEN])
    yield 1.0, HOME


def plan(
    scene: Scene,
    rng: np.random.Generator,
    toys: Collection[int] = range(len(TOYS)),
    missed: int | None = None,
) -> Vector:
    """One pose for each time step, from HOME back to HOME.

    The fingers close beside the `missed` toy, and the usual motion follows with nothing in them.
    """
    pace = rng.uniform(0.82, 1.06)
    parts = [np.tile(HOME, (round(REST_BEFORE / TIMESTEP), 1))]
    for seconds, goal in _moves(scene, rng, toys, missed):
        t = np.linspace(0, 1, round(seconds * pace * rng.uniform(0.9, 1.1) / TIMESTEP))[:, None]
        start = parts[-1][-1]
        parts.append(start + (goal - start) * t**2 * (3 - 2 * t))
    parts.append(np.tile(HOME, (round(REST_AFTER / TIMESTEP), 1)))
    return np.concatenate(parts)
