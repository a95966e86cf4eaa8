"""The scripted policy and its mishaps: smooth moves between poses (x, y, z, yaw, finger opening)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .arm import OPEN, Vector
from .scene import TIMESTEP, Scene

REST_BEFORE = 1.0
REST_AFTER = 3.0
HOME = np.array([0.17, 0.2, 0.075, 0.0, OPEN])
FAILURES = ("missed", "dropped", "undone", "freeze", "wander", "wrong", "covered")
RETRY = "retry"
"""A missed grasp that the policy notices and makes good."""
DAMAGE = "knocked"
"""The task is done, but the vase is swept off the table on the way."""
AFTERMATH = 8.0
"""How long a freeze, a wander or a covered lens goes on, in seconds."""

_MISS = 0.034


@dataclass(frozen=True)
class Move:
    seconds: float  # at nominal speed
    pose: Vector
    wrong: bool = False  # whether a viewer can tell, from this move's start, that something is amiss


@dataclass(frozen=True)
class Plan:
    poses: Vector  # one for each time step
    onset: float | None  # when the mishap becomes visible


def _transfer(scene: Scene, source: Vector, yaw: float, target: Vector) -> list[Move]:
    """Reach, descend, close, lift, carry, lower, open and rise."""
    shut, high = scene.toys[0].radius, max(goal.slot[2] for goal in scene.layout.goals) + 0.09
    (x, y, z), (u, v, w) = source, target
    return [
        Move(1.3, np.array([x, y, high, yaw, OPEN])),
        Move(0.7, np.array([x, y, z + 0.008, yaw, OPEN])),
        Move(0.4, np.array([x, y, z + 0.008, yaw, shut])),
        Move(0.6, np.array([x, y, high, yaw, shut])),
        Move(1.3, np.array([u, v, high, 0, shut])),
        Move(0.6, np.array([u, v, w + 0.013, 0, shut])),
        Move(0.3, np.array([u, v, w + 0.013, 0, OPEN])),
        Move(0.5, np.array([u, v, high, 0, OPEN])),
    ]


def _marked(moves: Sequence[Move], index: int) -> list[Move]:
    return [replace(move, wrong=place == index) for place, move in enumerate(moves)]


def _subtask(scene: Scene, rng: np.random.Generator, toy: int, mishap: str) -> list[Move]:
    def start(index: int) -> Vector:
        return np.array([*scene.layout.starts[index], scene.toys[index].half_height])

    target, yaw = scene.layout.goals[toy].slot + np.append(rng.uniform(-0.003, 0.003, 2), 0), scene.yaws[toy]
    usual = _transfer(scene, start(toy), yaw, target)
    beside = start(toy) + np.array([rng.choice([-_MISS, _MISS]), 0, 0])
    missed = _marked(_transfer(scene, beside, yaw, target), 3)
    part_way = usual[3].pose + rng.uniform(0.2, 0.45) * (usual[4].pose - usual[3].pose)
    if mishap == "missed":
        return missed
    if mishap == RETRY:
        return [*missed[:4], Move(0.7, part_way), *usual]
    if mishap == "dropped":
        let_go = Move(0.2, np.append(part_way[:4], OPEN), wrong=True)
        return [*usual[:4], Move(0.7, part_way), let_go, *usual[4:]]
    if mishap == "wrong":
        return _marked(_transfer(scene, start(-1), scene.yaws[-1], target), 3)
    if mishap == DAMAGE:
        return _marked(usual, 4)
    if mishap == "undone":
        return usual + _marked(_transfer(scene, target, 0, start(toy)), 3)
    if mishap == "wander":
        places = rng.uniform((-0.2, -0.1, 0.13, -0.5, OPEN), (0.18, 0.1, 0.19, 0.5, OPEN), (12, 5))
        return _marked([Move(1.4, place) for place in places], 0)
    return usual


def _moves(
    scene: Scene, rng: np.random.Generator, toys: Sequence[int], mishap: str, at: int
) -> Iterator[Move]:
    for toy in toys:
        yield from _subtask(scene, rng, toy, mishap if toy == at else "")
    yield Move(1.0, HOME)


def plan(
    scene: Scene,
    rng: np.random.Generator,
    toys: Sequence[int] | None = None,
    mishap: str = "",
    at: int | None = None,
) -> Plan:
    """Go from HOME through the subtasks of `toys`, or all, with the `mishap` at one of them, or `at`.

    After a missed grasp, a drop, the wrong object or an undoing, the policy goes on as if all were well.
    """
    count = len(scene.layout.goals)
    if at is None:  # Undoing the last subtask would make DONE true for a while.
        at = int(rng.integers(max(count - (mishap == "undone"), 1)))
    pace, onset = rng.uniform(0.65, 1.0), None
    parts = [_hold(HOME, REST_BEFORE)]
    for move in _moves(scene, rng, range(count) if toys is None else toys, mishap, at):
        if move.wrong:
            onset = sum(map(len, parts))
        parts.append(_glide(parts[-1][-1], move, pace, rng))
    poses = np.concatenate([*parts, _hold(HOME, REST_AFTER)])
    if mishap in ("freeze", "covered"):
        last = sum(map(len, parts[:-4]))  # The last toy is about to be lowered.
        onset = int(rng.integers(len(parts[0]) + len(parts[1]), last))
        stop = onset if mishap == "freeze" else last
        poses = np.concatenate([poses[:stop], _hold(poses[stop], AFTERMATH)])
    if onset is not None and mishap in ("freeze", "covered", "wander"):
        poses = poses[: onset + round(AFTERMATH / TIMESTEP)]
    return Plan(poses, None if onset is None else onset * TIMESTEP)


def put_back(scene: Scene, rng: np.random.Generator, pose: Vector, place: Vector, start: Vector) -> Vector:
    """Return the poses that take a toy from its `place` to its `start`, beginning at `pose`."""
    parts = [pose[None]]
    for move in _transfer(scene, place, 0, start):
        parts.append(_glide(parts[-1][-1], move, 0.6, rng))
    return np.concatenate(parts)


def go_home(rng: np.random.Generator, pose: Vector) -> Vector:
    """Return the poses that let go of any toy, and end at HOME."""
    return _glide(pose, Move(1.0, HOME), 1.0, rng)


def _glide(start: Vector, move: Move, pace: float, rng: np.random.Generator) -> Vector:
    t = np.linspace(0, 1, round(move.seconds * pace * rng.uniform(0.85, 1.15) / TIMESTEP))[:, None]
    return start + (move.pose - start) * t**2 * (3 - 2 * t)


def _hold(pose: Vector, seconds: float) -> Vector:
    return np.tile(pose, (round(seconds / TIMESTEP), 1))
