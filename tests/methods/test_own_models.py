"""A user's modules and losses in whole runs, and the manual's examples of them."""

import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from echelon.core.randomness import keyed
from echelon.learners import Setup, load_model
from echelon.orchestration import InputError, load, train
from tests.rigs import REACH, ROOT, essence, experiment, stop_at, tiny, tiny_run

pytestmark = pytest.mark.slow
AWKWARD = f"{Path(__file__).with_name('own_models.py')}:awkward"
SETTINGS = {"high.algorithm": "sac", "high.correction": True, "steps": 540, "eval_episodes": 1}
MANUAL = (ROOT / "docs/own-algorithm.md").read_text()
QUIET = {"in_process": True, "progress": False}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return tiny_run(tmp_path_factory.mktemp("own"), AWKWARD, settings=SETTINGS, collectors=1)


def test_a_resume_with_more_collectors_changes_no_weight(tmp_path, undisturbed):
    tiny_run(tmp_path, AWKWARD, settings=SETTINGS | {"steps": 360})
    assert essence(tiny_run(tmp_path, AWKWARD, settings=SETTINGS, collectors=3)) == essence(undisturbed)


def test_a_stored_run_acts_without_dropout(undisturbed):
    run = load(undisturbed.path, allow_import=True)
    observation, _ = gymnasium.make(REACH).reset(seed=0)
    policy = run.policy()
    first = policy(observation)
    policy.reset()
    np.testing.assert_array_equal(policy(observation), first)


def test_a_view_runs_the_very_module_that_the_learner_trains():
    planned = experiment(AWKWARD, REACH, **tiny(AWKWARD, seed=3, **SETTINGS))
    network = planned.recipe.for_workers(planned.method, planned.settings).networks["low"]
    learner = network.algorithm(network, Setup(keyed(3, "initial", "low"), "cpu", {}))
    model = load_model(network.view.models.attach({"low": learner.publish()})["low"])
    np.testing.assert_array_equal(model.module.order, learner.algorithm.actor.module.order)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [({"shared_network": True}, "only the built-in MLP can share"), ({"high.algorithm": "td3"}, "algorithm=sac")],
)
def test_what_does_not_fit_is_refused_before_anything_is_written(tmp_path, changes, complaint):
    with pytest.raises(InputError, match=complaint):
        tiny_run(tmp_path / "run", AWKWARD, settings=SETTINGS | changes)
    assert not (tmp_path / "run").exists()


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("example", "steps", "metric"),
    [
        ("own_architecture.py:residual_td3", 1800, "flat/actor_loss"),
        ("smooth_subgoals.py:smooth_hiro", 9000, "high/change"),
    ],
)
def test_an_example_is_in_the_manual_and_learns_to_reach_a_goal(tmp_path, example, steps, metric):
    assert (ROOT / "examples" / example.partition(":")[0]).read_text() in MANUAL
    run = train(f"{ROOT}/examples/{example}", REACH, out=tmp_path, steps=steps, callback=stop_at(0.8), **QUIET)
    assert run.status["success"] >= 0.8
    assert any(name.endswith(metric) for name in run.metrics["name"].to_pylist())


@pytest.mark.thorough
def test_the_manuals_new_algorithm_learns_to_reach_a_goal(tmp_path):
    (block,) = [block for block in re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL) if "class DDPG" in block]
    (tmp_path / "ddpg.py").write_text(block)
    run = train(f"{tmp_path}/ddpg.py:ddpg", REACH, out=tmp_path / "run", steps=1800, **QUIET)
    assert run.status["success"] >= 0.8


def test_the_example_of_an_intrinsic_reward_finds_familiar_places_less_novel(tmp_path):
    settings = {"flat.hidden": [16, 16], "flat.steps_per_update": 10, "warmup_steps": 200, "eval_episodes": 1}
    example = f"{ROOT}/examples/random_distillation.py:rnd_sac"
    run = train(example, "Pendulum-v1", out=tmp_path, steps=2000, settings=settings, **QUIET)
    novelty = [row["value"] for row in run.metrics.to_pylist() if row["name"] == "learn/flat/own/novelty"]
    assert novelty[-1] < novelty[0] / 5


@pytest.mark.thorough
def test_the_example_of_quantiles_learns_to_balance_a_pole(tmp_path):
    settings = {"flat.steps_per_update": 4, "eval_episodes": 3}
    example = f"{ROOT}/examples/quantile_dqn.py:qr_dqn"
    run = train(example, "CartPole-v1", out=tmp_path, steps=5000, settings=settings, **QUIET)
    assert run.status["return"] > 50  # acting at random gives about 22
