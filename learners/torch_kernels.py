"""Every private or undocumented function of torch that Echelon calls.

Their public forms cost more Python than a small network's whole step does. `tests/learners/test_torch_kernels.py`
holds each to its public form, so a release of torch that changes one fails there.
"""

import torch
from torch import Tensor

_threshold_backward = torch.ops.aten.threshold_backward.default
_tanh_backward = torch.ops.aten.tanh_backward.default
_layer_norm_backward = torch.ops.aten.native_layer_norm_backward.default
_INPUT_GRAD_ONLY = (True, False, False)  # of the gradients for the input, the gain and the bias


def fused_adam(
    parameters: list[Tensor], grads: list[Tensor], means: list[Tensor], squares: list[Tensor], steps: Tensor, lr: float
) -> None:
    """Does one step of `torch.optim.Adam(fused=True)`, with its default betas and epsilon, in place.

    `means` and `squares` are the two moments, and `steps` counts this step too.
    """
    torch._fused_adam_(
        parameters,
        grads,
        means,
        squares,
        [],
        [steps] * len(parameters),
        lr=lr,
        beta1=0.9,
        beta2=0.999,
        weight_decay=0.0,
        eps=1e-8,
        amsgrad=False,
        maximize=False,
    )


def lerp_each(targets: list[Tensor], sources: list[Tensor], share: float) -> None:
    """Moves each target, in place, a `share` of the way to its source."""
    torch._foreach_lerp_(targets, sources, share)


def copy_each(targets: list[Tensor], sources: list[Tensor]) -> None:
    torch._foreach_copy_(targets, sources)


def relu_backward(grad: Tensor, output: Tensor) -> Tensor:
    """Returns the gradient at a ReLU's input, given that at its `output`."""
    return _threshold_backward(grad, output, 0)


def tanh_backward(grad: Tensor, output: Tensor) -> Tensor:
    """Returns the gradient at a tanh's input, given that at its `output`."""
    return _tanh_backward(grad, output)


def layer_norm(x: Tensor, gain: Tensor, bias: Tensor, epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    """Returns x normalised over its last axis, with the mean and the scale (1 / σ) that were used."""
    return torch.native_layer_norm(x, x.shape[-1:], gain, bias, epsilon)


def layer_norm_backward(grad: Tensor, x: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
    """Returns the gradient at the input x of a `layer_norm` whose gain is 1, given that at its output."""
    return _layer_norm_backward(grad, x, x.shape[-1:], mean, scale, None, None, _INPUT_GRAD_ONLY)[0]
