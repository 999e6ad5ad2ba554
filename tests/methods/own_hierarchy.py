"""A hierarchy with every kind of subgoal space, whose learned one is a torch module with dropout."""

import numpy as np
from torch import nn

from echelon.learners import HighSettings, LowSettings, Network, NetworkSettings, ObservationPairs, TorchAlgorithm
from echelon.methods import Level, MiddleSettings, hierarchy
from echelon.orchestration import Settings

MIDDLE = MiddleSettings(hidden=[16], batch=16, steps_per_update=20)


class FourLevelSettings(Settings):
    high: HighSettings = HighSettings()
    low: LowSettings = LowSettings()


class Spread(TorchAlgorithm):
    def build(self):
        module = nn.Sequential(nn.Linear(self.inputs, 8), nn.Dropout(0.2), nn.Linear(8, self.outputs))
        self.embed = self.add_module("embed", module, lr=1e-2)

    def loss(self, batch):
        return ((self.embed(batch.observation) - self.embed(batch.later_observation)).norm(dim=1) - 1).square().mean()

    def step(self, batch):
        self.minimise(self.loss, batch, self.embed)


def radius(observation):
    return np.linalg.norm(observation, axis=1, keepdims=True)


def four_levels(settings: FourLevelSettings, task):
    schedule = NetworkSettings(batch=16, steps_per_update=10)
    embedding = Network(schedule, ObservationPairs(task, 3), {"hrl": 1}, Spread)
    levels = [
        Level("high", settings.high, period=12),
        Level("upper", MIDDLE.model_copy(update={"correction": True}), period=6, space=radius, reach=0.5),
        Level("middle", MIDDLE, period=3, space="embedding", reach=1, hindsight=0.5),
        Level("low", settings.low, hindsight=0.5),
    ]
    return hierarchy(settings, task, levels, {"embedding": embedding})
