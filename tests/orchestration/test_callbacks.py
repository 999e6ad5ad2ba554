"""Callbacks, and the metrics that users log themselves."""

import runpy

import numpy as np
import pytest

from echelon.orchestration import InputError, load, resume
from tests.rigs import ROOT, essence, power_cut, tiny_run
from tests.toys import Reach

SHORT = {"steps": 720, "eval_every": 180, "eval_episodes": 1}
LOGGING = """
from dataclasses import dataclass, replace

from echelon import log_metric
from echelon.actors import Behaviour
from echelon.learners import TaskSteps
from echelon.orchestration import Agent, FlatAgentSettings, Method, flat_agent


@dataclass
class Logging:
    inner: Behaviour

    def begin(self, start):
        if start.rng.random() < 0.5:
            log_metric("sometimes", 7)
        log_metric("pair", [1, 3])
        log_metric("nothing", [])
        return self.inner.begin(start)


class LoggingView(TaskSteps):
    def __call__(self, windows, weights, rng):
        rows = super().__call__(windows, weights, rng)
        log_metric("reward", rows.reward)
        return rows


def logging(settings: FlatAgentSettings, task):
    behaviour, network = flat_agent(settings, task, "flat", {"steps": 1})
    network = replace(network, view=LoggingView(**vars(network.view)))
    agent = Agent(Logging(behaviour), "steps")
    return Method({"steps": agent.behaviour}, {"learner": {"flat": network}}, {"agent": agent})
"""


def rows(run, name):
    return [(row["steps"], row["value"]) for row in run.metrics.to_pylist() if row["name"] == name]


def log_action(evaluation):
    observation, _ = Reach().reset(seed=0)
    evaluation.log({"action": evaluation.policy()(observation)[0]})


def stopping_at(steps):
    def callback(evaluation):
        log_action(evaluation)
        if evaluation.steps >= steps:
            evaluation.stop()

    return callback


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    return tiny_run(tmp_path_factory.mktemp("calm"), "td3", settings=SHORT, callback=log_action)


@pytest.mark.slow
def test_a_callback_sees_each_evaluation_and_changes_nothing_else(tmp_path, calm):
    assert [steps for steps, _ in rows(calm, "callback/flat/action")] == [180, 360, 540, 720]
    assert rows(calm, "callback/flat/action")[-1][1] == calm.policy()(Reach().reset(seed=0)[0])[0]
    watched = essence(calm)
    watched["metrics"] = [row for row in watched["metrics"] if not row[0].startswith("callback/")]
    assert watched == essence(tiny_run(tmp_path, "td3", settings=SHORT))


def test_a_stopped_run_has_the_weights_that_were_evaluated_and_goes_on_as_if_it_never_stopped(tmp_path, calm):
    run = tiny_run(tmp_path, "td3", settings=SHORT, callback=stopping_at(360))
    assert (run.status["state"], run.status["steps"]) == ("stopped", 540)
    assert rows(run, "callback/flat/action")[-1] == (360, run.policy()(Reach().reset(seed=0)[0])[0])
    again = resume(tmp_path, allow_import=True, in_process=True, progress=False, callback=stopping_at(540))
    assert (again.status["state"], again.status["steps"]) == ("stopped", 720)
    assert essence(tiny_run(tmp_path, "td3", settings=SHORT, callback=stopping_at(720))) == essence(calm)


@pytest.mark.slow
def test_a_crash_neither_loses_nor_doubles_a_callbacks_rows(tmp_path, calm):
    settings = SHORT | {"checkpoint_seconds": 1e-9}
    with power_cut(after=24):
        tiny_run(tmp_path, "td3", settings=settings, callback=log_action)
    assert 0 < load(tmp_path).status["steps"] < 720
    assert essence(tiny_run(tmp_path, "td3", settings=settings, callback=log_action)) == essence(calm)


@pytest.mark.parametrize(
    ("callback", "error"), [(lambda _: 1 / 0, ZeroDivisionError), (lambda each: each.log({"a": "b"}), InputError)]
)
def test_an_exception_in_a_callback_is_raised_once_the_run_is_saved(tmp_path, callback, error):
    with pytest.raises(error):
        tiny_run(tmp_path, "td3", settings=SHORT, callback=callback)
    assert (load(tmp_path).status["state"], load(tmp_path).status["steps"]) == ("stopped", 360)


def test_a_callback_that_is_no_function_is_refused(tmp_path):
    with pytest.raises(InputError, match="callback must be a function"):
        tiny_run(tmp_path / "run", "td3", callback=[print])
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_behaviours_and_views_log_the_same_rows_with_any_collectors_and_across_a_resume(tmp_path):
    (tmp_path / "mine.py").write_text(LOGGING)
    method = f"{tmp_path}/mine.py:logging"
    run = tiny_run(tmp_path / "calm", method, settings=SHORT, collectors=1)
    assert (
        rows(run, "collect/steps/own/pair") == rows(run, "eval/agent/own/pair") == [(180 * i, 2) for i in range(1, 5)]
    )
    assert {value for _, value in rows(run, "collect/steps/own/sometimes")} == {7}
    assert not rows(run, "collect/steps/own/nothing")
    assert np.less([value for _, value in rows(run, "learn/learner/own/reward")], 0).tolist() == [True] * 4
    tiny_run(tmp_path / "run", method, settings=SHORT, collectors=3, callback=lambda each: each.stop())
    assert essence(tiny_run(tmp_path / "run", method, settings=SHORT, collectors=2)) == essence(run)


@pytest.mark.slow
def test_the_optuna_search_prunes_trials_and_their_runs_are_stopped(tmp_path):
    import optuna

    example = runpy.run_path(ROOT / "examples/optuna_search.py")
    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.ThresholdPruner(lower=-1e9))
    small = {"steps": 600, "eval_every": 200, "eval_episodes": 1, "flat": {"hidden": [4], "steps_per_update": 50}}
    study.optimize(lambda trial: example["objective"](trial, out=tmp_path / "kept", **small), n_trials=1)
    study.pruner = optuna.pruners.ThresholdPruner(lower=0)
    study.optimize(lambda trial: example["objective"](trial, out=tmp_path / "pruned", **small), n_trials=1)
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "PRUNED"]
    assert [list(trial.intermediate_values) for trial in study.trials] == [[200, 400, 600], [200]]
    assert study.best_value == load(tmp_path / "kept").status["return"]
    assert load(tmp_path / "pruned").status["state"] == "stopped"
