"""SAC with a bonus by RND (Burda et al., 2018): echelon train random_distillation.py:rnd_sac Pendulum-v1"""

from dataclasses import replace

import numpy as np
from torch import nn

import echelon
from echelon.learners import Network, NetworkSettings, ObservationPairs, TaskSteps, TorchAlgorithm, load_model
from echelon.methods import Method, SacSettings, sac


class RndSettings(SacSettings):
    bonus: float = 1.0
    rnd: NetworkSettings = NetworkSettings(steps_per_update=10)


class PredictionError(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.fixed = nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, outputs)).requires_grad_(False)
        self.predictor = nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, outputs))

    def forward(self, observation):
        return self.predictor(observation) - self.fixed(observation)


class Distillation(TorchAlgorithm):
    def build(self):
        self.error = self.add_module("error", PredictionError(self.inputs, self.outputs), lr=1e-3)

    def loss(self, batch):
        return self.error(batch.next_observation).square().mean()

    def step(self, batch):
        self.minimise(self.loss, batch, self.error)


def rnd_sac(settings: RndSettings, task) -> Method:
    class WithBonus(TaskSteps):
        def __call__(self, windows, weights, rng):
            rows = super().__call__(windows, weights, rng)
            error = load_model(weights["rnd"])(windows.last["observation"])
            novelty = np.square(error).mean(axis=1)
            echelon.log_metric("novelty", novelty)  # the metric learn/flat/own/novelty
            return rows._replace(reward=rows.reward + settings.bonus * novelty)

    method = sac(settings, task)
    agent = method.networks["flat"]
    agent = replace(agent, view=WithBonus(**vars(agent.view)))
    rnd = Network(settings.rnd, ObservationPairs(task, outputs=16), agent.mix, Distillation)
    return replace(method, learners={"flat": {"rnd": rnd, "flat": agent}})  # a view sees only its own learner's weights
