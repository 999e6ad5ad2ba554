"""The base class of algorithms that are written as losses in plain torch."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from echelon.core.errors import InputError, unknown
from echelon.learners.interfaces import Round
from echelon.learners.models.making import make_model
from echelon.learners.models.mlp import MLPShape
from echelon.learners.models.part import Part, training
from echelon.learners.models.published import publish_module
from echelon.learners.models.tensors import as_tensors, leaves, map_leaves, to_array
from echelon.learners.settings import MLPSettings
from echelon.learners.spec import NetworkSpec, Setup
from echelon.policies.mlp import Arrays

_NORM_EPSILON = 1e-6


class TorchAlgorithm(ABC):
    """An algorithm as losses in plain torch. Give the class to a `Network`, as its `algorithm`.

    A subclass makes its parts in `build`, and minimises its losses in `step`:

        class Cloning(TorchAlgorithm):
            def build(self):
                self.actor = self.add_model("actor", self.inputs, self.outputs, lr=1e-3)

            def actor_loss(self, batch):
                return (self.actor(batch.inputs).tanh() - batch.action).square().mean()

            def step(self, batch):
                self.minimise(self.actor_loss, batch, self.actor)

    A batch is what the network's view returns, with tensors on the learner's device in place of arrays. The parts are
    saved and restored with their targets and optimisers, so keep all that changes in them. One part is published, for
    behaviours and views to run with `load_model`: the one called "actor", or else the first.
    """

    def __init__(self, network: NetworkSpec, setup: Setup) -> None:
        self.network = network
        self.setup = setup
        self.settings: Any = network.settings
        self.inputs, self.outputs = network.view.sizes
        self.members = network.members
        self.device = setup.device
        self.parts: dict[str, Part] = {}
        self.rng = setup.rng  # for the initial weights, and later the current update's
        self.update_number = 0  # of the current update, counted from the start of the run
        self._logged: dict[str, list[Tensor]] = defaultdict(list)
        self._model_names: list[str] = []
        self.build()
        self._check_models_used()

    @abstractmethod
    def build(self) -> None:
        """Makes the algorithm's parts, with `add_model` and `add_module`."""

    @abstractmethod
    def step(self, batch: Any) -> None:
        """Does one update, by calling `minimise` for each loss."""

    def add_model(
        self,
        name: str,
        inputs: int,
        outputs: int,
        lr: float,
        *,
        target: bool = False,
        twins: int = 1,
        layer_norm: bool = False,
        hidden: Sequence[int] | None = None,
        skip_inputs: int = 0,
    ) -> Part:
        """Adds a part that maps [n, inputs] to [n, outputs]: the network's `model` for this name, or else an MLP.

        With `target` it has a target network. With several `twins` it has so many copies, and gives [twins, n,
        outputs]. The last three arguments shape the MLP: its widths are by default the setting `hidden`, and so many
        of its last inputs as `skip_inputs` enter the second layer too.
        """
        if hidden is None:
            hidden = getattr(self.settings, "hidden", MLPSettings().hidden)
        shape = MLPShape((inputs, *hidden, outputs), layer_norm, skip_inputs)
        self._model_names.append(name)
        return self._add_part(name, make_model(self.network, self.setup, name, shape, twins), lr, target)

    def add_module(self, name: str, module: nn.Module, lr: float, *, target: bool = False) -> Part:
        """Adds any torch module as a part. If the network has several members, they all share it."""
        return self._add_part(name, module.to(self.device), lr, target)

    def minimise[B](
        self, loss: Callable[[B], Tensor], batch: B, *parts: Part, max_grad_norm: float | None = None
    ) -> Tensor:
        """Does one step of Adam on `loss(batch)`, a mean over the batch's rows, for these parts and no others.

        Returns the loss, which is also logged under the function's name. A gradient that is longer than
        `max_grad_norm` is shortened to that.
        """
        _check_loss_and_parts(loss, parts)
        name = getattr(loss, "__name__", "")
        name = name.lstrip("_") if name.isidentifier() else "loss"
        parameters = [weight for part in parts for weight in part.parameters]
        if not parameters:
            raise InputError(f"minimise needs a part with parameters to train, after {name} and the batch")
        with torch.enable_grad(), training(parts, among=list(self.parts.values())):
            value = loss(batch)
            _check_value(name, value)
            # A mean over all rows would give each member only its share of the gradient of its own loss.
            total = value if self.members == 1 else self.members * value
            grads = torch.autograd.grad(total, parameters, materialize_grads=True)
        if max_grad_norm is not None:
            grads = _clipped(grads, max_grad_norm)
        remaining = iter(grads)
        for part in parts:
            part.adam_step([next(remaining) for _ in part.parameters])
        self.log(name, value)
        return value.detach()

    def log(self, name: str, value: Tensor | float) -> None:
        """Records a metric. Its mean over each round is stored with the run's, as `learn/NETWORK/name`."""
        self._logged[name].append(torch.as_tensor(value, dtype=torch.float32, device=self.device).detach().mean())

    def normal_like(self, tensor: Tensor) -> Tensor:
        """Draws standard normal noise of the tensor's shape, which is the same on every device."""
        return torch.from_numpy(self.rng.standard_normal(tuple(tensor.shape), np.float32)).to(self.device)

    def minibatches(self, batches: Any) -> Iterator[Any]:
        """Yields each update's batch, as tensors, from what the learner gives to `update`."""
        if isinstance(batches, Round):
            columns = as_tensors(batches.rows, self.device)
            for rows in torch.tensor(batches.minibatches, device=self.device):
                yield _select(columns, rows)
            return
        columns = as_tensors(batches, self.device)
        size = self.members * self.settings.batch
        for first in range(0, max(map(len, leaves(columns))), size):
            yield _select(columns, slice(first, first + size))

    @np.errstate(all="ignore")  # the learner names a loss that is not finite
    def update(self, batches: Any, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        """Calls `step` on each of the `minibatches`, and returns the means of what was logged."""
        self.rng = rng
        self.update_number = first_update
        self._logged.clear()
        for batch in self.minibatches(batches):
            self.step(batch)
            self.update_number += 1
        return {name: torch.stack(values).mean().item() for name, values in self._logged.items()}

    @property
    def published_module(self) -> nn.Module | None:
        """The module that behaviours and views run, which is that of the part "actor", or else the first part's."""
        part = self.parts.get("actor") or next(iter(self.parts.values()), None)
        return None if part is None else part.module

    def publish(self) -> Arrays:
        """Returns the weights of `published_module`."""
        module = self.published_module
        return {} if module is None else publish_module(module, self.members)

    def state(self) -> Arrays:
        """Returns every part's weights, buffers, target and optimiser."""
        return {key: to_array(tensor) for key, tensor in self._tensors().items()}

    def restore(self, state: Arrays) -> None:
        """Goes on from what `state` returned."""
        for key, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[key]))

    def _add_part(self, name: str, module: nn.Module, lr: float, target: bool) -> Part:
        if name in self.parts:
            raise InputError(f'{type(self).__name__} has two parts called "{name}"')
        self.parts[name] = Part(module, lr, target)
        return self.parts[name]

    def _tensors(self) -> dict[str, Tensor]:
        return {f"{name}.{key}": tensor for name, part in self.parts.items() for key, tensor in part.tensors().items()}

    def _check_models_used(self) -> None:
        model = self.network.model
        if model is not None and not self._model_names:
            raise InputError(f"{type(self).__name__} makes no part with add_model, so it cannot take a `model`")
        for name in model if isinstance(model, Mapping) else ():
            if name not in self._model_names:
                raise InputError(f"the `model` for {type(self).__name__}: {unknown('part', name, self._model_names)}")


