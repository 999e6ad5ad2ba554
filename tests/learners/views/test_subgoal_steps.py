"""What a low level is taught."""

import numpy as np
import pytest

from tests.learners.views.rigs import RAW, distance, taught
from tests.rigs import experiment


@pytest.mark.parametrize("reward", ["progress", "plain"])
def test_a_relabelled_subgoal_has_its_own_reward_and_next_subgoal(tmp_path, reward):
    planned = experiment("hiro", "PointMaze", **RAW, action_range=0.5, low={"c_rew": 1, "reward": reward})
    windows, rows = taught(tmp_path, planned, "low")
    before, after = windows.first["observation"][:, :2], windows.last["observation"][:, :2]
    subgoal, next_subgoal = rows.inputs[:, -2:], rows.next_inputs[:, -2:]
    assert (subgoal != windows.first["subgoal"]).any(axis=1).mean() == pytest.approx(0.5, abs=0.04)
    np.testing.assert_allclose(before + subgoal, after + next_subgoal, atol=1e-5)  # across decisions too
    expected = distance(subgoal, 0) * (reward == "progress") - distance(next_subgoal, 0)
    np.testing.assert_allclose(rows.reward, 5 * expected, atol=1e-4)
    np.testing.assert_array_equal(rows.action, 2 * windows.first["action"])


def test_hindsight_subgoals_are_places_reached_later(tmp_path):
    planned = experiment("hiro-hindsight", "PointMaze", **RAW, hindsight=0.3)
    windows, rows = taught(tmp_path, planned, "low")
    place = windows.first["observation"][:, :2] + rows.inputs[:, -2:]
    assert (distance(place, windows.later["observation"][:, :2]) < 1e-5).mean() == pytest.approx(0.3, abs=0.04)
