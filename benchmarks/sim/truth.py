"""True progress, read from the world's state and never from the clock or the policy's script.

Each toy is an equal share of the task. Within a share, reaching the toy is 40%, closing on it 10%, lifting
it 10%, carrying it to the bin 25% and lowering it 10%. The last 5% comes when it lies in the bin, let go.
"""

import numpy as np

from .arm import OPEN
from .scene import TOY_RADIUS, TOYS
from .world import World

_LIFT = 0.08


def _fraction(value: float) -> float:
    return min(max(value, 0.0), 1.0)


class Truth:
    """Follows one world; call `update` after each of its steps."""

    _reach: float  # the longest way there has been from the fingers to the current toy

    def __init__(self, world: World) -> None:
        self._world = world
        self.placed = 0  # how many of TOYS, counted from the first, are in the bin
        self._begin()

    def update(self) -> None:
        placed = next((toy for toy in range(len(TOYS)) if not self._world.in_bin(toy)), len(TOYS))
        if placed != self.placed:
            self.placed = placed
            self._begin()
        self._reach = max(self._reach, self._gap())

    @property
    def subtask_index(self) -> int:
        return min(self.placed, len(TOYS) - 1)

    @property
    def completion(self) -> float:
        return 1.0 if self.placed == len(TOYS) else (self.placed + self._share()) / len(TOYS)

    def _begin(self) -> None:
        self._reach = max(self._gap(), TOY_RADIUS)
        self._carry = max(self._world.beyond_bin(self.subtask_index), TOY_RADIUS)

    def _gap(self) -> float:
        """The way left from the fingers to the toy: across, then down."""
        x, y, z = self._world.grip - self._world.position(self.subtask_index)
        return float(np.hypot(x, y) + max(z, 0))

    def _share(self) -> float:
        world, toy = self._world, self.subtask_index
        height = _fraction((world.position(toy)[2] - TOY_RADIUS) / _LIFT)
        beyond = world.beyond_bin(toy)
        if beyond == 0:
            return 0.85 + 0.1 * (1 - height)
        if world.held(toy):
            return 0.5 + 0.1 * height + 0.25 * _fraction(1 - beyond / self._carry)
        closed = _fraction((OPEN - world.opening) / (OPEN - TOY_RADIUS)) if self._gap() < TOY_RADIUS else 0
        return 0.4 * _fraction(1 - self._gap() / self._reach) + 0.1 * closed
