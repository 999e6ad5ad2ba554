"""The matrix products of TD3 and nothing else: the limit of any implementation in float32."""

from __future__ import annotations

import timeit
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise

import numpy as np
import torch

Shape = tuple[int, int, int]  # [n, k] @ [k, m]


def td3_shapes(inputs: int, actions: int, hidden: Sequence[int], batch: int) -> list[Shape]:
    """Of two updates, of which one also trains the actor."""
    actor, critic = ([*pairwise(sizes)] for sizes in ([inputs, *hidden, actions], [inputs + actions, *hidden, 1]))

    def forward(layers: list[tuple[int, int]]) -> list[Shape]:
        return [(batch, a, b) for a, b in layers]

    def slopes(layers: list[tuple[int, int]]) -> list[Shape]:
        return [(batch, b, a) for a, b in layers[1:]]

    def trained(layers: list[tuple[int, int]]) -> list[Shape]:
        return forward(layers) + slopes(layers) + [(a, batch, b) for a, b in layers]

    critics = forward(actor) + 2 * forward(critic) + 2 * trained(critic)
    return 2 * critics + trained(actor) + forward(critic) + slopes(critic) + [(batch, hidden[0], actions)]


def products(shapes: Sequence[Shape], fastest: bool) -> Callable[[], int]:
    """By `torch.mm`, or each by the fastest of that, oneDNN and NumPy's BLAS."""

    @cache
    def kernel(n: int, k: int, m: int) -> Callable[[], object]:
        a, b, out = torch.randn(n, k), torch.randn(k, m), torch.empty(n, m)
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
