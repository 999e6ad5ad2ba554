"""The controller's network in training: attention over the objects, and then an MLP."""

from collections.abc import Sequence

import torch
from torch import Tensor

from echelon.learners.algorithms.ppo import PPO, Categorical, Prediction
from echelon.learners.models.modules import MLPModule
from echelon.learners.models.published import publish_module
from echelon.methods.language.policies import ATTENTION, END, NAMES, OUTPUTS, SHARPNESS, VALUE
from echelon.methods.language.views import Rollouts
from echelon.policies.mlp import Arrays


class ControllerPPO(PPO):
    """PPO on the controller, whose inputs are a `Scene`. `policies.Controller` runs the same network in NumPy."""

    def build_networks(self) -> None:
        assert isinstance(self.network.view, Rollouts)
        sizes = self.network.view.scene_sizes
        self.attention = self.add_model("attention", sizes.query, sizes.objects, self.settings.lr, hidden=())
        self.layers = self.add_model("layers", self.inputs, OUTPUTS, self.settings.lr)
        self.setup.shared[self.network.trunk] = self  # for imitation

        # A word starts out drawn to the object of that name. From an even start, some seeds lock on to a wrong one.
        attention = self.attention.module
        if isinstance(attention, MLPModule):
            ((weight, _),) = attention.shape.split([attention.trunk.detach(), attention.head.detach()])
            weight[0, NAMES, range(sizes.objects)] = 1

    def network_outputs(self, inputs: Sequence[Tensor]) -> Tensor:
        """Returns the outputs [n, OUTPUTS] for n scenes."""
        query, objects, own = inputs
        shares = (SHARPNESS * self.attention(query)).softmax(dim=1)
        attended = (shares[:, :, None] * objects).sum(dim=1)
        return self.layers(torch.cat([own, attended], dim=1))

    def predict(self, inputs: Sequence[Tensor]) -> Prediction:
        outputs = self.network_outputs(inputs)
        return Prediction(Categorical(outputs[:, :VALUE]), outputs[:, VALUE], auxiliary=outputs[:, END])

    def publish(self) -> Arrays:
        attention = publish_module(self.attention.module, self.members)
        layers = publish_module(self.layers.module, self.members)
        return {**layers, **{ATTENTION + name: array for name, array in attention.items()}}
