"""The torch modules that algorithms get by default, and the one that runs several copies of a user's.

A batch has the rows of all members, one member after another, so a loss need not know that there are several.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from echelon.learners.models.matmul import linear
from echelon.learners.models.mlp import MLPShape
from echelon.policies.mlp import LAYER_NORM_EPSILON, Arrays


class MLPModule(nn.Module):
    """The built-in model: an MLP for each twin of each member, all run by one matrix multiplication for each layer.

    Its parameters are the two flat buffers of `MLPShape`, whose rows go by twin and then by member. It trains them in
    place, so two modules that are given the same trunk share it. Collectors run it in NumPy.
    """

    def __init__(self, shape: MLPShape, buffers: Sequence[Tensor], twins: int = 1) -> None:
        super().__init__()
        trunk, head = buffers
        self.shape = shape
        self.trunk = nn.Parameter(trunk)
        self.head = nn.Parameter(head)
        self._twins = twins
        self._members = len(head) // twins
        # A gain of 1 and a bias of 0 change nothing, but torch has a faster kernel for them.
        self._gain_and_bias = [(trunk.new_ones(width), trunk.new_zeros(width)) for width in shape.sizes[1:-1]]

    def forward(self, inputs: Tensor) -> Tensor:
        """Returns outputs [..., n, out] for inputs [..., n, in]. With twins they are [twins, ..., n, out]."""
        if self._members == 1 or inputs.ndim == 2:
            return self._forward_rows(inputs)
        return self._forward_rows(inputs.movedim(-2, 0)).movedim(-inputs.ndim, -2)

    def publish(self) -> Arrays:
        """Returns the weights as `NumpyMLP` takes them."""
        return self.shape.publish([self.trunk.detach(), self.head.detach()])

    def _forward_rows(self, inputs: Tensor) -> Tensor:
        """Runs inputs whose first axis goes by member."""
        shape = self.shape
        *hidden_layers, head = shape.matrices([self.trunk, self.head])
        trunks = len(self.trunk)
        for_each_twin = inputs if self._twins == 1 else inputs.expand(self._twins, *inputs.shape)
        x = by_trunk = for_each_twin.reshape(trunks, -1, inputs.shape[-1])
        for layer, matrix in enumerate(hidden_layers):
            x = linear(x, matrix)
            if shape.layer_norm:
                x = torch.layer_norm(x, x.shape[-1:], *self._gain_and_bias[layer], LAYER_NORM_EPSILON)
            x = x.relu_()
            if layer == 0 and shape.skip_inputs:
                x = torch.cat([x, by_trunk[..., -shape.skip_inputs :]], dim=2)
        if trunks < len(head):
            x = x.reshape(len(head), -1, x.shape[2])
        return linear(x, head).view(*for_each_twin.shape[:-1], -1)


class Copies(nn.Module):
    """Separate modules, one for each twin of each member, which take inputs and give outputs as `MLPModule` does."""

    def __init__(self, modules: Sequence[nn.Module], twins: int) -> None:
        super().__init__()
        self.copies = nn.ModuleList(modules)
        self._twins = twins

    def forward(self, inputs: Tensor) -> Tensor:
        members = len(self.copies) // self._twins
        by_copy = inputs.chunk(members, dim=-2) * self._twins
        outputs = [module(rows) for module, rows in zip(self.copies, by_copy, strict=True)]
        by_twin = [torch.cat(outputs[first : first + members], dim=-2) for first in range(0, len(outputs), members)]
        return by_twin[0] if self._twins == 1 else torch.stack(by_twin)


class Scalar(nn.Module):
    """One learned number for each member, such as the logarithm of SAC's temperature."""

    def __init__(self, initial: float, members: int = 1) -> None:
        super().__init__()
        self.value = nn.Parameter(torch.full((members,), initial, dtype=torch.float32))

    def forward(self, rows: Tensor) -> Tensor:
        """Returns the number [n] of the member that each of the n rows belongs to."""
        return self.value[:, None].expand(-1, len(rows) // len(self.value)).flatten()
