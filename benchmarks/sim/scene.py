"""The table, toys, bin, light and camera of one episode. x is the picture's right, y points away."""

from dataclasses import dataclass

import numpy as np

from . import arm
from .arm import Vector

INSTRUCTION = "put the toys in the bin"
TOY_RADIUS = 0.031
BIN_HALF = (0.075, 0.125)
BIN_HEIGHT = 0.036
TIMESTEP = 1 / 300


@dataclass(frozen=True)
class Toy:
    name: str
    shape: str
    colour: str

    @property
    def subtask(self) -> str:
        return f"put the {self.name} in the bin"


TOYS = (
    Toy("red cube", "box", "0.92 0.13 0.12"),
    Toy("green ball", "sphere", "0.13 0.75 0.22"),
    Toy("blue cylinder", "cylinder", "0.12 0.35 0.97"),
)


@dataclass(frozen=True)
class Scene:
    toys: Vector  # a row of x, y, yaw for each of TOYS
    bin: Vector  # x, y
    light: Vector  # direction
    brightness: Vector  # red, green, blue
    camera: Vector
    gaze: Vector  # the point in the middle of the picture


def random_scene(rng: np.random.Generator) -> Scene:
    while True:
        toys = rng.uniform((-0.2, -0.11, -0.35), (-0.015, 0.09, 0.35), (len(TOYS), 3))
        gaps = np.linalg.norm(toys[:, None, :2] - toys[None, :, :2], axis=-1)
        if gaps[np.triu_indices(len(TOYS), 1)].min() > 0.115:  # room for the open fingers
            break
    return Scene(
        toys=toys,
        bin=rng.uniform((0.125, -0.02), (0.145, 0.0)),
        light=rng.uniform((-0.6, 0.2, -1), (0.6, 0.7, -1)),
        brightness=rng.uniform(0.85, 1.12) * (1 + rng.uniform(-0.04, 0.04) * np.array([1, 0, -1])),
        camera=np.array([0, -0.43, 0.46]) + rng.uniform(-0.012, 0.012, 3),
        gaze=np.array([0, 0.02, 0.075]) + rng.uniform(-0.006, 0.006, 3),
    )


def _numbers(values: Vector) -> str:
    return " ".join(f"{value:.5f}" for value in values)


def _toy(toy: Toy, place: Vector) -> str:
    r = TOY_RADIUS
    return f"""
    <body name="{toy.name}" pos="{place[0]} {place[1]} {r}" euler="0 0 {place[2]}">
      <freejoint/>
      <geom type="{toy.shape}" size="{r} {r} {r}" rgba="{toy.colour} 1" material="plastic"
            mass="0.05" condim="6" friction="1 0.01 0.005"/>
    </body>"""


def _bin(place: Vector) -> str:
    (x, y), z, wall = BIN_HALF, BIN_HEIGHT / 2, 0.004
    walls = "".join(
        f'<geom type="box" size="{wall} {y + wall} {z}" pos="{side * x} 0 {z}" material="bin"/>'
        f'<geom type="box" size="{x - wall} {wall} {z}" pos="0 {side * y} {z}" material="bin"/>'
        for side in (-1, 1)
    )
    return f"""
    <body pos="{_numbers(place)} 0">
      <geom type="box" size="{x} {y} 0.002" rgba="0.9 0.88 0.82 1"/>{walls}
    </body>"""


def mjcf(scene: Scene) -> str:
    """The scene as a MuJoCo model. Shadows and reflections are off: they are slow without a GPU."""
    forward = scene.gaze - scene.camera
    right = np.cross(forward, (0, 0, 1))
    grasps = "".join(
        f'<weld name="{toy.name}" body1="hand" body2="{toy.name}" active="false" solref="0.01 1"/>'
        for toy in TOYS
    )
    return f"""
<mujoco>
  <compiler angle="radian"/>
  <option timestep="{TIMESTEP}" integrator="implicitfast"/>
  <statistic extent="1"/>
  <visual>
    <headlight ambient="{_numbers(0.4 * scene.brightness)}" diffuse="0.2 0.2 0.2" specular="0 0 0"/>
    <quality shadowsize="0" offsamples="4" numslices="20" numstacks="10" numquads="1"/>
  </visual>
  <default>
    <default class="arm">
      <geom contype="0" conaffinity="0" density="500"/>
      <joint axis="0 1 0" armature="0.2"/>
    </default>
  </default>
  <asset>
    <material name="shell" rgba="0.95 0.95 0.96 1" specular="0.5"/>
    <material name="dark" rgba="0.13 0.14 0.16 1" specular="0.3"/>
    <material name="metal" rgba="0.8 0.82 0.85 1" specular="0.8"/>
    <material name="accent" rgba="1 0.55 0.12 1"/>
    <material name="plastic" specular="0.6" shininess="0.5"/>
    <material name="bin" rgba="1 0.78 0.25 1" specular="0.1"/>
    <material name="table" rgba="0.8 0.69 0.56 1" specular="0"/>
    <material name="mat" rgba="0.47 0.52 0.58 1" specular="0"/>
  </asset>
  <worldbody>
    <light directional="true" castshadow="false" dir="{_numbers(scene.light)}"
           diffuse="{_numbers(0.5 * scene.brightness)}" specular="0.4 0.4 0.4"/>
    <camera name="head" fovy="45" pos="{_numbers(scene.camera)}"
            xyaxes="{_numbers(right)} {_numbers(np.cross(right, forward))}"/>
    <geom type="plane" size="2 2 2" pos="0 0 -0.002" material="table"/>
    <geom type="box" size="0.27 0.175 0.01" pos="0 0 -0.01" material="mat"/>
    {_bin(scene.bin)}
    {arm.BODY}
    {"".join(_toy(toy, place) for toy, place in zip(TOYS, scene.toys, strict=True))}
  </worldbody>
  <equality>{grasps}</equality>
  <actuator>{arm.ACTUATORS}</actuator>
</mujoco>"""
