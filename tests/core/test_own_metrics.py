import torch

from echelon.core.own_metrics import log_metric, recording


def test_a_tensor_with_a_gradient_is_logged():
    with recording() as logged:
        log_metric("size", torch.tensor([1.0, 3.0], requires_grad=True))
    assert logged == {"own/size": [2]}
