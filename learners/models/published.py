"""Publishing a torch module as plain arrays, and running it from them in a collector or a view."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from echelon.core.arrays import Array
from echelon.learners.models.modules import MLPModule
from echelon.learners.models.tensors import to_array
from echelon.policies.mlp import Arrays
from echelon.policies.model import BUFFER_PREFIX, MODULE_MEMBERS, Model


def publish_module(module: nn.Module, members: int) -> Arrays:
    """Returns the arrays from which `load_model` runs the module."""
    if type(module) is MLPModule:
        return module.publish()
    arrays = {key: to_array(tensor) for key, tensor in _published_tensors(module).items()}
    return {**arrays, MODULE_MEMBERS: np.array([members])}


class TorchModel(Model):
    """A copy of a user's module with published weights, which runs on the CPU in evaluation mode."""

    def __init__(self, template: nn.Module, arrays: Arrays) -> None:
        super().__init__(arrays, members=int(arrays[MODULE_MEMBERS][0]))
        self.module = deepcopy(template).eval()
        for key, tensor in _published_tensors(self.module).items():
            tensor.copy_(torch.tensor(arrays[key]))

    @torch.no_grad()
    def _forward(self, inputs: Array) -> Array:
        for_each_member = torch.tensor(np.concatenate([inputs] * self.members), dtype=torch.float32)
        return to_array(self.module(for_each_member).unflatten(0, (self.members, -1)))


def _published_tensors(module: nn.Module) -> dict[str, Tensor]:
    parameters = {f"parameter.{name}": weight.detach() for name, weight in module.named_parameters()}
    buffers = {BUFFER_PREFIX + name: buffer.detach() for name, buffer in module.named_buffers()}
    return parameters | buffers
