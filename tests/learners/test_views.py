"""What each network is taught."""

import numpy as np
import pytest

from echelon.actors.behaviours import Mode
from echelon.learners.views.correction import candidate_subgoals, likeliest_subgoal
from tests.rigs import REACH, Replay, experiment, initial_weights, play

RAW = {"inputs": "raw"}  # so that observations and goals can be read off the inputs
COUNTER = "tests.toys:Counter-v0"


def taught(folder, planned, network, weights=None, mode=Mode.WARM_UP, rows=2000):
    view, weights = planned.method.networks[network].view, weights or initial_weights(planned)
    windows = Replay(folder).add(play(planned, weights=weights, mode=mode).episodes).sample(view.cut, rows)
    return windows, view(windows, weights, np.random.default_rng(0))


def by_step(transitions):
    rows = np.column_stack(
        [transitions.inputs[:, 0], transitions.reward, transitions.discount, transitions.next_inputs[:, 0]]
    )
    return np.unique(rows, axis=0)[:, 1:].T.tolist()


def distance(a, b):
    return np.linalg.norm(a - b, axis=-1)


@pytest.mark.parametrize(
    ("ends_after", "flat", "rewards", "discounts"),
    [
        (9, {"gamma": 1}, [7, 14, 12, 8], [1, 1, 1, 1]),
        (9, {"gamma": 0.5}, [3, 6, 8, 8], [0.125, 0.125, 0.25, 0.5]),
        (4, {"gamma": 0.5}, [3, 6, 8, 8], [0.125, 0, 0, 0]),
        (9, {"gamma": 0.5, "discount_once": True}, [7, 14, 12, 8], [0.5] * 4),
    ],
)
def test_three_step_windows_stop_at_the_end_and_bootstrap_unless_it_terminated(
    tmp_path, ends_after, flat, rewards, discounts
):
    planned = experiment(
        "td3", COUNTER, c_rew=3, flat={"reward_scale": 1, **flat}, task={"args": {"ends_after": ends_after}}
    )
    assert by_step(taught(tmp_path, planned, "flat")[1]) == [rewards, discounts, [3, 4, 4, 4]]


@pytest.mark.parametrize("method", ["hiro", "options"])
@pytest.mark.parametrize(("gamma_steps", "discount"), [(0, 0.5), (3, 0.5), (1, 0.125)])
def test_a_high_level_sums_c_train_rewards_from_each_decision_and_discounts_once(
    tmp_path, method, gamma_steps, discount
):
    high = {"gamma": 0.5, "gamma_steps": gamma_steps, "reward_scale": 1}
    planned = experiment(method, COUNTER, c_train=3, c_expl=2, high=high, task={"position": [0]})
    assert by_step(taught(tmp_path, planned, "high")[1]) == [[7, 12], [discount] * 2, [3, 4]]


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


def test_an_outside_environment_scores_goals_that_were_achieved_later(tmp_path):
    planned = experiment("td3", REACH, **RAW, flat={"reward_scale": 1}, task={"args": {"sparse": True}})
    windows, rows = taught(tmp_path, planned, "flat")
    goal = rows.inputs[:, -2:]
    later, stored = (
        (goal == windows.later["observation"][:, -2:]).all(axis=1),
        (goal == windows.first["goal"]).all(axis=1),
    )
    assert (later ^ stored).all() and later.mean() == pytest.approx(planned.settings.flat.relabel, abs=0.04)
    np.testing.assert_array_equal(rows.reward, -1.0 * (distance(rows.next_inputs[:, :2], goal) >= 0.3))


def test_the_correction_recovers_the_true_subgoal_of_every_row():
    rng, n, c = np.random.default_rng(0), 200, 6
    observations = rng.normal(size=(n, c, 4)).cumsum(axis=1)
    matrix = rng.normal(size=(6, 3))

    def low_level(observation, subgoal):
        return np.concatenate([observation, subgoal], axis=-1) @ matrix

    true, steps = rng.uniform(-10, 10, (n, 2)), rng.integers(1, c + 1, n)
    positions = observations[..., :2]
    actions = low_level(observations, (positions[:, 0] + true)[:, None] - positions)
    actions[np.arange(c) >= steps[:, None]] = 1e3  # past the episode's end
    candidates = true + 0.05 * rng.normal(size=(10, n, 2))
    candidates[rng.integers(10, size=n), np.arange(n)] = true
    np.testing.assert_array_equal(
        likeliest_subgoal(candidates, low_level, observations, positions, actions, steps), true
    )


def test_the_candidates_are_the_stored_subgoal_the_displacement_and_eight_draws_round_it():
    stored, moved = np.full((4000, 2), -7.0), np.full((4000, 2), 1.0)
    candidates = candidate_subgoals(stored, moved, 10, np.random.default_rng(0))
    assert candidates.shape == (10, 4000, 2) and np.abs(candidates).max() == 10
    np.testing.assert_array_equal(candidates[:2], [stored, moved])
    np.testing.assert_allclose(np.percentile(candidates[2:], [15.87, 50, 84.13]), [-4, 1, 6], atol=0.1)


def test_the_correction_keeps_a_subgoal_until_the_low_level_changes(tmp_path):
    planned = experiment("hiro", "PointMaze", action_range=0.5, low={"noise": 0}, high={"correction": True})
    weights = initial_weights(planned)
    weights["low"]["w2"] *= 100
    windows, rows = taught(tmp_path, planned, "high", weights, Mode.EXPLORE, rows=200)
    np.testing.assert_allclose(5 * rows.action, windows.first["subgoal"], atol=1e-5)
    weights["low"]["w0"] *= -1
    changed = planned.method.networks["high"].view(windows, weights, np.random.default_rng(0))
    assert (distance(changed.action, rows.action) > 0.01).mean() > 0.5
