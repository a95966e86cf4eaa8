"""One episode's table, light and camera, and the MuJoCo model of them."""

from dataclasses import dataclass, replace

import numpy as np

from . import arm
from .arm import Vector
from .tasks import TASKS, Layout, Toy

TIMESTEP = 1 / 300
CAMERA_SHIFT = 0.05
LIGHT_SHIFT = 0.3
VASE = """
    <body name="vase" pos="-0.2 0.24 0.06">
      <freejoint/>
      <geom type="cylinder" size="0.04 0.06" rgba="0.1 0.45 0.5 1" material="plastic" mass="0.1"/>
    </body>"""


@dataclass(frozen=True)
class Scene:
    layout: Layout
    toys: tuple[Toy, ...]  # the layout's, with or without the wrong object
    yaws: Vector
    light: Vector  # direction
    brightness: Vector  # red, green, blue
    camera: Vector
    gaze: Vector  # the point in the middle of the picture
    vase: bool = False  # whether one stands beside the mat


def random_scene(rng: np.random.Generator, task: str = "toys", cluttered: bool = False) -> Scene:
    """The wrong object lies on the mat in half of all scenes, and in every `cluttered` one."""
    layout = TASKS[task](rng)
    return Scene(
        layout=layout,
        toys=layout.toys if rng.random() < 0.5 or cluttered else layout.toys[:-1],
        yaws=rng.uniform(-0.3, 0.3, len(layout.toys)),
        light=rng.uniform((-0.6, 0.2, -1), (0.6, 0.7, -1)),
        brightness=rng.uniform(0.85, 1.12) * (1 + rng.uniform(-0.04, 0.04) * np.array([1, 0, -1])),
        camera=np.array([0, -0.43, 0.46]) + rng.uniform(-0.012, 0.012, 3),
        gaze=np.array([0, 0.02, 0.075]) + rng.uniform(-0.006, 0.006, 3),
    )


def shifted(scene: Scene, rng: np.random.Generator) -> Scene:
    """Move the camera in any direction without turning it, and make the light brighter or dimmer."""
    direction = rng.normal(size=3)
    move = CAMERA_SHIFT * direction / np.linalg.norm(direction)
    brightness = scene.brightness * (1 + LIGHT_SHIFT * rng.choice([-1, 1]))
    return replace(scene, camera=scene.camera + move, gaze=scene.gaze + move, brightness=brightness)


def _numbers(values: Vector) -> str:
    return " ".join(f"{value:.5f}" for value in values)


def _toy(toy: Toy, place: Vector, yaw: float) -> str:
    return f"""
    <body name="{toy.name}" pos="{_numbers(place)} {toy.half_height + 0.002}" euler="0 0 {yaw}">
      <freejoint/>
      <geom type="{toy.shape}" size="{toy.radius} {toy.radius} {toy.half_height}" rgba="{toy.colour} 1"
            material="plastic" mass="0.05" condim="6" friction="1 0.01 0.005"/>
    </body>"""


def mjcf(scene: Scene) -> str:
    """The scene as a MuJoCo model. Shadows and reflections are off: they are slow without a GPU."""
    forward = scene.gaze - scene.camera
    right = np.cross(forward, (0, 0, 1))
    grasps = "".join(
        f'<weld name="{toy.name}" body1="hand" body2="{toy.name}" active="false" solref="0.01 1"/>'
        for toy in scene.toys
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
    {scene.layout.furniture}
    {arm.BODY}
    {"".join(map(_toy, scene.toys, scene.layout.starts, scene.yaws))}
    {VASE * scene.vase}
  </worldbody>
  <equality>{grasps}</equality>
  <actuator>{arm.ACTUATORS}</actuator>
</mujoco>"""
