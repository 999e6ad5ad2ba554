"""Small agents, made-up transitions, and the plain form of a `TrainableMLP`."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch.nn.functional import layer_norm

from echelon.learners.interfaces import Transitions
from echelon.learners.models.part import Part
from echelon.learners.network import Network, Setup

INPUTS, ACTIONS, BATCH, UPDATES = 5, 3, 16, 6
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


@dataclass
class Sizes:
    sizes: tuple = (INPUTS, ACTIONS)


class Reference:
    """A copy of a `TrainableMLP` or an MLP's `Part`, with torch's own Adam, which runs one member at a time."""

    def __init__(self, trained, rate):
        self.shape = trained.module.shape if isinstance(trained, Part) else trained.online.shape
        self.online = [[part.cpu().clone().requires_grad_() for part in layer] for layer in self._layers(trained)]
        self.target = [[part.detach().clone() for part in layer] for layer in self.online]
        self.adam = torch.optim.Adam([part for layer in self.online for part in layer], rate)

    def __call__(self, layers, head, inputs):
        x, heads = inputs, len(layers[-1][0])
        for i, (weight, bias) in enumerate(layers):
            if i == 1 and self.shape.skip_inputs:
                x = torch.cat([x, inputs[:, -self.shape.skip_inputs :]], dim=1)
            row = head * len(weight) // heads
            x = x @ weight[row] + bias[row]
            if i < len(layers) - 1:
                x = (layer_norm(x, x.shape[1:]) if self.shape.layer_norm else x).relu()
        return x

    def adam_step(self, loss):
        self.adam.zero_grad()
        loss.backward()
        self.adam.step()

    @torch.no_grad()
    def update_target(self, tau):
        for online, target in zip(self.online, self.target, strict=True):
            for new, old in zip(online, target, strict=True):
                old.copy_((1 - tau) * old + tau * new)

    def assert_equals(self, trained, kinds=("online", "target")):
        for kind in kinds:
            theirs = self._layers(trained, kind)
            torch.testing.assert_close(getattr(self, kind), theirs, atol=2e-5, rtol=0, check_device=False)

    def _layers(self, trained, kind="online"):
        tensors = trained.tensors()
        return [list(layer) for layer in self.shape.split([tensors[f"{kind}.trunk"], tensors[f"{kind}.head"]])]


def transitions(members, choices=False):
    rng, n = np.random.default_rng(1), UPDATES * members * BATCH
    action = rng.integers(ACTIONS, size=(n, 1)) if choices else rng.uniform(-1, 1, (n, ACTIONS))
    columns = rng.normal(size=(n, INPUTS)), action, 2 * rng.normal(size=n), rng.random(n), rng.normal(size=(n, INPUTS))
    return Transitions(*(column.astype(np.float32) for column in columns))


def batches(columns, members):
    return zip(*(torch.tensor(column).view(UPDATES, members, BATCH, -1) for column in columns), strict=True)


def make_agent(settings, device="cpu", shared=None, **options):
    network = Network(settings, Sizes(), {"t": 1}, **options)
    return network.algorithm(network, Setup(np.random.default_rng(0), device, {} if shared is None else shared))
