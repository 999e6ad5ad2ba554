"""The tuned TD3 against the readable one, and against a slow reference with torch's own layers and Adam."""

import numpy as np
import pytest
import torch
from torch.nn.functional import huber_loss

from echelon.learners.algorithms.off_policy import td_target
from echelon.learners.algorithms.td3 import TD3
from echelon.learners.settings import FlatSettings
from echelon.policies.mlp import NumpyMLP
from tests.learners.rigs import BATCH, DEVICES, Reference, batches, make_agent, transitions


def test_the_target_goes_from_the_twins_mean_to_their_minimum_with_pessimism():
    reward, discount = torch.tensor([[1.0], [2.0]]), torch.tensor([[0.5], [0.0]])
    assert td_target(reward, discount, torch.tensor([[[10.0], [3.0]], [[4.0], [9.0]]])).tolist() == [[3], [2]]
    twins = torch.tensor([[[12.0], [3.0]], [[4.0], [9.0]]])
    assert [td_target(reward, discount, twins, pessimism)[0] for pessimism in (0, 0.25, 1)] == [5, 4.5, 3]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({}, {}),
        ({"loss": "squared"}, {}),
        ({"hidden": (8,), "action_in_second_layer": True, "policy_delay": 1}, {"members": 2}),
        ({"hidden": (8, 7, 6), "layer_norm": False, "action_in_second_layer": True}, {"members": 3}),
        ({}, {"members": 3, "trunk": "one"}),
        ({"action_in_second_layer": True}, {"trunk": "one", "action_padding": (2, 1)}),
    ],
)
def test_both_forms_of_td3_equal_the_reference(changes, options, device):
    settings = FlatSettings(
        **{"hidden": (12, 9), "batch": BATCH, "saturation_penalty": 0.1, "target_noise": 0.4} | changes
    )
    td3, members = make_agent(settings, device, **options), options.get("members", 1)
    actor, critics, data = (
        Reference(td3.actor, settings.actor_lr),
        Reference(td3.critics, settings.critic_lr),
        transitions(members),
    )
    noise = (0.4 * np.random.default_rng(2).standard_normal(data.action.shape, np.float32)).clip(-0.3, 0.3)

    def q(layers, twin, m, inputs, action):
        action = torch.nn.functional.pad(action, options.get("action_padding", (0, 0)))
        return critics(layers, twin * members + m, torch.cat([inputs, action], dim=1))

    for update, (inputs, action, reward, discount, next_inputs, smoothing) in enumerate(
        batches([*data, noise], members)
    ):
        loss = 0
        for m in range(members):
            next_action = (actor(actor.target, m, next_inputs[m]).tanh() + smoothing[m]).clamp(-1, 1)
            value = torch.minimum(*(q(critics.target, twin, m, next_inputs[m], next_action) for twin in (0, 1)))
            for twin in (0, 1):
                estimate, target = q(critics.online, twin, m, inputs[m], action[m]), reward[m] + discount[m] * value
                loss += (
                    huber_loss(estimate, target)
                    if settings.loss == "huber"
                    else (estimate - target).square().mean() / 2
                )
        critics.adam_step(loss)
        if (update + 1) % settings.policy_delay == 0:
            outputs = [actor(actor.online, m, inputs[m]) for m in range(members)]
            values = [q(critics.online, 0, m, inputs[m], u.tanh()).mean() for m, u in enumerate(outputs)]
            actor.adam_step(sum(0.1 * u.square().mean() for u in outputs) - sum(values))
            actor.update_target(settings.tau)
            critics.update_target(settings.tau)

    metrics = td3.update(data, 0, np.random.default_rng(2))
    readable = make_agent(settings, device, algorithm=TD3, **options)
    readable_metrics = readable.update(data, 0, np.random.default_rng(2))
    assert {name: readable_metrics[name] for name in metrics} == pytest.approx(metrics, rel=1e-4)
    torch.testing.assert_close(readable.state(), td3.state(), atol=2e-5, rtol=0)
    actor.assert_equals(td3.actor)
    critics.assert_equals(td3.critics)
    expected = [actor(actor.online, m, torch.tensor(data.inputs)).tanh().detach() for m in range(members)]
    np.testing.assert_allclose(NumpyMLP(td3.publish()).actions(data.inputs), expected, atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"algorithm": TD3}])
def test_refining_begins_at_its_step_with_a_fifth_of_both_rates(options):
    def weights(first_update, **changes):
        agent = make_agent(FlatSettings(batch=BATCH, steps_per_update=10, **changes), **options)
        agent.update(transitions(1), first_update, np.random.default_rng(0))
        return np.concatenate([array.ravel() for array in agent.state().values()])

    np.testing.assert_array_equal(weights(94, refine_after=1000), weights(94))
    np.testing.assert_allclose(weights(100, refine_after=1000), weights(100, actor_lr=2e-4, critic_lr=2e-4), atol=1e-6)


def test_members_start_apart():
    for array in make_agent(FlatSettings(), members=5).publish().values():
        assert len({member.tobytes() for member in array}) == 5


@pytest.mark.parametrize("algorithm", ["td3", "sac"])
@pytest.mark.parametrize("trunk", ["shared", None])
def test_training_one_network_moves_anothers_trunk_only_if_they_share_it(trunk, algorithm):
    shared = {}
    idle = make_agent(FlatSettings(batch=BATCH), shared=shared, trunk=trunk)
    trained = make_agent(FlatSettings(batch=BATCH, algorithm=algorithm), shared=shared, trunk=trunk)
    before = idle.publish()
    trained.update(transitions(1), 0, np.random.default_rng(0))
    moved = {name for name, array in idle.publish().items() if (array != before[name]).any()}
    assert moved == ({"w0", "b0", "w1", "b1"} if trunk else set())


def test_a_shared_trunks_target_follows_at_each_networks_own_pace():
    shared = {}
    trained, idle = (make_agent(FlatSettings(batch=BATCH), shared=shared, trunk="shared") for _ in range(2))
    before = idle.state()
    trained.update(transitions(1), 0, np.random.default_rng(0))
    moved = {name for name, array in idle.state().items() if (array != before[name]).any()}
    assert moved == {"actor.online.trunk", "critics.online.trunk"}
