"""TD3 with residual networks: echelon train own_architecture.py:residual_td3 Pendulum-v1 --set width=128"""

from torch import nn

from echelon.methods import Method, Td3Settings, td3


class ResidualSettings(Td3Settings):
    width: int = 64


class Residual(nn.Module):
    def __init__(self, inputs, outputs, width):
        super().__init__()
        self.embed = nn.Linear(inputs, width)
        self.block = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, outputs))

    def forward(self, x):
        x = self.embed(x)
        return self.head(x + self.block(x))


def residual_td3(settings: ResidualSettings, task) -> Method:
    def model(inputs, outputs):
        return Residual(inputs, outputs, settings.width)

    return td3(settings, task).with_network("flat", model=model)  # for the actor and both critics
