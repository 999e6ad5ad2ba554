"""A network in training: its parameters, its target copy and its optimiser."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from ..envs.task import Array
from ..policies.mlp import Arrays
from .mlp import MLP, Shape


class Trained:
    def __init__(self, shape: Shape, buffers: list[Tensor], rate: float, shared: dict[str, Any]) -> None:
        """Networks that are given the same `shared` dictionary have one trunk, and each its own Adam."""
        trunk, head = buffers
        trunk, target_trunk = shared.setdefault("trunks", (trunk, trunk.clone()))
        self.online, self.target = MLP(shape, [trunk, head]), MLP(shape, [target_trunk, head.clone()])
        self._rate = rate
        self._means, self._squares = ([torch.zeros_like(buffer) for buffer in buffers] for _ in range(2))
        self._steps = head.new_zeros(())

    def descend(self, slope: Tensor) -> None:
        """One step of Adam, given the loss's slope at the outputs of the last `online.forward`."""
        self.online.backward(slope)
        self._steps += 1
        # The kernel behind torch.optim.Adam(fused=True), whose Python costs more than the step itself.
        torch._fused_adam_(
            self.online.buffers, self.online.gradients, self._means, self._squares, [], [self._steps] * 2,
            lr=self._rate, beta1=0.9, beta2=0.999, weight_decay=0.0, eps=1e-8, amsgrad=False, maximize=False,
        )  # fmt: skip

    def publish(self) -> Arrays:
        layers = enumerate(self.online.layers)
        arrays = {f"{kind}{i}": _copy(part) for i, layer in layers for kind, part in zip("wb", layer, strict=True)}
        return arrays | ({"layer_norm": np.ones(1, bool)} if self.online.shape.layer_norm else {})

    def state(self, prefix: str) -> dict[str, Array]:
        return {f"{prefix}.{name}": _copy(tensor) for name, tensor in self._tensors().items()}

    def restore(self, prefix: str, state: Arrays) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[f"{prefix}.{name}"]))

    def _tensors(self) -> dict[str, Tensor]:
        kinds = {
            "online": self.online.buffers,
            "target": self.target.buffers,
            "mean": self._means,
            "square": self._squares,
        }
        tensors = {
            f"{kind}.{part}": pair[i] for kind, pair in kinds.items() for i, part in enumerate(("trunk", "head"))
        }
        return tensors | {"steps": self._steps}


def split_batches(column: Array, members: int, batch: int, device: str) -> tuple[Tensor, ...]:
    """One tensor [members, batch, width] for each update, from a column [updates × members × batch, ...]."""
    # A copy, since BLAS rounds by alignment and only torch's own memory is always aligned alike.
    tensor = torch.tensor(column, dtype=torch.float32, device=device)
    return tensor.view(-1, members, batch, tensor[0].numel()).unbind()


def loss_slope(error: Tensor, loss: str) -> Tensor:
    """The slope of each member's mean loss, for errors [..., batch, 1]: e² / 2, or Huber's beyond ±1."""
    return (error.clamp(-1, 1) if loss == "huber" else error).div(error.shape[-2])


def value_metrics(errors: list[Tensor], targets: list[Tensor], loss: str) -> dict[str, float]:
    error = torch.stack(errors)
    mean = huber_loss(error, torch.zeros_like(error)) if loss == "huber" else error.square().mean() / 2
    return {"loss": mean.item(), "value": torch.stack(targets).mean().item()}


def _copy(tensor: Tensor) -> Array:
    return tensor.cpu().numpy().copy()
