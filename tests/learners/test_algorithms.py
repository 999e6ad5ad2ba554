"""The written-out learners against plain torch with autograd."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch.nn.functional import huber_loss, layer_norm

from echelon.learners.algorithms.cuda_graphs import Graphs, captured
from echelon.learners.algorithms.dqn import double_target
from echelon.learners.algorithms.td3 import td_target
from echelon.learners.models.matmul import product
from echelon.learners.network import Network, Setup, Transitions, dqn_algorithm, td3_algorithm
from echelon.learners.settings import ChooserSettings, TD3Settings
from echelon.policies.mlp import NumpyMLP

INPUTS, ACTIONS, BATCH, UPDATES = 5, 3, 16, 6
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


@dataclass
class Sizes:
    sizes: tuple = (INPUTS, ACTIONS)


class Reference:
    """One `Trained` population, a member at a time."""

    def __init__(self, trained, rate):
        self.shape = trained.online.shape
        self.online = [[part.cpu().clone().requires_grad_() for part in layer] for layer in trained.online.layers]
        self.target = [[part.detach().clone() for part in layer] for layer in self.online]
        self.adam = torch.optim.Adam([part for layer in self.online for part in layer], rate)

    def __call__(self, layers, head, inputs):
        x, heads = inputs, len(layers[-1][0])
        for i, (weight, bias) in enumerate(layers):
            if i == 1 and self.shape.repeated:
                x = torch.cat([x, inputs[:, -self.shape.repeated :]], dim=1)
            row = head * len(weight) // heads
            x = x @ weight[row] + bias[row]
            if i < len(layers) - 1:
                x = (layer_norm(x, x.shape[1:]) if self.shape.layer_norm else x).relu()
        return x

    def descend(self, loss):
        self.adam.zero_grad()
        loss.backward()
        self.adam.step()

    @torch.no_grad()
    def follow(self, tau):
        for online, target in zip(self.online, self.target, strict=True):
            for new, old in zip(online, target, strict=True):
                old.copy_((1 - tau) * old + tau * new)

    def assert_equals(self, trained):
        for ours, theirs in ((self.online, trained.online), (self.target, trained.target)):
            torch.testing.assert_close(
                ours, [list(layer) for layer in theirs.layers], atol=2e-5, rtol=0, check_device=False
            )


def transitions(members, choices=False):
    rng, n = np.random.default_rng(1), UPDATES * members * BATCH
    action = rng.integers(ACTIONS, size=(n, 1)) if choices else rng.uniform(-1, 1, (n, ACTIONS))
    columns = rng.normal(size=(n, INPUTS)), action, 2 * rng.normal(size=n), rng.random(n), rng.normal(size=(n, INPUTS))
    return Transitions(*(column.astype(np.float32) for column in columns))


def batches(columns, members):
    return zip(*(torch.tensor(column).view(UPDATES, members, BATCH, -1) for column in columns), strict=True)


def made(settings, device="cpu", shared=None, algorithm=td3_algorithm, **options):
    setup = Setup(np.random.default_rng(0), device, {} if shared is None else shared)
    return algorithm(Network(settings, Sizes(), {"t": 1}, **options), setup)


def test_refining_begins_at_its_step_with_a_fifth_of_both_rates():
    def weights(first_update, **changes):
        agent = made(TD3Settings(batch=BATCH, steps_per_update=10, **changes))
        agent.update(transitions(1), first_update, np.random.default_rng(0))
        return np.concatenate([array.ravel() for array in agent.state().values()])

    np.testing.assert_array_equal(weights(94, refine_after=1000), weights(94))
    np.testing.assert_allclose(weights(100, refine_after=1000), weights(100, actor_lr=2e-4, critic_lr=2e-4), atol=1e-6)


@pytest.mark.parametrize("device", DEVICES)
def test_replaying_one_update_of_each_phase_gives_the_same_weights(device):
    """A CPU has no graphs. There each phase's first update is called again, which tests all but the capture."""
    agents = [
        made(TD3Settings(batch=BATCH, steps_per_update=1, refine_after=9, policy_delay=3), device) for _ in range(2)
    ]
    agents[0].graphs = None
    agents[1].graphs = Graphs(captured if device == "cuda" else lambda step: step)
    metrics = [[a.update(transitions(1), i, np.random.default_rng(i)) for i in (0, 6, 12)] for a in agents]
    assert metrics[0] == metrics[1]
    np.testing.assert_equal(agents[0].state(), agents[1].state())


