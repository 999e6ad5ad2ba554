"""The ant's symmetries, checked against MuJoCo."""

import mujoco
import numpy as np
import pytest

from echelon.envs.mazes.maze import MAZES
from echelon.envs.mazes.model import PHYSICS_STEPS, build_model
from echelon.envs.symmetry import into_wedge

MAZE = MAZES["AntMaze"]
ANT = MAZE.robot
RESTING_JOINTS = 0.87 * np.array([0, 1, 0, -1, 0, -1, 0, 1])


def dropped(actions):
    """The senses and the x and y of a level ant that is dropped on open floor, and then takes the actions."""
    model = build_model(MAZE)
    data = mujoco.MjData(model)
    data.qpos[7:] = RESTING_JOINTS
    for action in actions:
        data.ctrl[:] = action
        mujoco.mj_step(model, data, PHYSICS_STEPS)
    observation = np.concatenate([data.qpos, data.qvel], dtype=np.float32)[None]
    return ANT.senses(observation)[0], observation[:, :2]


@pytest.mark.parametrize("number", range(8))
def test_the_twin_of_an_action_leads_to_the_twin_of_the_senses_and_of_the_place(number):
    symmetries, numbers = ANT.symmetries, np.full(8, number)
    actions = np.random.default_rng(0).uniform(-0.5, 0.5, (8, 8)).astype(np.float32)
    twin_actions = symmetries.action(numbers, actions)
    senses, place = dropped(actions)
    twin_senses, twin_place = dropped(twin_actions)
    np.testing.assert_allclose(twin_senses, symmetries.senses(numbers[:1], senses), atol=1e-3)
    np.testing.assert_allclose(twin_place, symmetries.offset(numbers[:1], place), atol=1e-4)
    np.testing.assert_array_equal(symmetries.inverse_action(numbers, twin_actions), actions)


def test_every_offset_comes_into_the_wedge():
    offsets = np.random.default_rng(0).normal(size=(100, 2)).astype(np.float32)
    x, y = ANT.symmetries.offset(into_wedge(offsets), offsets).T
    assert ((y >= 0) & (y <= x)).all()
