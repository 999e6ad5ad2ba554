"""The settings that make up the ant's recipe, in whole methods."""

import numpy as np
import pytest

from echelon.actors.behaviours import Mode
from echelon.core.settings import flatten
from echelon.orchestration import load, resume, train
from echelon.orchestration.config.planning import reopen
from echelon.policies.loading import load_model
from echelon.runs import checkpoints
from echelon.runs.folder import RunFolder
from echelon.runs.migrations import migrated
from tests.rigs import Replay, experiment, initial_weights, play, tiny_run

SYMMETRIC = {"low.symmetry": True, "subgoal_range": 0.3}
PAPER_TASKS = ("AntMaze", "AntPush", "AntBlock", "AntBlockMaze")
LENGTHS = {
    "hiro": [0.5, 1, 1, 1.5],
    "hiro-hindsight": [0.5, 1, 1, 1.5],
    "shadow": [1.5] * 4,
    "options": [1.5] * 4,
    "td3": [1.5] * 4,
    "explore-exploit": [3] * 4,
    "switching-ensemble": [3] * 4,
}


@pytest.mark.parametrize("method", LENGTHS)
def test_a_default_run_has_its_length_and_several_cheap_evaluations_in_its_last_fifth(method):
    for task, millions in zip(PAPER_TASKS, LENGTHS[method], strict=True):
        planned = experiment(method, task)
        settings = planned.settings
        assert settings.steps == millions * 1e6, task
        assert settings.steps / 5 >= 4 * settings.eval_every, task
        assert settings.eval_episodes * planned.task.episode_steps <= settings.eval_every / 4, task


@pytest.mark.parametrize("task", PAPER_TASKS)
def test_the_methods_share_every_default_but_their_length_and_range_of_subgoals(task):
    own = {"steps", "eval_every", "eval_episodes", "subgoal_range", "c_rew"}
    usual = dict(flatten(experiment("shadow", task).config()["settings"]))
    for method in LENGTHS:
        settings = dict(flatten(experiment(method, task).config()["settings"]))
        assert {key for key in usual.keys() & settings.keys() if usual[key] != settings[key]} <= own, method
    assert experiment("explore-exploit", task).settings.subgoal_range == 1


def rows_of(planned, network, played, folder, weights=None):
    view = planned.method.networks[network].view
    windows = Replay(folder).add(played.episodes).sample(view.cut, rows=200)
    return windows, view(windows, weights or {}, np.random.default_rng(0))


def lively_weights(planned):
    """An untrained actor gives almost no torque, whatever it sees."""
    weights = initial_weights(planned)
    rng = np.random.default_rng(0)
    for arrays in weights.values():
        arrays["w2"] = rng.normal(0, 0.3, arrays["w2"].shape).astype(np.float32)
    return weights


@pytest.mark.parametrize("shared_network", [False, True])
def test_a_symmetric_low_level_learns_from_the_actions_that_its_network_gave(shared_network, tmp_path):
    planned = experiment("hiro", "AntMaze", **SYMMETRIC, **{"low.relabel": 0}, shared_network=shared_network)
    weights = lively_weights(planned)
    played = play(planned, weights=weights, mode=Mode.EVALUATE, envs=1)
    windows, rows = rows_of(planned, "low", played, tmp_path)
    np.testing.assert_allclose(load_model(weights["low"]).actions(rows.inputs)[0], rows.action, atol=1e-4)
    assert not np.allclose(rows.action * planned.settings.action_range, windows.first["action"], atol=1e-2)


@pytest.mark.slow
def test_the_correction_finds_the_subgoal_that_a_symmetric_low_level_was_given(tmp_path):
    planned = experiment("hiro", "AntMaze", **SYMMETRIC, **{"high.correction": True}, c_train=10)
    weights = lively_weights(planned)
    played = play(planned, weights=weights, mode=Mode.EVALUATE, envs=1)
    windows, rows = rows_of(planned, "high", played, tmp_path, weights)
    np.testing.assert_allclose(3 * rows.action, windows.first["subgoal"], atol=1e-5)


