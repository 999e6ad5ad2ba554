"""The robots that walk the mazes.

To add one, subclass `Robot` here, and put it in a `Maze` in `MAZES` in `maze.py`. That maze is then a task, with a
Gymnasium id and videos. `Point` is the shortest example.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib.resources import files
from typing import ClassVar

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.kind import Defaults
from echelon.envs.symmetry import Symmetries


@dataclass(frozen=True)
class Robot(ABC):
    """What a maze needs to know about its robot. An observation begins with the robot's qpos, and then its qvel."""

    positions: ClassVar[int]  # entries of qpos. The first two are x and y
    velocities: ClassVar[int]  # entries of qvel
    motors: ClassVar[int]  # entries of an action
    gear: ClassVar[float]  # the force or torque of an action of 1
    step_seconds: ClassVar[float]  # the CPU time of one step, roughly, for a suite's estimate
    defaults: ClassVar[Defaults] = {}  # the settings that suit it in any maze
    symmetries: ClassVar[Symmetries | None] = None  # as in `Body`
    can_fall: ClassVar[bool] = False  # the third entry of qpos is its height, so a maze may have chasms

    @abstractmethod
    def xml(self) -> str:
        """Returns a MuJoCo model of the robot on a floor, at x = y = 0, with motors that take controls within ±1.

        The maze adds its walls and blocks. Videos show the robot's spheres, capsules and boxes.
        """

    @abstractmethod
    def senses(self, observation: Array) -> tuple[Array, Array]:
        """Returns how the world looks from the robot: its features [n, k] and its frame [n, 2, 2], as in `Body`."""

    def lean(self, observation: Array) -> Array:
        """Returns how far the robot is tilted [n], as in `Body`."""
        return np.zeros(len(observation), np.float32)

    def measures(self, observation: Array) -> dict[str, Array]:
        """Returns any measures [n] of its own, which an episode reports from its last observation."""
        return {}


def _rotation_terms() -> Array:
    """Returns the matrix [16, 9] that turns the products qᵢqⱼ of a unit quaternion into its rotation matrix."""
    w, x, y, z = np.eye(4)
    p = np.outer
    rows = [
        [p(w, w) + p(x, x) - p(y, y) - p(z, z), 2 * (p(x, y) - p(w, z)), 2 * (p(x, z) + p(w, y))],
        [2 * (p(x, y) + p(w, z)), p(w, w) - p(x, x) + p(y, y) - p(z, z), 2 * (p(y, z) - p(w, x))],
        [2 * (p(x, z) - p(w, y)), 2 * (p(y, z) + p(w, x)), p(w, w) - p(x, x) - p(y, y) + p(z, z)],
    ]
    return np.array(rows, np.float32).reshape(9, 16).T.copy()


def _on_ant_joints(plane: Array) -> Array:
    """Returns the matrix [8, 8] by which a symmetry of the plane takes each leg's hip and ankle to another leg's."""
    corners = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])  # that the legs point to
    ankle_signs = np.array([1, -1, -1, 1])
    legs = corners @ plane @ corners.T == 2  # [from, to]
    matrix = np.zeros((8, 8), np.float32)
    matrix[::2, ::2] = legs * np.linalg.det(plane)  # a mirror reverses the hips
    matrix[1::2, 1::2] = legs * np.outer(ankle_signs, ankle_signs)
    return matrix


def _on_ant_motors(plane: Array) -> Array:
    return np.roll(_on_ant_joints(plane), 2, axis=(0, 1))  # the motors begin with the last leg


def _on_ant_senses(plane: Array) -> Array:
    matrix = np.eye(27, dtype=np.float32)
    matrix[2:4, 2:4] = matrix[13:15, 13:15] = matrix[16:18, 16:18] = plane  # up, velocity and spin
    matrix[16:19, 16:19] *= np.linalg.det(plane)  # a mirror reverses spin
    matrix[5:13, 5:13] = matrix[19:, 19:] = _on_ant_joints(plane)
    return matrix


