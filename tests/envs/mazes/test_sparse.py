"""Under a sparse reward, nothing that follows from the distance to the goal is paid."""

import gymnasium
import numpy as np
import pytest

from echelon.learners import SubgoalSteps
from echelon.orchestration import InputError
from tests.rigs import ROOT, Replay, experiment, initial_weights, play

SPARSE = {"reward": "sparse", "episode_steps": 30}


def test_a_sparse_reward_is_paid_only_at_the_goal_and_success_is_as_before():
    envs = experiment("td3", "AntMaze", task=SPARSE).task.make(3)
    envs.reset(np.random.default_rng(0), True)
    envs.physics.qpos[:, :2] = [(0.3, 16), (0.8, 16), (6, 16)]
    step = envs.step(np.zeros((3, 8)), np.ones(3, bool))
    assert step.reward.tolist() == [0, -1, -1]
    assert step.measures["success"].tolist() == [True, True, False]


def test_a_sparse_task_can_be_made_dense_and_of_any_length():
    played = play(experiment("td3", "AntMazePi", task={"reward": "dense", "episode_steps": 7}), envs=1)
    columns = played.episodes.columns
    assert played.outcomes["steps"].tolist() == [7]
    assert columns["reward"][0] == pytest.approx(-np.linalg.norm(columns["observation"][1, :2] - columns["goal"][0]))


@pytest.mark.parametrize("method", ["hiro", "td3", "sac", "options", "explore-exploit", "switching-ensemble", "ppo"])
def test_no_network_is_paid_more_for_a_nearer_goal(tmp_path, method):
    planned = experiment(method, "PointMaze", task=SPARSE)
    weights = initial_weights(planned)
    replay = Replay(tmp_path).add(play(planned, weights=weights).episodes)
    for name, network in planned.method.networks.items():
        windows = replay.sample(network.view.cut, rows=200)
        if isinstance(network.view, SubgoalSteps):
            assert "goal" not in windows.first, name
            continue
        rewards = []
        for far_goal in (50, 100):
            windows.first["goal"][:] = windows.last["goal"][:] = far_goal
            rewards.append(network.view(windows, weights, np.random.default_rng(0)).reward)
        np.testing.assert_array_equal(*rewards, err_msg=name)


def test_relabelling_takes_goals_that_were_reached_and_pays_them_sparsely(tmp_path):
    planned = experiment("td3", "PointMaze", task=SPARSE, flat={"relabel": 1, "reward_scale": 1})
    view = planned.method.networks["flat"].view
    windows = Replay(tmp_path).add(play(planned).episodes).sample(view.cut)
    reached = np.linalg.norm(windows.later["observation"][:, :2] - windows.last["observation"][:, :2], axis=1) <= 0.25
    assert 0 < reached.mean() < 1
    np.testing.assert_array_equal(view(windows, {}, np.random.default_rng(0)).reward, np.where(reached, 0, -1))


@pytest.mark.parametrize(("method", "group"), [("hiro", "high"), ("td3", "flat"), ("options", "high"), ("ppo", "ppo")])
def test_a_reward_for_progress_is_refused(method, group):
    with pytest.raises(InputError, match="would pay by the distance to its goal"):
        experiment(method, "AntMazePi", **{f"{group}.reward": "progress"})


def test_data_with_dense_rewards_is_refused():
    with pytest.raises(InputError, match="rewards other than −1 and 0"):
        experiment("td3", "PointMaze", task=SPARSE, data=ROOT / "tests/format-1")


def test_the_gymnasium_form_pays_and_computes_the_sparse_reward():
    env = gymnasium.make("echelon/PointMaze-v0", reward="sparse", evaluation=True)
    env.reset(seed=0)
    assert env.step(np.zeros(2))[1] == -1
    assert env.unwrapped.compute_reward([[0, 0.2], [0, 0.3]], [[0, 0], [0, 0]]).tolist() == [0, -1]
    with pytest.raises(ValueError, match="dense"):
        gymnasium.make("echelon/PointMaze-v0", reward="shaped")


@pytest.mark.parametrize("method", ["shadow", f"{ROOT}/examples/three_levels.py:three_levels"], ids=["shadow", "three"])
def test_networks_see_a_goal_that_has_a_height(method):
    planned = experiment(method, "AntFall", task={"episode_steps": 15}, inputs="fine")
    assert play(planned, envs=1).episodes.columns["goal"].shape == (16, 3)
