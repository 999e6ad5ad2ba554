"""PPO with a user's loss and model."""

from torch import nn

from echelon.learners import PPO
from echelon.orchestration import PPOMethodSettings, ppo


class SmallValues(PPO):
    def value_loss(self, batch, prediction):
        return super().value_loss(batch, prediction) + 0.01 * prediction.value.square().mean()


def tanh_network(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, outputs))


def my_ppo(settings: PPOMethodSettings, task):
    return ppo(settings, task).with_network("ppo", algorithm=SmallValues, model=tanh_network)