@dataclass(frozen=True)
class Ant(Robot):
    """Gymnasium's ant. Entries: xyz 0-2, quaternion 3-6, joints 7-14, velocity 15-17, spin 18-20, joints' 21-28."""

    positions = 15
    velocities = 14
    motors = 8
    gear = 30.0
    step_seconds = 1.5e-4
    can_fall = True
    symmetries = Symmetries.of(_on_ant_senses, _on_ant_motors)
    defaults: ClassVar[Defaults] = {  # docs/methods.md gives the reasons
        "eval_every": 50_000,
        "eval_episodes": 25,
        "inputs": "fine",
        "action_range": 0.5,
        "subgoal_range": 0.3,
        "stall_steps": 50,
        "c_switch": 100,
        "flat": {"pessimism": 0.25, "average_steps": 10_000, "refine_after": 1_800_000},
        "low": {"symmetry": True, "lean_cost": 3, "average_steps": 10_000},
        "high": {"pessimism": 0.25, "average_steps": 10_000, "steps_per_update": 12},
    }

    _ROTATION = _rotation_terms()
    # Height and joints at rest, and the factors that bring each entry to about unit size.
    _REST = np.array([0.55, 0, 0, 0, 0, 0, 0.87, 0, -0.87, 0, -0.87, 0, 0.87] + [0] * 14, np.float32)
    _SCALE = np.array([4] + [2] * 12 + [0.5] * 6 + [0.25] * 8, np.float32)

    def xml(self) -> str:
        return files("gymnasium").joinpath("envs/mujoco/assets/ant.xml").read_text()

    def senses(self, observation: Array) -> tuple[Array, Array]:
        quaternion = observation[:, 3:7]
        products = (quaternion[:, :, None] * quaternion[:, None]).reshape(-1, 16)
        rotation = (products @ self._ROTATION).reshape(-1, 3, 3)
        senses = observation[:, 2:29].copy()  # all but x and y
        # The quaternion tells the heading, so its four entries give way to a zero and a direction.
        senses[:, 1] = 0
        senses[:, 2:5] = rotation[:, 2]  # which way is up
        senses[:, 13:16] = (observation[:, None, 15:18] @ rotation)[:, 0]  # the velocity, in the ant's frame
        return (senses - self._REST) * self._SCALE, rotation[:, :2, :2]

    def lean(self, observation: Array) -> Array:
        # The torso's up axis has the height 1 − 2(x² + y²), for the quaternion's x and y.
        return observation[:, 4] ** 2 + observation[:, 5] ** 2

    def measures(self, observation: Array) -> dict[str, Array]:
        return {"flipped": self.lean(observation) > 0.5}


@dataclass(frozen=True)
class Point(Robot):
    """A ball that a force slides in x and y against drag, at up to 2 units a second along each."""

    positions = 2
    velocities = 2
    motors = 2
    gear = 8.0
    step_seconds = 3e-5
    defaults: ClassVar[Defaults] = {
        "steps": 200_000,
        "eval_every": 20_000,
        "action_range": 1,
        "high": {"steps_per_update": 12},
    }

    def xml(self) -> str:
        return """
        <mujoco model="point">
          <worldbody>
            <light directional="true" pos="0 0 10" dir="0 0 -1"/>
            <geom name="floor" type="plane" size="40 40 1" contype="0" conaffinity="0"/>
            <body name="torso" pos="0 0 0.5">
              <geom type="sphere" size="0.5" mass="1" conaffinity="0" rgba="0.8 0.6 0.4 1"/>
              <joint name="x" type="slide" axis="1 0 0" damping="4"/>
              <joint name="y" type="slide" axis="0 1 0" damping="4"/>
            </body>
          </worldbody>
          <actuator>
            <motor joint="x" ctrlrange="-1 1"/>
            <motor joint="y" ctrlrange="-1 1"/>
          </actuator>
        </mujoco>"""

    def senses(self, observation: Array) -> tuple[Array, Array]:
        velocity = 0.5 * observation[:, 2:4]  # as a share of the top speed
        frame = np.tile(np.eye(2, dtype=np.float32), (len(observation), 1, 1))  # it never turns
        return velocity, frame