def _check_loss_and_parts(loss: object, parts: Sequence[object]) -> None:
    if not callable(loss):
        raise InputError(
            "minimise calls the loss itself, so give it the function and not its result, "
            "as in minimise(self.actor_loss, batch, self.actor)"
        )
    for part in parts:
        if not isinstance(part, Part):
            raise InputError(
                f"minimise trains parts, which add_model and add_module return, and was given a {type(part).__name__}"
            )


def _check_value(name: str, value: object) -> None:
    """Refuses what a loss has returned, unless it has a gradient to follow."""
    if not isinstance(value, Tensor):
        raise InputError(f"{name} must return a tensor of one number, not {type(value).__name__}")
    if value.numel() != 1:
        raise InputError(f"{name} must return one number, not a tensor of the shape {list(value.shape)}; take the mean")
    if not value.requires_grad:
        raise InputError(
            f"{name} has no gradient for the parts that minimise was given; name the parts that the loss uses, "
            "and do not detach it"
        )


def _select[B](columns: B, rows: Tensor | slice) -> B:
    return map_leaves(lambda column: column[rows], columns)


def _clipped(grads: Sequence[Tensor], max_norm: float) -> tuple[Tensor, ...]:
    norm = torch.stack([grad.norm() for grad in grads]).norm()
    factor = (max_norm / (norm + _NORM_EPSILON)).clamp(max=1)
    return tuple(grad * factor for grad in grads)
