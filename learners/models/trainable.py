"""The networks of the tuned TD3: groups of MLPs whose backward pass is written out.

Networks this small spend their time on the overhead of each operation, and autograd doubles it.
"""

import torch
from torch import Tensor

from echelon.learners.models.matmul import batched_matmul
from echelon.learners.models.mlp import MLPShape
from echelon.learners.models.tensors import to_array
from echelon.learners.torch_kernels import fused_adam, layer_norm, layer_norm_backward, lerp_each, relu_backward
from echelon.policies.mlp import LAYER_NORM_EPSILON, Arrays


class MLP:
    """A group of MLPs of one shape, which run with one batched matrix multiplication for each layer."""

    def __init__(self, shape: MLPShape, buffers: list[Tensor]) -> None:
        self.shape = shape
        self.buffers = buffers
        self.grads = [torch.zeros_like(buffer) for buffer in buffers]
        self.layers = shape.split(buffers)
        self._layer_grads = shape.split(self.grads)
        self._transposed = [weight.mT for weight, _ in self.layers]
        trunk, head = buffers
        self._trunks = len(trunk)
        self._heads = len(head)
        # A gain of 1 and a bias of 0 change nothing, but torch has a faster kernel for them.
        self._gain_and_bias = [(trunk.new_ones(width), trunk.new_zeros(width)) for width in shape.sizes[1:-1]]
        # What the last `forward` saved for a backward pass, by layer.
        self._layer_inputs: list[Tensor] = []
        self._norms: list[tuple[Tensor, Tensor, Tensor]] = []  # a layer norm's input, mean and scale

    def forward(self, inputs: Tensor) -> Tensor:
        """Returns outputs [heads, n, out] for inputs [heads, n, in], and saves what a backward pass needs."""
        x = inputs = self._regroup(inputs, self._trunks)
        self._layer_inputs = [x]
        self._norms = []
        for layer, (weight, bias) in enumerate(self.layers[:-1]):
            x = batched_matmul(x, weight, bias)
            if self.shape.layer_norm:
                normalised, mean, scale = layer_norm(x, *self._gain_and_bias[layer], LAYER_NORM_EPSILON)
                self._norms.append((x, mean, scale))
                x = normalised
            x.relu_()
            if layer == 0 and self.shape.skip_inputs:
                x = torch.cat([x, inputs[..., -self.shape.skip_inputs :]], dim=2)
            self._layer_inputs.append(x)
        weight, bias = self.layers[-1]
        return batched_matmul(self._regroup(x, self._heads), weight, bias)

    def backward(self, grad: Tensor) -> None:
        """Fills `grads`, given the loss's gradient at the last `forward`'s outputs."""
        for layer in reversed(range(len(self.layers))):
            weight_grad, bias_grad = self._layer_grads[layer]
            inputs = self._regroup(self._layer_inputs[layer], grad.shape[0])
            batched_matmul(inputs.mT, grad, out=weight_grad)
            torch.sum(grad, dim=1, keepdim=True, out=bias_grad)
            if layer > 0:
                grad, _ = self._back_through(layer, grad)

    def input_grad(self, grad: Tensor, last_inputs: int) -> Tensor:
        """Returns the loss's gradient at so many of the `last_inputs`, given that at the last `forward`'s outputs.

        It leaves `grads` as they are.
        """
        for layer in reversed(range(1, len(self.layers))):
            grad, skip_grad = self._back_through(layer, grad)
        grad = batched_matmul(grad, self._transposed[0][..., -last_inputs:])
        if skip_grad is not None:
            grad.add_(skip_grad)
        return self._regroup(grad, self._heads)

    def _back_through(self, layer: int, grad: Tensor) -> tuple[Tensor, Tensor | None]:
        """Takes the gradient at a linear layer's output to that at the previous one's, and at any skip inputs."""
        weight = self._transposed[layer]
        # With a single output, the matrix multiplication is an outer product, which broadcasting does faster.
        grad = grad * weight if grad.shape[2] == 1 else batched_matmul(grad, weight)
        grad = self._regroup(grad, self._trunks)
        activations = self._layer_inputs[layer]
        skip_grad = None
        if layer == 1 and self.shape.skip_inputs:
            width = self.shape.sizes[1]
            skip_grad = grad[..., width:]
            grad = grad[..., :width]
            activations = activations[..., :width]
        grad = relu_backward(grad, activations)
        if self.shape.layer_norm:
            grad = layer_norm_backward(grad, *self._norms[layer - 1])
        return grad, skip_grad

    def _regroup(self, x: Tensor, groups: int) -> Tensor:
        """Returns x as [groups, rows, width]. A shared trunk takes the rows of all its heads as one batch."""
        return x if self._trunks == self._heads else x.reshape(groups, -1, x.shape[2])


class TrainableMLP:
    """A group of MLPs (`online`), with their `target` copies and the state of Adam.

    The buffers' rows go by twin, and then by member. They are trained in place, so two groups that are given the same
    trunk buffer share it, while each has a target and an Adam of its own.
    """

    def __init__(self, shape: MLPShape, buffers: list[Tensor], twins: int = 1) -> None:
        self.online = MLP(shape, buffers)
        self.target = MLP(shape, [buffer.clone() for buffer in buffers])
        self.twins = twins
        self._adam_means = [torch.zeros_like(buffer) for buffer in buffers]
        self._adam_squares = [torch.zeros_like(buffer) for buffer in buffers]
        self._adam_steps = buffers[0].new_zeros(())

    def adam_step(self, grad: Tensor, lr: float) -> None:
        """Does one step of Adam, given the loss's gradient at the outputs of the last `online.forward`."""
        self.online.backward(grad)
        self._adam_steps += 1
        fused_adam(self.online.buffers, self.online.grads, self._adam_means, self._adam_squares, self._adam_steps, lr)

    def update_target(self, tau: float) -> None:
        """Does a Polyak update: θ′ ← θ′ + τ (θ − θ′)."""
        lerp_each(self.target.buffers, self.online.buffers, tau)

    def publish(self) -> Arrays:
        """Returns the online weights, as `NumpyMLP` takes them."""
        return self.online.shape.publish(self.online.buffers)

    def tensors(self) -> dict[str, Tensor]:
        """Returns the whole state, not copied, by its keys in a checkpoint."""
        buffers = {
            "online": self.online.buffers,
            "target": self.target.buffers,
            "mean": self._adam_means,
            "square": self._adam_squares,
        }
        tensors = {}
        for kind, (trunk, head) in buffers.items():
            tensors[f"{kind}.trunk"] = trunk
            tensors[f"{kind}.head"] = head
        tensors["steps"] = self._adam_steps
        return tensors


class TrainableParts:
    """Gives `state` and `restore` to a model or an algorithm whose whole state is in named `TrainableMLP`s."""

    parts: dict[str, TrainableMLP]

    def state(self) -> Arrays:
        return {key: to_array(tensor) for key, tensor in self._tensors().items()}

    def restore(self, state: Arrays) -> None:
        for key, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[key]))

    def _tensors(self) -> dict[str, Tensor]:
        return {f"{name}.{key}": tensor for name, part in self.parts.items() for key, tensor in part.tensors().items()}
