"""The physics of one scene.

The grasp is attached, not frictional: a toy is welded to the hand while it lies between closed fingers.
The arm collides with nothing. Free toys fall and collide with the table, the furniture and each other.
"""

import mujoco  # type: ignore[import-untyped]
import numpy as np

from . import arm
from .arm import Vector
from .scene import Scene, mjcf

_GRASP_RANGE = 0.02


class World:
    """Toys are addressed by their index in the scene."""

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
        return np.array(self.data.body(self.scene.toys[toy].name).xpos)

    def held(self, toy: int) -> bool:
        return bool(self.data.eq_active[toy])

    def beyond_goal(self, toy: int) -> float:
        """How far the toy has to move sideways to be over its goal."""
        goal = self.scene.layout.goals[toy]
        return float(np.linalg.norm(np.maximum(np.abs(self.position(toy)[:2] - goal.centre) - goal.slack, 0)))

    def above_goal(self, toy: int) -> float:
        return float(self.position(toy)[2] - self.scene.layout.goals[toy].slot[2])

    def placed(self, toy: int) -> bool:
        """Whether the toy is let go, and down on its goal."""
        return not self.held(toy) and self.above_goal(toy) < 0.005 and self.beyond_goal(toy) == 0

    def step(self, pose: Vector) -> None:
        """Drive the arm toward a pose (x, y, z, yaw, finger opening) for one time step."""
        self.data.ctrl[:] = arm.joint_targets(pose)
        if self.opening > self.scene.toys[0].radius + 0.002:
            self.data.eq_active[:] = False
        elif not self.data.eq_active.any():
            for toy in range(len(self.scene.toys)):
                if np.linalg.norm(self.position(toy) - self.grip) < _GRASP_RANGE:
                    self._attach(toy)
        mujoco.mj_step(self.model, self.data)

    def knock(self) -> None:
        """Send the vase flying. The arm collides with nothing, so it cannot do that itself."""
        start = self.model.body("vase").dofadr[0]
        self.data.qvel[start : start + 6] = (-1.6, 0.8, 0.5, 0, -6, 0)

    def _attach(self, toy: int) -> None:
        hand, body = self.data.body("hand"), self.data.body(self.scene.toys[toy].name)
        weld = self.model.eq_data[toy]  # anchor, then the toy's position and quaternion in the hand's frame
        weld[:3] = 0
        weld[3:6] = hand.xmat.reshape(3, 3).T @ (body.xpos - hand.xpos)
        mujoco.mju_mulQuat(weld[6:10], hand.xquat * (1, -1, -1, -1), body.xquat)
        self.data.eq_active[toy] = True
