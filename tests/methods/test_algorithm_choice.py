"""Choosing a role's algorithm by a setting, and the methods `sac` and `dqn`."""

import numpy as np
import pytest

from echelon.actors import Mode
from echelon.learners import HighSettings
from echelon.orchestration import InputError, load, train
from tests.rigs import REACH, experiment, initial_weights, play, tiny_run


def test_a_role_has_the_keys_of_its_algorithm_and_keeps_the_defaults_that_they_share():
    settings = experiment("hiro", "PointMaze", **{"high.temperature_lr": 0, "high.algorithm": "SAC"}).settings
    low, high = settings.low.model_dump(), settings.high.model_dump()
    assert (low["algorithm"], high["algorithm"]) == ("td3", "sac")
    assert {"noise", "target_noise", "saturation_penalty"} <= low.keys() - high.keys()
    assert high["temperature_lr"] == 0 and "temperature_lr" not in low
    assert high["tau"] == experiment("hiro", "PointMaze").settings.high.tau


def test_a_copy_keeps_its_algorithm_or_changes_it():
    sac = HighSettings(algorithm="sac", target_entropy=-0.5)
    assert sac.model_copy(update={"tau": 0.5}).model_dump() == sac.model_dump() | {"tau": 0.5}
    assert sac.model_copy(update={"algorithm": "td3"}).algorithm.choice == "td3"


@pytest.mark.parametrize(
    ("method", "task", "given", "complaint"),
    [
        ("sac", "PointMaze", {"flat.noise": 0.1}, '"flat.noise" is not a setting with flat.algorithm = sac'),
        ("td3", "PointMaze", {"flat.target_entropy": 0}, "is not a setting with flat.algorithm = td3"),
        ("td3", "PointMaze", {"flat.algorithm": "sack"}, "flat.algorithm.*sac"),
        ("td3", "PointMaze", {"flat.algorithm": 3}, "flat.algorithm"),
        ("sac", "PointMaze", {"flat.initial_temperature": 0}, "flat.initial_temperature = 0"),
        ("options", "PointMaze", {"high.algorithm": "sac"}, "high.algorithm"),
        ("dqn", "PointMaze", {}, "dqn needs discrete actions"),
        ("dqn", "Rooms4", {}, "dqn is for Gymnasium tasks"),
    ],
)
def test_what_the_algorithm_lacks_is_refused(method, task, given, complaint):
    with pytest.raises(InputError, match=complaint):
        experiment(method, task, **given)


def test_sac_explores_by_sampling_and_is_evaluated_without():
    planned = experiment("sac", REACH)
    weights = initial_weights(planned)
    spread = {mode: np.std(play(planned, weights=weights, mode=mode).episodes.columns["action"]) for mode in Mode}
    assert spread[Mode.EVALUATE] < 0.05 and 0.55 < spread[Mode.EXPLORE] < 0.7  # tanh of N(0, 1) has a σ of 0.63


@pytest.mark.slow
def test_a_run_with_sac_on_a_shared_trunk_opens_again(tmp_path):
    run = tiny_run(tmp_path, "hiro", settings={"low.algorithm": "sac", "shared_network": True, "steps": 360})
    assert load(tmp_path, allow_import=True).evaluate() == run.evaluate()


@pytest.mark.slow
def test_dqn_learns_to_balance_a_pole(tmp_path):
    run = train("dqn", "CartPole-v1", out=tmp_path, steps=8000, in_process=True, progress=False)
    assert run.status["return"] > 100  # at random it is about 22
