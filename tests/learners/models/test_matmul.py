"""Batched matrix multiplication."""

import torch

from echelon.learners.models.matmul import batched_matmul


def test_a_product_equals_torchs_own():
    torch.set_num_threads(1)
    a, b, bias = torch.randn(2, 10, 300), torch.randn(2, 301, 310)[:, 1:], torch.randn(2, 1, 310)
    batched_matmul(a, b, out=(out := torch.zeros(2, 11, 310))[:, 1:])
    torch.testing.assert_close(out[:, 1:], a @ b, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(batched_matmul(a, b, bias), a @ b + bias, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(batched_matmul(a[:1].mT, a[:1]), a[:1].mT @ a[:1], atol=1e-4, rtol=1e-4)
