"""The five-joint arm and its gripper: their MJCF and inverse kinematics. Lengths are in metres."""

import math

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]

SHOULDER = np.array([-0.15, 0.26, 0.075])
UPPER_ARM = 0.265
FOREARM = 0.265
HAND = 0.125  # from the wrist to the point between the fingertips
OPEN = 0.048  # from that point to each open finger
JOINTS = ("waist", "shoulder", "elbow", "wrist", "roll", "left_finger", "right_finger")

_SIDEWAYS = 'type="cylinder" zaxis="0 1 0"'


def _hub(radius: float, half_width: float) -> str:
    return f"""
    <geom {_SIDEWAYS} size="{radius} {half_width}" material="dark"/>
    <geom {_SIDEWAYS} size="{radius * 0.7} {half_width + 0.003}" material="accent"/>"""


def _finger(name: str, side: int) -> str:
    return f"""
    <body name="{name}" gravcomp="1">
      <joint name="{name}" type="slide" axis="0 {side} 0"/>
      <geom type="box" size="0.01 0.004 0.028" pos="0 {side * 0.008} -0.1" material="metal"/>
      <geom type="box" size="0.011 0.004 0.014" pos="0 {side * 0.004} {-HAND}" material="dark"/>
    </body>"""


BODY = f"""
<body name="base" pos="{SHOULDER[0]} {SHOULDER[1]} 0" childclass="arm">
  <geom type="cylinder" size="0.06 0.008" pos="0 0 0.008" material="dark"/>
  <geom type="cylinder" size="0.044 0.01" pos="0 0 0.023" material="shell"/>
  <body pos="0 0 {SHOULDER[2]}" gravcomp="1">
    <joint name="waist" axis="0 0 1"/>
    <geom type="cylinder" size="0.045 0.003" pos="0 0 -0.04" material="accent"/>
    <geom type="cylinder" size="0.038 0.018" pos="0 0 -0.02" material="shell"/>
    <body gravcomp="1">
      <joint name="shoulder"/>{_hub(0.036, 0.042)}
      <geom type="capsule" size="0.027" fromto="0 0 0 {UPPER_ARM} 0 0" material="shell"/>
      <body pos="{UPPER_ARM} 0 0" gravcomp="1">
        <joint name="elbow"/>{_hub(0.031, 0.034)}
        <geom type="capsule" size="0.021" fromto="0 0 0 {FOREARM} 0 0" material="shell"/>
        <body pos="{FOREARM} 0 0" gravcomp="1">
          <joint name="wrist"/>{_hub(0.024, 0.026)}
          <geom type="cylinder" size="0.019 0.022" pos="0 0 -0.025" material="shell"/>
          <body name="hand" gravcomp="1">
            <joint name="roll" axis="0 0 1"/>
            <geom type="cylinder" size="0.021 0.004" pos="0 0 -0.049" material="accent"/>
            <geom type="box" size="0.016 0.04 0.009" pos="0 0 -0.062" material="dark"/>
            <geom type="box" size="0.008 0.062 0.003" pos="0 0 -0.073" material="dark"/>
            <site name="grip" pos="0 0 {-HAND}" group="4"/>
            {_finger("left_finger", 1)}{_finger("right_finger", -1)}
          </body>
        </body>
      </body>
    </body>
  </body>
</body>"""

ACTUATORS = "".join(f'<position joint="{joint}" kp="3000" kv="90"/>' for joint in JOINTS)


def joint_targets(pose: Vector) -> Vector:
    """Values of JOINTS for a pose (x, y, z, yaw, finger opening), with the hand down and the elbow up."""
    x, y, z = pose[:3] - SHOULDER
    waist, out, up = math.atan2(y, x), math.hypot(x, y), z + HAND
    bend = (out**2 + up**2 - UPPER_ARM**2 - FOREARM**2) / (2 * UPPER_ARM * FOREARM)
    elbow = math.acos(min(bend, 1))  # A pose just out of reach gets a straight arm.
    bend = math.atan2(FOREARM * math.sin(elbow), UPPER_ARM + FOREARM * math.cos(elbow))
    shoulder = -math.atan2(up, out) - bend
    roll = pose[3] - math.pi / 2 - waist
    return np.array([waist, shoulder, elbow, -shoulder - elbow, roll, pose[4], pose[4]])
