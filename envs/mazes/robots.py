"""The robots that walk the mazes: their models, and how the world looks from them.

An observation begins with the robot's positions (x and y first) and its velocities. `gear` is the force or
torque of an action of 1.
"""

from __future__ import annotations

from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from echelon.core.arrays import Array


def _rotation_terms() -> Array:
    """The matrix [16, 9] that turns the products qᵢqⱼ of a unit quaternion into its rotation matrix."""
    w, x, y, z = np.eye(4)
    p = np.outer
    rows = [
        [p(w, w) + p(x, x) - p(y, y) - p(z, z), 2 * (p(x, y) - p(w, z)), 2 * (p(x, z) + p(w, y))],
        [2 * (p(x, y) + p(w, z)), p(w, w) - p(x, x) + p(y, y) - p(z, z), 2 * (p(y, z) - p(w, x))],
        [2 * (p(x, z) - p(w, y)), 2 * (p(y, z) + p(w, x)), p(w, w) - p(x, x) - p(y, y) + p(z, z)],
    ]
    return np.array(rows, np.float32).reshape(9, 16).T.copy()


@dataclass(frozen=True)
class Ant:
    """Gymnasium's ant. Entries: xyz 0-2, quaternion 3-6, joints 7-14, velocity 15-17, spin 18-20, joints' 21-28."""

    step_seconds = 1.5e-4  # of CPU time, for estimates
    positions, velocities, motors, gear = 15, 14, 8, 30.0

    _ROTATION = _rotation_terms()
    # Height and joints at rest, and the factors that bring each entry to about unit size.
    _REST = np.array([0.55, 0, 0, 0, 0, 0, 0.87, 0, -0.87, 0, -0.87, 0, 0.87] + [0] * 14, np.float32)
    _SCALE = np.array([4] + [2] * 12 + [0.5] * 6 + [0.25] * 8, np.float32)

    def xml(self) -> str:
        return files("gymnasium").joinpath("envs/mujoco/assets/ant.xml").read_text()

    def senses(self, observation: Array) -> tuple[Array, Array]:
        q = observation[:, 3:7]
        rotation = ((q[:, :, None] * q[:, None]).reshape(-1, 16) @ self._ROTATION).reshape(-1, 3, 3)
        senses = observation[:, 2:29].copy()
        senses[:, 1] = 0
        senses[:, 2:5] = rotation[:, 2]  # which way is up
        senses[:, 13:16] = (observation[:, None, 15:18] @ rotation)[:, 0]
        return (senses - self._REST) * self._SCALE, rotation[:, :2, :2]

    def measures(self, observation: Array) -> dict[str, Array]:
        return {"flipped": observation[:, 4] ** 2 + observation[:, 5] ** 2 > 0.5}


@dataclass(frozen=True)
class Point:
    """A ball that a force slides in x and y against drag, at up to 2 units a second along each."""

    step_seconds = 3e-5
    positions, velocities, motors, gear = 2, 2, 2, 8.0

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
        return 0.5 * observation[:, 2:4], np.tile(np.eye(2, dtype=np.float32), (len(observation), 1, 1))

    def measures(self, observation: Array) -> dict[str, Array]:
        return {}
