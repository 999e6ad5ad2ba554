"""Subgoals in a space that is learned from slow features: echelon train learned_space.py:learned_space PointMaze"""

from torch import nn

from echelon.learners import HighSettings, LowSettings, Network, NetworkSettings, ObservationPairs, TorchAlgorithm
from echelon.methods import Level, Method, Settings, hierarchy


class LearnedSpaceSettings(Settings):
    high: HighSettings = HighSettings()
    low: LowSettings = LowSettings()
    embedding: NetworkSettings = NetworkSettings(steps_per_update=10)


class SlowFeatures(TorchAlgorithm):
    def build(self):
        module = nn.Sequential(nn.Linear(self.inputs, 64), nn.ReLU(), nn.Linear(64, self.outputs))
        self.embed = self.add_module("embed", module, lr=3e-4)

    def loss(self, batch):
        """Consecutive observations lie close together, and unrelated ones at least 1 apart."""
        here = self.embed(batch.observation)
        step = (self.embed(batch.next_observation) - here).square().sum(dim=1)
        apart = (here.roll(1, dims=0) - here).norm(dim=1)
        return (step + (1 - apart).relu().square()).mean()

    def step(self, batch):
        self.minimise(self.loss, batch, self.embed)


def learned_space(settings: LearnedSpaceSettings, task) -> Method:
    embedding = Network(settings.embedding, ObservationPairs(task, outputs=2), {"hrl": 1}, SlowFeatures)
    levels = [Level("high", settings.high, period=10, space="embedding", reach=1), Level("low", settings.low)]
    return hierarchy(settings, task, levels, networks={"embedding": embedding})
