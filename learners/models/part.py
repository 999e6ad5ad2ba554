"""A torch module in training: its weights, its target copy and its optimiser."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from echelon.learners.torch_kernels import fused_adam, lerp_each


class Part:
    """One module that an algorithm trains with Adam, such as an actor. `TorchAlgorithm` makes it.

    Calling the part calls `module`, which is in training mode only where a loss is finding its gradient. Elsewhere,
    as in another part's loss or under `torch.no_grad`, dropout is off and batch normalisation uses its running
    statistics. The learning rate is `lr` times `lr_share`, and a schedule may set either before each step.
    """

    def __init__(self, module: nn.Module, lr: float, target: bool = False) -> None:
        self.module = module.eval()
        self.lr = lr
        self.lr_share = 1.0
        self._target = deepcopy(module).requires_grad_(False) if target else None
        self._trained = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
        self.parameters: list[Tensor] = list(self._trained.values())
        self._adam_means = [torch.zeros_like(weight) for weight in self.parameters]
        self._adam_squares = [torch.zeros_like(weight) for weight in self.parameters]
        device = self.parameters[0].device if self.parameters else "cpu"
        self._adam_steps = torch.zeros((), dtype=torch.float32, device=device)

    def __call__(self, *inputs: Any) -> Any:
        """Returns the module's outputs."""
        if torch.is_grad_enabled() or not self.module.training:
            return self.module(*inputs)
        with _in_mode(self.module, training=False):
            return self.module(*inputs)

    @property
    def target(self) -> nn.Module:
        """The target network: a copy of the module that follows it slowly, and is always in evaluation mode."""
        if self._target is None:
            raise AttributeError("this part has no target network; make it with target=True")
        return self._target

    @torch.no_grad()
    def update_target(self, tau: float) -> None:
        """Does a Polyak update, θ′ ← θ′ + τ (θ − θ′), and copies the buffers as they are."""
        lerp_each(list(self.target.parameters()), list(self.module.parameters()), tau)
        for target, online in zip(self.target.buffers(), self.module.buffers(), strict=True):
            target.copy_(online)

    @torch.no_grad()
    def adam_step(self, grads: Sequence[Tensor]) -> None:
        """Does one step of Adam, given the gradient at each of `parameters`."""
        self._adam_steps += 1
        lr = self.lr_share * self.lr
        dense = [grad.to_dense().contiguous() for grad in grads]  # the fused kernel goes through memory in order
        fused_adam(self.parameters, dense, self._adam_means, self._adam_squares, self._adam_steps, lr)

    def tensors(self) -> dict[str, Tensor]:
        """Returns the whole state, not copied, by its keys in a checkpoint."""
        by_kind = {
            "online": _weights_of(self.module),
            "target": {} if self._target is None else _weights_of(self._target),
            "mean": dict(zip(self._trained, self._adam_means, strict=True)),
            "square": dict(zip(self._trained, self._adam_squares, strict=True)),
        }
        tensors = {f"{kind}.{name}": each.detach() for kind, named in by_kind.items() for name, each in named.items()}
        return {**tensors, "steps": self._adam_steps}


@contextmanager
def training(trained: Sequence[Part], among: Sequence[Part]) -> Iterator[None]:
    """Within the block, the `trained` parts are in training mode, and no gradient is worked out for the others."""
    moving = {id(weight) for part in trained for weight in part.parameters}
    held = [weight for part in among for weight in part.parameters if id(weight) not in moving]
    try:
        for weight in held:
            weight.requires_grad_(False)
        for part in trained:
            part.module.train()
        yield
    finally:
        for weight in held:
            weight.requires_grad_(True)
        for part in trained:
            part.module.eval()


@contextmanager
def _in_mode(module: nn.Module, training: bool) -> Iterator[None]:
    before = module.training
    module.train(training)
    try:
        yield
    finally:
        module.train(before)


def _weights_of(module: nn.Module) -> dict[str, Tensor]:
    return {**dict(module.named_parameters()), **dict(module.named_buffers())}