def test_a_product_equals_torchs_own():
    torch.set_num_threads(1)
    a, b, bias = torch.randn(2, 10, 300), torch.randn(2, 301, 310)[:, 1:], torch.randn(2, 1, 310)
    product(a, b, out=(out := torch.zeros(2, 11, 310))[:, 1:])
    torch.testing.assert_close(out[:, 1:], a @ b, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(product(a, b, bias), a @ b + bias, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(product(a[:1].mT, a[:1]), a[:1].mT @ a[:1], atol=1e-4, rtol=1e-4)


def test_targets_against_known_values():
    reward, discount = torch.tensor([[1.0], [2.0]]), torch.tensor([[0.5], [0.0]])
    assert td_target(reward, discount, torch.tensor([[[10.0], [3.0]], [[4.0], [9.0]]])).tolist() == [[3], [2]]
    twins = torch.tensor([[[12.0], [3.0]], [[4.0], [9.0]]])
    assert [td_target(reward, discount, twins, pessimism)[0] for pessimism in (0, 0.25, 1)] == [5, 4.5, 3]
    online, target = torch.tensor([[0.0, 1.0], [1.0, 0.0]]), torch.tensor([[100.0, 6.0], [5.0, 5.0]])
    assert double_target(reward, discount, online, target).tolist() == [[4], [2]]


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
def test_td3_equals_autograd(changes, options, device):
    s = TD3Settings(**{"hidden": (12, 9), "batch": BATCH, "saturation_penalty": 0.1, "target_noise": 0.4} | changes)
    td3, members = made(s, device, **options), options.get("members", 1)
    actor, critics, data = Reference(td3.actor, s.actor_lr), Reference(td3.critics, s.critic_lr), transitions(members)
    noise = (0.4 * np.random.default_rng(2).standard_normal(data.action.shape, np.float32)).clip(-0.3, 0.3)

    def q(layers, twin, m, inputs, action):
        action = torch.nn.functional.pad(action, options.get("action_padding", (0, 0)))
        return critics(layers, twin * members + m, torch.cat([inputs, action], dim=1))

    for update, (inputs, action, reward, discount, following, smoothing) in enumerate(batches([*data, noise], members)):
        loss = 0
        for m in range(members):
            next_action = (actor(actor.target, m, following[m]).tanh() + smoothing[m]).clamp(-1, 1)
            value = torch.minimum(*(q(critics.target, twin, m, following[m], next_action) for twin in (0, 1)))
            for twin in (0, 1):
                estimate, target = q(critics.online, twin, m, inputs[m], action[m]), reward[m] + discount[m] * value
                loss += huber_loss(estimate, target) if s.loss == "huber" else (estimate - target).square().mean() / 2
        critics.descend(loss)
        if (update + 1) % s.policy_delay == 0:
            outputs = [actor(actor.online, m, inputs[m]) for m in range(members)]
            values = [q(critics.online, 0, m, inputs[m], u.tanh()).mean() for m, u in enumerate(outputs)]
            actor.descend(sum(0.1 * u.square().mean() for u in outputs) - sum(values))
            actor.follow(s.tau)
            critics.follow(s.tau)

    td3.update(data, 0, np.random.default_rng(2))
    actor.assert_equals(td3.actor)
    critics.assert_equals(td3.critics)
    expected = [actor(actor.online, m, torch.tensor(data.inputs)).tanh().detach() for m in range(members)]
    np.testing.assert_allclose(NumpyMLP(td3.publish()).actions(data.inputs), expected, atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_double_dqn_equals_autograd(device):
    s = ChooserSettings(hidden=(12, 9), batch=BATCH)
    dqn, data = made(s, device, algorithm=dqn_algorithm), transitions(1, choices=True)
    q, rows = Reference(dqn.q, s.critic_lr), torch.arange(BATCH)
    for (inputs,), (action,), (reward,), (discount,), (following,) in batches(data, 1):
        value = q(q.target, 0, following)[rows, q(q.online, 0, following).argmax(dim=1)]
        q.descend(huber_loss(q(q.online, 0, inputs)[rows, action[:, 0].long()], reward[:, 0] + discount[:, 0] * value))
        q.follow(s.tau)
    dqn.update(data, 0, np.random.default_rng(0))
    q.assert_equals(dqn.q)
    expected = q(q.online, 0, torch.tensor(data.inputs)).detach()
    np.testing.assert_allclose(NumpyMLP(dqn.publish()).outputs(data.inputs)[0], expected, atol=1e-4)


def test_members_start_apart():
    for array in made(TD3Settings(), members=5).publish().values():
        assert len({member.tobytes() for member in array}) == 5


@pytest.mark.parametrize("trunk", ["shared", None])
def test_training_one_network_moves_anothers_trunk_only_if_they_share_it(trunk):
    shared = {}
    trained, idle = (made(TD3Settings(batch=BATCH), shared=shared, trunk=trunk) for _ in range(2))
    before = idle.publish()
    trained.update(transitions(1), 0, np.random.default_rng(0))
    moved = {name for name, array in idle.publish().items() if (array != before[name]).any()}
    assert moved == ({"w0", "b0", "w1", "b1"} if trunk else set())


def test_a_shared_trunks_target_follows_at_each_networks_own_pace():
    shared = {}
    trained, idle = (made(TD3Settings(batch=BATCH), shared=shared, trunk="shared") for _ in range(2))
    before = idle.state()
    trained.update(transitions(1), 0, np.random.default_rng(0))
    moved = {name for name, array in idle.state().items() if (array != before[name]).any()}
    assert moved == {"actor.online.trunk", "critics.online.trunk"}


def test_normalised_learning_does_not_depend_on_the_tasks_units():
    data, actions = transitions(1), []
    for scale, shift in ((1, 0), (np.float32([1e4, 1, 1e-4, 50, 1]), np.float32([0, 100, 0, -7, 0]))):
        td3 = made(TD3Settings(batch=BATCH, normalise=True))
        inputs, following = data.inputs * scale + shift, data.next_inputs * scale + shift
        td3.update(
            Transitions(inputs, data.action, data.reward * np.max(scale), data.discount, following),
            0,
            np.random.default_rng(0),
        )
        actions.append(NumpyMLP(td3.publish()).actions(inputs))
    np.testing.assert_allclose(*actions, atol=1e-4)
