"""A network in training: its parameters, its target copy and its optimiser."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from echelon.core.arrays import Array
from echelon.learners.algorithms.cuda_graphs import Graphs
from echelon.learners.models.mlp import MLP, Shape
from echelon.learners.network import Network, Setup, Transitions
from echelon.learners.settings import RoleSettings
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
    def alone(shape: Shape, setup: Setup) -> TrainableMLP:
        """One network, whose rate is the pace of each step."""
        return TrainableMLP(shape, shape.initial(1, 1, setup.rng, setup.device), 1, {})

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


class Descent(Parts, ABC):
    """What TD3 and double DQN share."""

    def __init__(self, network: Network, setup: Setup) -> None:
        assert isinstance(network.settings, RoleSettings)
        self._batch, self._loss, self._device = network.settings.batch, network.settings.algorithm.loss, setup.device
        self._members = network.members * setup.seeds
        self.graphs = None if setup.device == "cpu" else Graphs()

    def phase(self, update: int) -> Hashable:
        """Updates with the same phase differ only in their batches."""
        return None

    def columns(self, batches: Transitions, rng: np.random.Generator) -> Sequence[Array]:
        """All that the updates depend on, as columns [updates × members × batch, ...]."""
        return batches

    @abstractmethod
    def step(self, update: int, *batch: Tensor) -> tuple[Tensor, Tensor]:
        """One update on tensors [members, batch, width]. Gives errors [..., members, batch, 1] and targets."""

    @torch.inference_mode()
    @np.errstate(all="ignore")  # the learner names a loss that is not finite
    def steps(self, columns: Sequence[Array], first_update: int) -> list[Tensor]:
        """The errors and the targets of all updates."""
        whole = tensors(columns, self._device)
        batches = zip(*(t.view(-1, self._members, self._batch, t[0].numel()).unbind() for t in whole), strict=True)
        results = [self._launch(update, batch) for update, batch in enumerate(batches, first_update)]
        return [torch.stack(each) for each in zip(*results, strict=True)]

    def _launch(self, update: int, batch: Sequence[Tensor]) -> Sequence[Tensor]:
        if self.graphs is None:
            return self.step(update, *batch)
        return self.graphs.run(partial(self.step, update), self.phase(update), batch)

    def metrics(self, errors: Tensor, targets: Tensor) -> dict[str, float]:
        loss = huber_loss(errors, torch.zeros_like(errors)) if self._loss == "huber" else errors.square().mean() / 2
        return {"loss": loss.item(), "value": targets.mean().item()}

    def update(self, batches: Transitions, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        return self.metrics(*self.steps(self.columns(batches, rng), first_update))


def tensors(columns: Sequence[Array], device: str) -> list[Tensor]:
    """Copies, since BLAS rounds by alignment and only torch's own memory is always aligned alike."""
    return [torch.tensor(column, dtype=torch.float32, device=device) for column in columns]


def loss_slope(error: Tensor, loss: str) -> Tensor:
    """The slope of each member's mean loss, for errors [..., batch, 1]: e² / 2, or Huber's beyond ±1."""
    return (error.clamp(-1, 1) if loss == "huber" else error).div(error.shape[-2])


def _copy(tensor: Tensor) -> Array:
    return tensor.cpu().numpy().copy()
