"""Double DQN against a slow reference with torch's own layers and Adam."""

import numpy as np
import pytest
import torch
from torch.nn.functional import huber_loss

from echelon.learners.algorithms.dqn import double_q_target
from echelon.learners.settings import ChooserSettings
from echelon.policies.mlp import NumpyMLP
from tests.learners.rigs import BATCH, DEVICES, Reference, batches, make_agent, transitions


def test_the_target_values_the_online_networks_choice():
    reward, discount = torch.tensor([1.0, 2.0]), torch.tensor([0.5, 0.0])
    online, target = torch.tensor([[0.0, 1.0], [1.0, 0.0]]), torch.tensor([[100.0, 6.0], [5.0, 5.0]])
    assert double_q_target(reward, discount, online, target).tolist() == [4, 2]


@pytest.mark.parametrize("device", DEVICES)
def test_double_dqn_equals_the_reference(device):
    settings = ChooserSettings(hidden=(12, 9), batch=BATCH)
    dqn, data = make_agent(settings, device), transitions(1, choices=True)
    q, rows = Reference(dqn.q, settings.critic_lr), torch.arange(BATCH)
    for (inputs,), (action,), (reward,), (discount,), (next_inputs,) in batches(data, 1):
        value = q(q.target, 0, next_inputs)[rows, q(q.online, 0, next_inputs).argmax(dim=1)]
        q.adam_step(
            huber_loss(q(q.online, 0, inputs)[rows, action[:, 0].long()], reward[:, 0] + discount[:, 0] * value)
        )
        q.update_target(settings.tau)
    dqn.update(data, 0, np.random.default_rng(0))
    q.assert_equals(dqn.q)
    expected = q(q.online, 0, torch.tensor(data.inputs)).detach()
    np.testing.assert_allclose(NumpyMLP(dqn.publish()).outputs(data.inputs)[0], expected, atol=1e-4)
