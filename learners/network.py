"""A network to train, as data. Nothing here loads torch, so the driver and the collectors stay light."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from echelon.core.arrays import Array
from echelon.learners.algorithms.normalised import Normalised
from echelon.learners.settings import RoleSettings, Schedule
from echelon.policies.mlp import Arrays, Weights
from echelon.replay.windows import Windows, WindowSpec

if TYPE_CHECKING:
    from echelon.learners.models.trainable import Descent
    from echelon.learners.population import SeedSlot


class Transitions(NamedTuple):
    """n rows to learn from."""

    inputs: Array  # [n, inputs]
    action: Array  # [n, actions], within ±1
    reward: Array  # [n]
    discount: Array  # [n], the factor on the value of next_inputs
    next_inputs: Array  # [n, inputs]


class Round(NamedTuple):
    """What an on-policy algorithm learns from."""

    rows: Any  # its view of every step of the newest round
    picks: Array  # [updates, batch], which go through those rows in a new order each time


class View(Protocol):
    """How one network reads replay."""

    @property
    def cut(self) -> WindowSpec: ...

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of inputs and of outputs."""

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Any:
        """The rows in the form that the algorithm takes, which for TD3 and double DQN is `Transitions`.

        `weights` are the newest that the same learner's networks have published.
        """


class Algorithm(Protocol):
    """The trainable state of one network."""

    def update(self, batches: Any, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        """Do one update for each batch in [updates × members × batch, ...], and return metrics."""

    def publish(self) -> Arrays:
        """What behaviours and views need."""

    def state(self) -> Arrays:
        """All that `restore` needs in order to go on bit for bit."""

    def restore(self, state: Arrays) -> None: ...


@dataclass(frozen=True)
class Setup:
    """What a learner gives an algorithm to start from."""

    rng: np.random.Generator
    device: str
    shared: dict[Any, Any]  # one for all of the learner's networks
    seat: SeedSlot | None = None  # the run's place in a population of seeds
    seeds: int = 1  # that the algorithm trains side by side


def td3_algorithm(network: Network, setup: Setup) -> Algorithm:
    from echelon.learners.algorithms.td3 import TD3

    return _assembled(TD3, network, setup)


def dqn_algorithm(network: Network, setup: Setup) -> Algorithm:
    from echelon.learners.algorithms.dqn import DoubleDQN

    return _assembled(DoubleDQN, network, setup)


def _assembled(make: Callable[[Network, Setup], Descent], network: Network, setup: Setup) -> Algorithm:
    algorithm: Algorithm = setup.seat.take(make, network, setup) if setup.seat else make(network, setup)
    settings = network.settings
    assert isinstance(settings, RoleSettings)
    if settings.model.normalise:
        return Normalised(algorithm, network.view.sizes[0], settings.view.reward_scale)
    return algorithm


@dataclass(frozen=True)
class Network:
    settings: Schedule
    view: View
    mix: Mapping[str, float]  # each table's share of a batch. The first table's steps set the pace of updates
    algorithm: Callable[[Network, Setup], Algorithm] = td3_algorithm
    members: int = 1  # agents that are trained side by side, each on batches of its own
    trunk: str | None = None  # all the members of a learner's networks that name the same trunk share it
    action_padding: tuple[int, int] = (0, 0)  # zeros round the action, where a shared critic takes another's
