"""The tasks: their toys, furniture and goals. x is the picture's right, y points away, in metres."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .arm import Vector

RED, GREEN, BLUE = "0.92 0.13 0.12", "0.13 0.75 0.22", "0.12 0.35 0.97"
YELLOW, TEAL, PURPLE = "0.98 0.85 0.1", "0.1 0.8 0.8", "0.6 0.2 0.75"
BIN_HALF = (0.075, 0.125)
TRAY_HALF = (0.092, 0.05)
# From the bin's centre, staggered so that the camera sees all three and the fingers clear the walls.
BIN_SLOTS = np.array([(0.01, 0.082), (-0.012, 0.0), (0.01, -0.082)])


@dataclass(frozen=True)
class Toy:
    name: str
    shape: str
    colour: str
    radius: float = 0.031
    half_height: float = 0.031


@dataclass(frozen=True)
class Goal:
    """Where one subtask puts its toy."""

    text: str
    slot: Vector  # x, y and z of the toy's centre
    centre: Vector  # the toy counts as there within `slack` of this x, y
    slack: Vector


@dataclass(frozen=True)
class Layout:
    """The first toys have a goal each, in order. The last has none: it is the wrong object."""

    instruction: str
    toys: tuple[Toy, ...]
    starts: Vector  # a row of x, y for each toy
    goals: tuple[Goal, ...]
    furniture: str


_TOYS = (
    Toy("red cube", "box", RED),
    Toy("green ball", "sphere", GREEN),
    Toy("blue cylinder", "cylinder", BLUE),
    Toy("purple cube", "box", PURPLE),
)


def _scatter(rng: np.random.Generator, count: int, gap: float) -> Vector:
    """Places on the left of the mat."""
    while True:
        places = rng.uniform((-0.225, -0.125), (-0.015, 0.105), (500, count, 2))
        gaps = np.linalg.norm(places[:, :, None] - places[:, None], axis=-1) + np.eye(count)
        if len(found := places[gaps.min(axis=(1, 2)) > gap]):
            return found[0]


def _right_side(rng: np.random.Generator) -> Vector:
    return rng.uniform((0.125, -0.025), (0.155, 0.005))


def _box(place: Vector, half: tuple[float, float], height: float, colour: str) -> str:
    (x, y), z, wall = half, height / 2, 0.004
    walls = "".join(
        f'<geom type="box" size="{wall} {y + wall} {z}" pos="{side * x} 0 {z}" rgba="{colour} 1"/>'
        f'<geom type="box" size="{x - wall} {wall} {z}" pos="0 {side * y} {z}" rgba="{colour} 1"/>'
        for side in (-1, 1)
    )
    floor = f'<geom type="box" size="{x} {y} 0.002" rgba="0.9 0.88 0.82 1"/>'
    return f'<body pos="{place[0]} {place[1]} 0">{floor}{walls}</body>'


def _bin(place: Vector) -> str:
    return _box(place, BIN_HALF, 0.036, "1 0.78 0.25")


def _disc(place: Vector, radius: float) -> str:
    shape = f'type="cylinder" size="{radius} 0.002" pos="{place[0]} {place[1]} 0"'
    return f'<geom {shape} rgba="0.95 0.95 0.92 1" contype="0" conaffinity="0"/>'


def toys(rng: np.random.Generator) -> Layout:
    return _into_bin(rng, "put the toys in the bin", _TOYS)


def clear(rng: np.random.Generator) -> Layout:
    """One to three of four toys lie on the mat, so the right plan depends on the picture."""
    choices = (*_TOYS[:-1], Toy("teal cube", "box", TEAL))
    present = sorted(rng.choice(len(choices), rng.integers(1, 4), replace=False))
    return _into_bin(rng, "clear the mat", (*(choices[index] for index in present), _TOYS[-1]))


def _into_bin(rng: np.random.Generator, instruction: str, things: tuple[Toy, ...]) -> Layout:
    place = _right_side(rng)
    goals = tuple(
        Goal(
            f"put the {toy.name} in the bin",
            np.array([*place + slot, toy.half_height]),
            place,
            np.array(BIN_HALF) - toy.radius,
        )
        for toy, slot in zip(things[:-1], BIN_SLOTS, strict=False)
    )
    return Layout(instruction, things, _scatter(rng, len(things), 0.1), goals, _bin(place))


def unpack(rng: np.random.Generator) -> Layout:
    """The toys and the bin of `toys`, the other way round."""
    place, (*coasters, spare) = _right_side(rng), _scatter(rng, 4, 0.1)
    goals = tuple(
        Goal(f"set the {toy.name} on a coaster", np.array([*at, toy.half_height]), at, np.full(2, 0.02))
        for toy, at in zip(_TOYS, coasters, strict=False)
    )
    furniture = _bin(place) + "".join(_disc(at, 0.044) for at in coasters)
    return Layout("unpack the bin", _TOYS, np.vstack([place + BIN_SLOTS, spare]), goals, furniture)


def stack(rng: np.random.Generator) -> Layout:
    colours = {"blue": BLUE, "yellow": YELLOW, "red": RED, "green": GREEN, "purple": PURPLE}
    blocks = tuple(Toy(f"{name} block", "box", colour, 0.029, 0.013) for name, colour in colours.items())
    plate = rng.uniform((0.1, -0.09), (0.18, 0.03))
    goals = tuple(
        Goal(
            f"put the {block.name} on the {blocks[level - 1].name if level else 'plate'}",
            np.array([*plate, (2 * level + 1) * block.half_height]),
            plate,
            np.full(2, 0.02),
        )
        for level, block in enumerate(blocks[:-1])
    )
    return Layout("stack the blocks", blocks, _scatter(rng, 5, 0.09), goals, _disc(plate, 0.06))


def sort(rng: np.random.Generator) -> Layout:
    kinds = {"ball": "sphere", "cube": "box"}
    names = ("yellow ball", "blue cube", "red ball", "green cube", "teal ball", "purple cube")
    pieces = tuple(
        Toy(name, kinds[name.split()[1]], colour, 0.024, 0.024)
        for name, colour in zip(names, (YELLOW, BLUE, RED, GREEN, TEAL, PURPLE), strict=True)
    )
    place = _right_side(rng)
    trays = {"far": place + np.array([0, 0.07]), "near": place - np.array([0, 0.07])}
    goals = []
    for index, piece in enumerate(pieces[:-1]):
        name = "near" if index % 2 else "far"
        slot = np.array([*trays[name] + (0.057 * (index // 2 - 1), 0), piece.half_height])
        slack = np.array(TRAY_HALF) - piece.radius
        goals.append(Goal(f"put the {piece.name} in the {name} tray", slot, trays[name], slack))
    furniture = "".join(_box(at, TRAY_HALF, 0.02, "0.35 0.22 0.14") for at in trays.values())
    return Layout("sort the balls from the cubes", pieces, _scatter(rng, 6, 0.075), tuple(goals), furniture)


TASKS: dict[str, Callable[[np.random.Generator], Layout]] = {
    task.__name__: task for task in (toys, unpack, stack, sort, clear)
}
LONG_TASKS = ("toys", "unpack", "stack", "sort")
"""Each has three to five subtasks, which are the same in every scene."""
