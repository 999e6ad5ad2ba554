# mypy: disable-error-code="import-not-found"
"""TorchRL's replay buffer on Ray. It works out a window once, as it is stored, so sampling only gathers rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import ray
import torch
from tensordict import TensorDict
from torchrl.data import LazyTensorStorage, RayReplayBuffer
from torchrl.envs import MultiStepTransform

from echelon.orchestration.placement.host import worker_environment

from .rllib import Episode


def table(episodes: Sequence[Episode], steps: int, gamma: float) -> Callable[[int], Any]:
    assert ray.is_initialized(), "TorchRL would start a Ray of its own, open to the network"
    buffer = RayReplayBuffer(
        storage=partial(LazyTensorStorage, sum(len(rewards) for *_, rewards in episodes)),
        remote_config={"num_cpus": 0, "runtime_env": {"env_vars": worker_environment()}},
    )
    transform = MultiStepTransform(steps, gamma)
    for episode in episodes:
        observations, action, reward = map(torch.tensor, episode)
        done = torch.arange(len(reward))[:, None] == len(reward) - 1
        terminated = torch.zeros_like(done)
        after = {"observation": observations[1:], "reward": reward[:, None], "done": done, "terminated": terminated}
        rows = transform.inv(TensorDict({"observation": observations[:-1], "action": action, "next": after}, len(done)))
        # Each column costs time to send, so only those that a learner needs are kept.
        columns = {name: rows[name] for name in ("observation", "action")} | {"next": rows["next", "observation"]}
        columns |= {"reward": rows["next", "reward"], "discount": rows["gamma"] * ~rows["next", "terminated"][:, 0]}
        buffer.extend(TensorDict(columns, len(rows)))
    return lambda count: {name: column.numpy() for name, column in buffer.sample(count).items()}
