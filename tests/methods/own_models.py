"""HIRO with a user's modules on both levels. They have all the kinds of state and randomness that a module can have."""

import numpy as np
import torch
from torch import nn

from echelon.learners import SAC
from echelon.methods import HiroSettings, Method, hiro


class Awkward(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.order = np.random.permutation(inputs)  # neither a parameter nor a buffer
        self.register_buffer("floor", torch.full((outputs,), -torch.inf))
        self.layers = nn.Sequential(nn.Linear(inputs, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.LazyLinear(outputs))

    def forward(self, x):
        return self.layers(x[:, self.order]).maximum(self.floor)


class Cautious(SAC):
    def actor_loss(self, batch):
        return super().actor_loss(batch) + self.actor(batch.inputs + torch.randn_like(batch.inputs)).square().mean()


def awkward(settings: HiroSettings, task) -> Method:
    method = hiro(settings, task).with_network("low", model=Awkward)
    return method.with_network("high", algorithm=Cautious, model={"critics": Awkward})
