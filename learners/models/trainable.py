"""A network in training: its parameters, its target copy and its optimiser."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from echelon.core.arrays import Array
from echelon.learners.models.mlp import MLP, Shape
from echelon.policies.mlp import Arrays


class TrainableMLP:
    def __init__(
        self, shape: Shape, buffers: list[Tensor], rate: float, shared: dict[str, Any], twins: int = 1
    ) -> None:
        """Networks that are given the same `shared` dictionary have one trunk, and each its own target and Adam.

        The buffers' rows go by twin, then by seed, then by member.
        """
        trunk, head = buffers
        trunk = shared.setdefault("trunk", trunk)
        self.online, self.target = MLP(shape, [trunk, head]), MLP(shape, [trunk.clone(), head.clone()])
        self._rate, self._twins = rate, twins
        self._means, self._squares = ([torch.zeros_like(buffer) for buffer in buffers] for _ in range(2))
        self._steps = head.new_zeros(())

    @staticmethod
    def alone(shape: Shape, rng: np.random.Generator, device: str) -> TrainableMLP:
        """One network, whose rate is the pace of each step."""
        return TrainableMLP(shape, shape.initial(1, 1, rng, device), 1, {})

    def descend(self, slope: Tensor, pace: float = 1, inputs: int = 0) -> Tensor | None:
        """One step of Adam at `pace` times its rate. Takes and gives slopes as `MLP.backward` does."""
        input_slope = self.online.backward(slope, inputs)
        self._steps += 1
        # The kernel behind torch.optim.Adam(fused=True), whose Python costs more than the step itself.
        torch._fused_adam_(
            self.online.buffers, self.online.gradients, self._means, self._squares, [], [self._steps] * 2,
            lr=pace * self._rate, beta1=0.9, beta2=0.999, weight_decay=0.0, eps=1e-8, amsgrad=False, maximize=False,
        )  # fmt: skip
        return input_slope

    def publish(self) -> Arrays:
        layers = enumerate(self.online.layers)
        arrays = {f"{kind}{i}": _copy(part) for i, layer in layers for kind, part in zip("wb", layer, strict=True)}
        return arrays | ({"layer_norm": np.ones(1, bool)} if self.online.shape.layer_norm else {})

    def state(self, prefix: str) -> dict[str, Array]:
        return {f"{prefix}.{name}": _copy(tensor) for name, tensor in self._tensors().items()}

    def restore(self, prefix: str, state: Arrays) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[f"{prefix}.{name}"]))

    def rows_of(self, seed: int, seeds: int) -> list[Tensor]:
        """Views of one seed's state. All seeds share the count of steps."""
        return [t.view(self._twins, seeds, -1)[:, seed] if t.ndim else t for t in self._tensors().values()]

    def _tensors(self) -> dict[str, Tensor]:
        kinds = {
            "online": self.online.buffers,
            "target": self.target.buffers,
            "mean": self._means,
            "square": self._squares,
        }
        named = {f"{kind}.{part}": pair[i] for kind, pair in kinds.items() for i, part in enumerate(("trunk", "head"))}
        return named | {"steps": self._steps}


class Parts:
    """An algorithm whose whole state is in `parts`. The first part acts."""

    parts: dict[str, TrainableMLP]

    def publish(self) -> Arrays:
        return next(iter(self.parts.values())).publish()

    def state(self) -> Arrays:
        return {key: array for name, part in self.parts.items() for key, array in part.state(name).items()}

    def restore(self, state: Arrays) -> None:
        for name, part in self.parts.items():
            part.restore(name, state)


def tensors(columns: Sequence[Array], device: str) -> list[Tensor]:
    """Copies, since BLAS rounds by alignment and only torch's own memory is always aligned alike."""
    return [torch.tensor(column, dtype=torch.float32, device=device) for column in columns]


def loss_slope(error: Tensor, loss: str) -> Tensor:
    """The slope of each member's mean loss, for errors [..., batch, 1]: e² / 2, or Huber's beyond ±1."""
    return (error.clamp(-1, 1) if loss == "huber" else error).div(error.shape[-2])


def _copy(tensor: Tensor) -> Array:
    return tensor.cpu().numpy().copy()
