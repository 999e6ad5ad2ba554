"""Each private function of torch that Echelon calls must do what its public form does."""

import pytest
import torch
from torch.testing import assert_close

from echelon.learners import torch_kernels


def normal(seed):
    return torch.randn(2, 5, 7, generator=torch.Generator().manual_seed(seed))


def input_grad(function, x, output_grad):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(function(x), x, output_grad)[0]


def test_fused_adam_takes_the_steps_of_torchs_adam():
    ours = [normal(0), normal(1)]
    theirs = [parameter.clone() for parameter in ours]
    means = [torch.zeros_like(parameter) for parameter in ours]
    squares = [torch.zeros_like(parameter) for parameter in ours]
    adam = torch.optim.Adam(theirs, lr=0.1)
    for step in (1, 2, 3):
        grads = [normal(10 * step), normal(10 * step + 1)]
        for parameter, grad in zip(theirs, grads, strict=True):
            parameter.grad = grad.clone()
        adam.step()
        torch_kernels.fused_adam(ours, grads, means, squares, torch.tensor(float(step)), lr=0.1)
    assert_close(ours, theirs)


def test_lerp_each_and_copy_each_change_every_target_in_place():
    targets = [normal(0), normal(1)]
    sources = [normal(2), normal(3)]
    torch_kernels.lerp_each(targets, sources, 0.25)
    assert_close(targets, [normal(0).lerp(normal(2), 0.25), normal(1).lerp(normal(3), 0.25)])
    torch_kernels.copy_each(targets, sources)
    assert_close(targets, [normal(2), normal(3)])


@pytest.mark.parametrize(
    ("function", "backward"),
    [(torch.relu, torch_kernels.relu_backward), (torch.tanh, torch_kernels.tanh_backward)],
    ids=["relu", "tanh"],
)
def test_an_activations_backward_pass_is_autograds(function, backward):
    assert_close(backward(normal(1), function(normal(0))), input_grad(function, normal(0), normal(1)))


def test_layer_norm_and_its_backward_pass_are_torchs_own():
    public = torch.nn.LayerNorm(7, eps=0.01, elementwise_affine=False)
    normalised, mean, scale = torch_kernels.layer_norm(normal(0), torch.ones(7), torch.zeros(7), 0.01)
    assert_close(normalised, public(normal(0)))
    grad = torch_kernels.layer_norm_backward(normal(1), normal(0), mean, scale)
    assert_close(grad, input_grad(public, normal(0), normal(1)))
