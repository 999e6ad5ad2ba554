"""Running statistics as a module, so that they are saved and restored like any other part."""

import torch
from torch import Tensor, nn

from echelon.learners.models.tensors import to_array
from echelon.policies.mlp import Arrays
from echelon.policies.model import standardised

_FLOAT32_ROUNDING = 1e-6  # a column that varies by less than this share of its mean is constant
_LEAST_DEVIATION = 1e-30  # so that its inverse fits in a float32


class RunningMoments(nn.Module):
    """Standardises rows [n, size] by the mean and variance of all the rows that it has been given.

    With `spares_binary`, a column that has only ever held 0 and 1 is not scaled, since among a network's inputs a
    rare category would swamp the others.
    """

    count: Tensor
    mean: Tensor
    variance: Tensor
    is_binary: Tensor

    def __init__(self, size: int, spares_binary: bool = False) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros(1, dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("variance", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("is_binary", torch.full((size,), spares_binary))

    def add(self, rows: Tensor) -> None:
        """Takes further rows into the statistics (Chan et al., 1979)."""
        rows = rows.double()
        self.count += len(rows)
        share = len(rows) / self.count
        shift = rows.mean(dim=0) - self.mean
        self.variance.copy_((1 - share) * (self.variance + share * shift**2) + share * rows.var(dim=0, correction=0))
        self.mean += share * shift
        self.is_binary &= ((rows == 0) | (rows == 1)).all(dim=0)

    def forward(self, rows: Tensor) -> Tensor:
        return standardised(rows, self.mean.float(), self._scale())

    def restored(self, standard: Tensor) -> Tensor:
        """Returns standardised rows in their own units again. A column that has never varied gives its one value."""
        return standard * self.variance.sqrt().float() + self.mean.float()

    def publish(self) -> Arrays:
        """Returns the arrays with which a published model standardises its inputs in the same way."""
        return {"input_mean": to_array(self.mean.float()), "input_scale": to_array(self._scale())}

    def _scale(self) -> Tensor:
        deviation = self.variance.sqrt()
        is_constant = deviation <= _FLOAT32_ROUNDING * self.mean.abs()
        return torch.where(is_constant | self.is_binary, 1, 1 / deviation.clamp(min=_LEAST_DEVIATION)).float()