def test_leaning_costs_the_low_level_up_to_lean_cost(tmp_path):
    free, costly = (experiment("hiro", "AntMaze", **{"low.lean_cost": cost}) for cost in (0, 3))
    played = play(free, mode=Mode.WARM_UP)
    played.episodes.columns["observation"][::5, 3:7] = 0, 1, 0, 0  # the quaternion of an ant on its back
    windows, free_rows = rows_of(free, "low", played, tmp_path)
    _, costly_rows = rows_of(costly, "low", played, tmp_path)
    cost = free_rows.reward - costly_rows.reward
    lean = free.task.body.lean(windows.last["observation"])
    assert (lean > 0.5).any()
    np.testing.assert_allclose(cost[lean > 0.5], 3, atol=1e-4)
    assert 0 < cost[lean < 0.01].mean() < 0.12


@pytest.mark.parametrize("method", ["hiro", "explore-exploit"])
def test_subgoals_fill_the_share_of_their_range_that_is_used(method):
    columns = play(experiment(method, "PointMaze", subgoal_range=0.2), mode=Mode.WARM_UP).episodes.columns
    assert np.abs(columns["subgoal"][columns["decision"]]).max() == pytest.approx(1)


@pytest.mark.parametrize("method", ["hiro", "options"])
@pytest.mark.parametrize("c_expl", [1, 20])
def test_c_expl_changes_only_exploration(method, c_expl):
    planned = experiment(method, "PointMaze", c_expl=c_expl)
    for mode, period in ((Mode.EXPLORE, c_expl), (Mode.EVALUATE, 10)):
        decisions = play(planned, mode=mode, envs=1).episodes.columns["decision"]
        assert np.flatnonzero(decisions).tolist() == list(range(0, 500, period))


def test_a_run_from_before_the_recipe_reopens_as_it_was_trained():
    config = experiment("hiro", "AntBlock", c_expl=5, inputs="scaled").config()
    settings = config["settings"]
    for key in ("c_eval", "subgoal_range", "stall_steps"):
        del settings[key]
    for key in ("symmetry", "lean_cost", "average_steps"):
        del settings["low"][key]
    del settings["high"]["average_steps"]
    del config["networks"]["low"]["symmetry"]

    old = reopen(migrated(config), allow_import=False).settings
    assert (old.c_eval, old.subgoal_range, old.stall_steps) == (5, 1, 0)
    assert (old.low.symmetry, old.low.lean_cost, old.low.average_steps, old.high.average_steps) == (False, 0, 0, 0)
    assert migrated(config)["networks"]["low"]["symmetry"] is False


def stored(run, name):
    folder = RunFolder(run.path)
    return checkpoints.latest(folder, lambda checkpoint: checkpoint.weights()).load(folder, name)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["td3", "sac"])
def test_averaging_changes_the_kept_weights_and_not_the_training(algorithm, tmp_path):
    settings = {"low.algorithm": algorithm}
    plain = tiny_run(tmp_path / "plain", settings=settings)
    averaged = tiny_run(tmp_path / "averaged", settings=settings | {"low.average_steps": 500})
    np.testing.assert_equal(stored(averaged, "acting"), stored(plain, "acting"))
    np.testing.assert_equal(stored(averaged, "weights")["high"], stored(plain, "weights")["high"])
    assert not np.allclose(stored(averaged, "weights")["low"]["w0"], stored(plain, "weights")["low"]["w0"])


@pytest.mark.slow
def test_an_average_goes_on_after_a_resume(tmp_path):
    settings = {"low.average_steps": 500, "high.average_steps": 500}
    whole = tiny_run(tmp_path / "whole", settings=settings)
    tiny_run(tmp_path / "halves", settings=settings | {"steps": 540})
    resume(tmp_path / "halves", steps=1080, in_process=True, allow_import=True)
    np.testing.assert_equal(stored(load(tmp_path / "halves"), "weights"), stored(whole, "weights"))


@pytest.mark.slow
def test_a_frozen_low_level_comes_with_its_average_its_symmetry_and_its_range(tmp_path):
    brief = {"steps": 500, "lanes": 1, "lane_envs": 1, "lane_steps": 500, "eval_episodes": 1}
    unusual = {"low.symmetry": True, "subgoal_range": 0.25, "low.average_steps": 500, "low.steps_per_update": 4}
    source = train("hiro", "AntMaze", out=tmp_path / "source", in_process=True, settings=brief | unusual)
    frozen = {"low.init": str(source.path), "low.frozen": True}
    run = train("hiro", "AntPush", out=tmp_path / "run", in_process=True, settings=brief | frozen)
    assert run.config["settings"]["subgoal_range"] == 0.25
    assert run.config["settings"]["low"]["symmetry"]
    for name in ("weights", "acting"):
        np.testing.assert_equal(stored(run, name)["low"], stored(source, "weights")["low"])
