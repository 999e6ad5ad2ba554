"""The two parts of a network, a view and an algorithm, and the data that passes between them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from echelon.core.arrays import Array
from echelon.policies.mlp import Arrays, Weights
from echelon.replay.windows import Windows, WindowSpec


class Transitions(NamedTuple):
    """What an off-policy algorithm learns from: n rows, each with the target reward + discount · V(next_inputs)."""

    inputs: Array  # [n, inputs]
    action: Array  # [n, actions], within ±1
    reward: Array  # [n]
    discount: Array  # [n]
    next_inputs: Array  # [n, inputs]


class Rollout(NamedTuple):
    """What PPO learns from: n steps of whole episodes, in the order in which they were played."""

    inputs: Sequence[Array]  # each [n + episodes, ...]: of the steps, and then of each episode's last state
    action: Array  # [n], the number of the choice
    reward: Array  # [n]
    discount: Array  # [n], 0 where the episode terminated
    remaining: Array  # [n], the steps left in the episode, this one included
    auxiliary_label: Array | None = None  # [n], true or false, which the model also learns to predict


class Round(NamedTuple):
    """What an on-policy algorithm learns from: every step of the newest round, and the minibatches to take of them."""

    rows: Any  # what the network's view made of those steps
    minibatches: Array  # [updates, batch] row numbers, which go through all rows in a new order in each epoch


class View(Protocol):
    """How one network reads replay: which windows to sample, and how to turn them into its algorithm's rows."""

    @property
    def cut(self) -> WindowSpec:
        """The length of the windows, and the columns to read."""

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of inputs and of outputs."""

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Any:
        """Returns the rows in the form that the algorithm takes, which for TD3 and double DQN is `Transitions`.

        `weights` are the newest that the same learner's networks have published.
        """


class Algorithm(Protocol):
    """The trainable state of one network, and the rule that updates it."""

    def update(self, batches: Any, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        """Does one update for each batch in [updates × members × batch, ...], and returns metrics."""

    def publish(self) -> Arrays:
        """Returns the arrays that behaviours and views need, such as an actor's weights."""

    def state(self) -> Arrays:
        """Returns all that `restore` needs in order to go on bit for bit."""

    def restore(self, state: Arrays) -> None:
        """Goes on from what `state` returned."""
