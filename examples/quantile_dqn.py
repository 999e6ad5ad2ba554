"""QR-DQN (Dabney et al., 2018): echelon train quantile_dqn.py:qr_dqn CartPole-v1"""

import torch
from torch import nn

from echelon.learners import OffPolicy
from echelon.methods import DqnSettings, Method, dqn


class QuantileSettings(DqnSettings):
    quantiles: int = 16


class Quantiles(nn.Module):
    def __init__(self, inputs, choices, count):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, choices * count))
        self.count = count

    def quantiles(self, inputs):
        return self.layers(inputs).unflatten(1, (-1, self.count))  # [n, choices, count]

    def forward(self, inputs):
        return self.quantiles(inputs).mean(dim=2)  # the agent acts on this: one value for each choice


def qr_dqn(settings: QuantileSettings, task) -> Method:
    class QRDQN(OffPolicy):
        def build(self):
            module = Quantiles(self.inputs, self.outputs, settings.quantiles)
            self.q = self.add_module("q", module, lr=self.settings.critic_lr, target=True)

        def loss(self, batch):
            rows = torch.arange(len(batch.reward), device=self.device)
            best = self.q.target(batch.next_inputs).argmax(dim=1)
            following = self.q.target.quantiles(batch.next_inputs)[rows, best]
            target = batch.reward[:, None] + batch.discount[:, None] * following
            value = self.q.module.quantiles(batch.inputs)[rows, batch.action[:, 0].long()]
            error = target[:, :, None] - value[:, None, :]
            level = (torch.arange(settings.quantiles, device=self.device) + 0.5) / settings.quantiles
            return (error * (level - (error < 0).float())).mean()

        def step(self, batch):
            self.minimise(self.loss, batch, self.q)
            self.q.update_target(self.settings.tau)

    return dqn(settings, task).with_network("flat", algorithm=QRDQN)
