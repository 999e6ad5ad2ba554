"""A network to train, as data. Nothing here loads torch, so the driver and the collectors stay light."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ..envs.task import Array, Task
from ..policies.mlp import Arrays, Weights
from ..replay.windows import Cut, Windows
from .settings import TD3Settings


class Transitions(NamedTuple):
    """n rows to learn from."""

    inputs: Array  # [n, inputs]
    action: Array  # [n, actions], within ±1
    reward: Array  # [n]
    discount: Array  # [n], the factor on the value of next_inputs
    next_inputs: Array  # [n, inputs]


class View(Protocol):
    """How one network reads replay."""

    @property
    def cut(self) -> Cut: ...

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of inputs and of actions."""

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Transitions:
        """`weights` are the newest that the same learner's networks have published."""


class Algorithm(Protocol):
    """The trainable state of one network."""

    def update(self, batches: Transitions, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        """Do one update for each batch, and return metrics."""

    def publish(self) -> Arrays:
        """What behaviours need in order to act."""

    def state(self) -> Arrays:
        """All that `restore` needs in order to go on bit for bit."""

    def restore(self, state: Arrays) -> None: ...


def td3(network: Network, rng: np.random.Generator, device: str) -> Algorithm:
    from .td3 import TD3

    return TD3(network.settings, *network.view.sizes, network.members, rng, device)


@dataclass(frozen=True)
class Network:
    settings: TD3Settings
    view: View
    mix: Mapping[str, float]  # each table's share of a batch. The first table's steps set the pace of updates
    members: int = 1  # independent agents, each with batches of its own
    algorithm: Callable[[Network, np.random.Generator, str], Algorithm] = td3
