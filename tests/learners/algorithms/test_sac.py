"""SAC against a slow reference with torch's own distributions, layers and Adam."""

import math

import numpy as np
import pytest
import torch
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from echelon.learners import FlatSettings, load_model
from tests.learners.rigs import ACTIONS, BATCH, DEVICES, Reference, batches, make_agent, transitions


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("options", [{"members": 1}, {"members": 2}, {"members": 2, "trunk": "one"}])
def test_sac_equals_the_reference(options, device):
    settings = FlatSettings(algorithm="sac", hidden=(12, 9), batch=BATCH, loss="squared", policy_delay=1)
    sac, members = make_agent(settings, device, **options), options["members"]
    actor, critics = Reference(sac.actor, settings.actor_lr), Reference(sac.critics, settings.critic_lr)
    log_alpha = torch.full((members,), math.log(settings.initial_temperature), requires_grad=True)
    alpha_adam = torch.optim.Adam([log_alpha], settings.temperature_lr)
    data, rng = transitions(members), np.random.default_rng(2)

    def sample(m, inputs):
        mean, log_sigma = actor(actor.online, m, inputs[m]).chunk(2, dim=1)
        action = (mean + log_sigma.exp() * torch.tensor(rng.standard_normal(mean.shape, np.float32))).tanh()
        policy = TransformedDistribution(Normal(mean, log_sigma.exp()), TanhTransform())
        return action, policy.log_prob(action).sum(dim=1, keepdim=True)

    def q(layers, m, inputs, action):
        return [critics(layers, twin * members + m, torch.cat([inputs[m], action], dim=1)) for twin in (0, 1)]

    def soft_value(layers, m, inputs):
        action, log_prob = sample(m, inputs)
        return torch.minimum(*q(layers, m, inputs, action)) - log_alpha[m].exp().item() * log_prob

    for inputs, action, reward, discount, next_inputs in batches(data, members):
        loss = 0
        for m in range(members):
            target = reward[m] + discount[m] * soft_value(critics.target, m, next_inputs).detach()
            loss += sum((value - target).square().mean() / 2 for value in q(critics.online, m, inputs, action[m]))
        critics.adam_step(loss)
        actor.adam_step(-sum(soft_value(critics.online, m, inputs).mean() for m in range(members)))
        alpha_adam.zero_grad()
        sum(-log_alpha[m] * (sample(m, inputs)[1].mean().item() - ACTIONS) for m in range(members)).backward()
        alpha_adam.step()
        critics.update_target(settings.tau)

    sac.update(data, 0, np.random.default_rng(2))
    actor.assert_equals(sac.actor, kinds=["online"])
    critics.assert_equals(sac.critics)
    np.testing.assert_allclose(sac.state()["log_temperature.online.value"], log_alpha.detach(), atol=1e-5)


def test_a_collector_samples_the_policy_that_is_trained_and_evaluates_its_mean():
    sac, inputs = make_agent(FlatSettings(algorithm="sac", batch=BATCH)), transitions(1).inputs
    sac.update(transitions(1), 0, np.random.default_rng(0))
    published = load_model(sac.publish())
    sac.rng = np.random.default_rng(1)
    with torch.no_grad():
        sampled, _ = sac.sample(torch.tensor(inputs))
        mean = sac.actor(torch.tensor(inputs))[:, :ACTIONS].tanh()
    np.testing.assert_allclose(published.sample(inputs, np.random.default_rng(1))[0], sampled, atol=1e-5)
    np.testing.assert_allclose(published.actions(inputs)[0], mean, atol=1e-5)
