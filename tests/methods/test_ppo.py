"""`ppo` outside the rooms."""

import gymnasium
import numpy as np
import pytest
import torch

from echelon.learners.algorithms.ppo import Categorical, Gaussian
from echelon.learners.interfaces import Round
from echelon.learners.network import Setup
from echelon.orchestration import InputError, train
from echelon.policies.loading import load_model
from echelon.replay.sampler import request_round
from tests.rigs import REACH, Replay, essence, experiment, play, tiny_run


def test_the_policies_are_torchs_distributions():
    outputs, log_std = torch.randn(5, 3), torch.randn(3)
    normal = torch.distributions.Independent(torch.distributions.Normal(outputs, log_std.exp()), 1)
    categorical = torch.distributions.Categorical(logits=outputs)
    for ours, theirs in (Gaussian(outputs, log_std), normal), (Categorical(outputs), categorical):
        action = theirs.sample()
        torch.testing.assert_close(ours.log_prob(action), theirs.log_prob(action))
        torch.testing.assert_close(ours.entropy(), theirs.entropy())


def trained_once(planned, folder):
    """Returns PPO after one round, so that its statistics matter, and the next round's rollout."""
    network = planned.method.networks["ppo"]
    ppo = network.algorithm(network, Setup(np.random.default_rng(0), "cpu", {}))

    def rollout():
        replay = Replay(folder).add(play(planned, weights={"ppo": ppo.publish()}, envs=20).episodes)
        return network.view(request_round(replay.shards, "t", replay.tables["t"], network.view.cut)(), {}, None)

    ppo.update(Round(rollout(), np.arange(160).reshape(10, 16)), 0, np.random.default_rng(0))
    return ppo, rollout()


def test_a_time_limit_bootstraps_and_a_fall_does_not(tmp_path):
    ppo, rollout = trained_once(experiment("ppo", "CartPole-v1", task={"episode_steps": 18}), tmp_path)
    returns, inputs = (ppo.parts[f"{name}_moments"].module for name in ("return", "input"))
    with torch.no_grad():
        last_states = torch.tensor(rollout.inputs[0][len(rollout.action) :])
        last_values = returns.restored(ppo.critic(inputs(last_states)))[:, 0].numpy()
    is_last = rollout.remaining == 1
    fell = rollout.discount[is_last] == 0
    found = returns.restored(ppo.targets(rollout).returns[:, None])[is_last, 0]
    assert 0 < fell.sum() < 20 and (last_values > 1).all()
    np.testing.assert_allclose(found, 1 + 0.99 * last_values * ~fell, atol=1e-4)


def test_the_old_probabilities_are_those_of_the_policy_that_the_collector_ran(tmp_path):
    ppo, rollout = trained_once(experiment("ppo", "Pendulum-v1", task={"episode_steps": 10}), tmp_path)
    arrays = ppo.publish()
    mean = load_model(arrays)(rollout.inputs[0][:200])
    played = Gaussian(torch.tensor(mean), torch.tensor(arrays["log_std"])).log_prob(torch.tensor(rollout.action))
    assert abs(rollout.action).max() > 1  # as it was drawn, and not as it was clipped
    torch.testing.assert_close(ppo.targets(rollout).log_prob, played, atol=1e-4, rtol=0)


def test_the_rooms_have_settings_of_their_own():
    assert experiment("ppo", "Rooms4", reward="dense").settings.controller.gamma == 0.97
    assert experiment("ppo", "PointMaze").settings.ppo.reward == "progress"
    with pytest.raises(InputError, match="controller"):
        experiment("ppo", "CartPole-v1", controller={"lr": 0.1})
    with pytest.raises(InputError, match='has no goals, so reward must be "plain"'):
        experiment("ppo", "CartPole-v1", ppo={"reward": "progress"})


@pytest.mark.slow
@pytest.mark.parametrize("task", ["CartPole-v1", "Rooms4"])
def test_discrete_actions_learn_the_same_when_extended_on_other_workers(tmp_path, task):
    alone = essence(tiny_run(tmp_path / "alone", "ppo", task, {"steps": 2000}, collectors=1))
    tiny_run(tmp_path / "moved", "ppo", task, {"steps": 720}, collectors=3, shards=3)
    moved = essence(tiny_run(tmp_path / "moved", "ppo", task, {"steps": 2000}, collectors=2))
    assert [moved[key] for key in ("updates", "weights_sha256")] == [alone["updates"], alone["weights_sha256"]]


@pytest.mark.slow
def test_ppo_learns_to_balance_a_pole(tmp_path):
    run = train("ppo", "CartPole-v1", out=tmp_path, steps=8000, eval_episodes=1, in_process=True, progress=False)
    env, policy = gymnasium.make("CartPole-v1"), run.policy()
    observation, _ = env.reset(seed=0)
    for _ in range(150):
        observation, _, fell, _, _ = env.step(policy(observation))
        assert not fell


@pytest.mark.slow
def test_ppo_learns_continuous_actions(tmp_path):
    run = train("ppo", REACH, out=tmp_path, steps=8000, ppo={"reward": "progress"}, in_process=True, progress=False)
    assert run.status["success"] >= 0.8
