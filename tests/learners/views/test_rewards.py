"""The rewards of relabelled goals."""

import numpy as np
import pytest

from tests.learners.views.rigs import RAW, distance, taught
from tests.rigs import REACH, experiment


@pytest.mark.slow
@pytest.mark.parametrize(("method", "network"), [("hiro", "high"), ("shadow", "shadow")])
@pytest.mark.parametrize("reward", ["progress", "plain"])
@pytest.mark.parametrize(("task", "achieved"), [("PointMaze", slice(0, 2)), ("AntBlock", slice(30, 32))])
def test_a_relabelled_goal_has_its_own_reward_and_next_goal(tmp_path, method, network, reward, task, achieved):
    learning = {"reward": reward, "gamma": 1, "distance_cost": 0.01}
    planned = experiment(method, task, **RAW, **{"high" if network == "high" else "flat": learning})
    windows, rows = taught(tmp_path, planned, network)
    goal = rows.inputs[:, -2:]
    assert (goal != windows.first["goal"]).any(axis=1).mean() == pytest.approx(0.5, abs=0.04)
    np.testing.assert_array_equal(rows.next_inputs[:, -2:], goal)
    np.testing.assert_array_equal(windows.track[:, -1], rows.next_inputs[:, achieved])
    left = np.array(
        [distance(path[1 : n + 1], g).sum() for path, n, g in zip(windows.track, windows.steps, goal, strict=True)]
    )
    progress = distance(rows.inputs[:, achieved], goal) - distance(rows.next_inputs[:, achieved], goal)
    np.testing.assert_allclose(rows.reward, progress - 0.01 * left if reward == "progress" else -left, atol=1e-3)


def test_a_gymnasium_environment_scores_goals_that_were_achieved_later(tmp_path):
    planned = experiment("td3", REACH, **RAW, flat={"reward_scale": 1}, task={"args": {"sparse": True}})
    windows, rows = taught(tmp_path, planned, "flat")
    goal = rows.inputs[:, -2:]
    later, stored = (
        (goal == windows.later["observation"][:, -2:]).all(axis=1),
        (goal == windows.first["goal"]).all(axis=1),
    )
    assert (later ^ stored).all() and later.mean() == pytest.approx(planned.settings.flat.relabel, abs=0.04)
    np.testing.assert_array_equal(rows.reward, -1.0 * (distance(rows.next_inputs[:, :2], goal) >= 0.3))
