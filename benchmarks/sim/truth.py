"""True progress, read from the world's state and never from the clock or the policy's script.

Each subtask is an equal share, and counts once all before it are finished. Within a share, reaching the toy
is 40%, closing on it 10%, lifting it 10%, carrying it 25% and lowering it 10%. The last 5% is letting go.
"""

import numpy as np

from .arm import OPEN
from .world import World

_LIFT = 0.08


def _fraction(value: float) -> float:
    return min(max(value, 0.0), 1.0)


class Truth:
    """Follows one world; call `update` after each of its steps."""

    _reach: float  # the longest way there has been from the fingers to the current toy

    def __init__(self, world: World) -> None:
        self._world = world
        self._count = len(world.scene.layout.goals)
        self._radius = world.scene.toys[0].radius
        self.placed = 0  # how many toys, counted from the first, are on their goals
        self._begin()

    def update(self) -> None:
        placed = next((toy for toy in range(self._count) if not self._world.placed(toy)), self._count)
        if placed != self.placed:
            self.placed = placed
            self._begin()
        self._reach = max(self._reach, self._gap())
        self._carry = max(self._carry, self._world.beyond_goal(self.subtask_index))

    @property
    def subtask_index(self) -> int:
        return min(self.placed, self._count - 1)

    @property
    def completion(self) -> float:
        return 1.0 if self.placed == self._count else (self.placed + self._share()) / self._count

    def describe(self) -> str:
        """Say where the gripper and the toys are, in few words, since each costs training time."""
        world, toy = self._world, self.subtask_index
        name = world.scene.toys[toy].name
        if self.placed == self._count:
            place = "empty"
        elif world.held(toy):
            place = f"{'lowers' if world.beyond_goal(toy) == 0 else 'holds'} {name}"
        else:
            place = f"{'at' if self._gap() < 2 * self._radius else 'away from'} {name}"
        return f"{self.placed} placed, gripper {place}"

    def _begin(self) -> None:
        toy, layout = self.subtask_index, self._world.scene.layout
        self._reach = max(self._gap(), self._radius)
        away = np.abs(layout.starts[toy] - layout.goals[toy].centre) - layout.goals[toy].slack
        self._carry = max(float(np.linalg.norm(np.maximum(away, 0))), self._radius)

    def _gap(self) -> float:
        """The way left from the fingers to the toy: across, then down."""
        x, y, z = self._world.grip - self._world.position(self.subtask_index)
        return float(np.hypot(x, y) + max(z, 0))

    def _share(self) -> float:
        world, toy = self._world, self.subtask_index
        beyond = world.beyond_goal(toy)
        if beyond == 0:
            return 0.85 + 0.1 * (1 - _fraction(world.above_goal(toy) / _LIFT))
        if world.held(toy):
            height = _fraction((world.position(toy)[2] - world.scene.toys[toy].half_height) / _LIFT)
            return 0.5 + 0.1 * height + 0.25 * _fraction(1 - beyond / self._carry)
        closed = _fraction((OPEN - world.opening) / (OPEN - self._radius)) * (self._gap() < self._radius)
        return 0.4 * _fraction(1 - self._gap() / self._reach) + 0.1 * closed
