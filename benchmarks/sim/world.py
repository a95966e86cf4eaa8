"""The physics of one scene.

The grasp is attached, not frictional: a toy is welded to the hand while it lies between closed fingers.
The arm collides with nothing. Free toys fall and collide with the table, the bin and each other.
"""

import mujoco  # type: ignore[import-untyped]
import numpy as np

from . import arm
from .arm import Vector
from .scene import BIN_HALF, BIN_HEIGHT, TOY_RADIUS, TOYS, Scene, mjcf

_GRASP_RANGE = 0.02


class World:
    """Toys are addressed by their index in TOYS."""

    def __init__(self, scene: Scene, pose: Vector) -> None:
        self.scene = scene
        self.model = mujoco.MjModel.from_xml_string(mjcf(scene))
        self.data = mujoco.MjData(self.model)
        self.data.qpos[: len(arm.JOINTS)] = arm.joint_targets(pose)
        mujoco.mj_forward(self.model, self.data)

    @property
    def time(self) -> float:
        return float(self.data.time)

    @property
    def grip(self) -> Vector:
        """The point between the fingertips."""
        return np.array(self.data.site("grip").xpos)

    @property
    def opening(self) -> float:
        return float(self.data.joint("left_finger").qpos[0])

    def position(self, toy: int) -> Vector:
        return np.array(self.data.body(TOYS[toy].name).xpos)

    def held(self, toy: int) -> bool:
        return bool(self.data.eq_active[toy])

    def beyond_bin(self, toy: int) -> float:
        """How far the toy has to move sideways to be wholly inside the bin's walls."""
        offset = np.abs(self.position(toy)[:2] - self.scene.bin) + TOY_RADIUS - BIN_HALF
        return float(np.linalg.norm(np.maximum(offset, 0)))

    def in_bin(self, toy: int) -> bool:
        """Whether the toy is let go, inside the walls and down on the bin's floor."""
        return not self.held(toy) and bool(self.position(toy)[2] < BIN_HEIGHT) and self.beyond_bin(toy) == 0

    def step(self, pose: Vector) -> None:
        """Drive the arm toward a pose (x, y, z, yaw, finger opening) for one time step."""
        self.data.ctrl[:] = arm.joint_targets(pose)
        if self.opening > TOY_RADIUS + 0.002:
            self.data.eq_active[:] = False
        elif not self.data.eq_active.any():
            for toy in range(len(TOYS)):
                if np.linalg.norm(self.position(toy) - self.grip) < _GRASP_RANGE:
                    self._attach(toy)
        mujoco.mj_step(self.model, self.data)

    def _attach(self, toy: int) -> None:
        hand, body = self.data.body("hand"), self.data.body(TOYS[toy].name)
        weld = self.model.eq_data[toy]  # anchor, then the toy's position and quaternion in the hand's frame
        weld[:3] = 0
        weld[3:6] = hand.xmat.reshape(3, 3).T @ (body.xpos - hand.xpos)
        mujoco.mju_mulQuat(weld[6:10], hand.xquat * (1, -1, -1, -1), body.xquat)
        self.data.eq_active[toy] = True
