"""The matrix products of TD3 and nothing else: the limit of any implementation in float32."""

import timeit
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise

import numpy as np
import torch

Shape = tuple[int, int, int]  # [n, k] @ [k, m]


def td3_shapes(inputs: int, actions: int, hidden: Sequence[int], batch: int) -> list[Shape]:
    """Returns the shapes of the products in two updates, of which one also trains the actor."""
    actor = list(pairwise([inputs, *hidden, actions]))
    critic = list(pairwise([inputs + actions, *hidden, 1]))

    def forward(layers: list[tuple[int, int]]) -> list[Shape]:
        return [(batch, fan_in, fan_out) for fan_in, fan_out in layers]

    def input_grads(layers: list[tuple[int, int]]) -> list[Shape]:
        return [(batch, fan_out, fan_in) for fan_in, fan_out in layers[1:]]

    def trained(layers: list[tuple[int, int]]) -> list[Shape]:
        return forward(layers) + input_grads(layers) + [(fan_in, batch, fan_out) for fan_in, fan_out in layers]

    critic_update = forward(actor) + 2 * forward(critic) + 2 * trained(critic)
    action_grad = (batch, hidden[0], actions)
    actor_update = [*trained(actor), *forward(critic), *input_grads(critic), action_grad]
    return 2 * critic_update + actor_update


def products(shapes: Sequence[Shape], fastest: bool) -> Callable[[], int]:
    """Returns a function that does the products of two updates.

    It uses `torch.mm`, or with `fastest`, for each shape the fastest of that, oneDNN and NumPy's BLAS.
    """

    @cache
    def kernel(n: int, k: int, m: int) -> Callable[[], object]:
        a = torch.randn(n, k)
        b = torch.randn(k, m)
        out = torch.empty(n, m)
        kernels: list[Callable[[], object]] = [partial(torch.mm, a, b, out=out)]
        if fastest:
            kernels.append(partial(np.matmul, a.numpy(), b.numpy(), out=out.numpy()))
            if hasattr(torch.ops.mkldnn, "_linear_pointwise"):
                linear = torch.ops.mkldnn._linear_pointwise.default
                kernels += [partial(linear, a, w, None, "none", [], "") for w in (b.T, b.T.contiguous())]
        return min(kernels, key=lambda each: min(timeit.repeat(each, number=5, repeat=10)))

    chosen = [kernel(*shape) for shape in shapes]

    def multiply() -> int:
        for each in chosen:
            each()
        return 2

    return multiply
