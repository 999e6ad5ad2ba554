"""HIRO's off-policy correction."""

import numpy as np
import pytest

from echelon.actors.behaviours import Mode
from echelon.learners.views.correction import candidate_subgoals, likeliest_subgoal
from tests.learners.views.rigs import distance, taught
from tests.rigs import experiment, initial_weights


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


@pytest.mark.slow
def test_the_correction_keeps_a_subgoal_until_the_low_level_changes(tmp_path):
    planned = experiment("hiro", "PointMaze", action_range=0.5, low={"noise": 0}, high={"correction": True})
    weights = initial_weights(planned)
    weights["low"]["w2"] *= 100
    windows, rows = taught(tmp_path, planned, "high", weights, Mode.EXPLORE, rows=200)
    np.testing.assert_allclose(5 * rows.action, windows.first["subgoal"], atol=1e-5)
    weights["low"]["w0"] *= -1
    changed = planned.method.networks["high"].view(windows, weights, np.random.default_rng(0))
    assert (distance(changed.action, rows.action) > 0.01).mean() > 0.5
