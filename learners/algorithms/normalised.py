"""Running statistics that bring any task's inputs and rewards to unit size."""

from __future__ import annotations

import numpy as np

from echelon.core.arrays import Array
from echelon.learners.algorithms.spec import AgentSpec
from echelon.learners.interfaces import Algorithm, Transitions
from echelon.policies.mlp import Arrays, standardised


def normalised_if_set(algorithm: Algorithm, spec: AgentSpec) -> Algorithm:
    """Returns the algorithm, inside `Normalised` if the setting `normalise` asks for that."""
    if spec.settings.model.normalise:
        return Normalised(algorithm, spec.inputs, spec.settings.view.reward_scale)
    return algorithm


class Normalised:
    """Standardises an algorithm's inputs, and divides its rewards by their root mean square.

    The statistics are those of every row sampled so far. `reward_size` is the root mean square afterwards.
    """

    def __init__(self, algorithm: Algorithm, inputs: int, reward_size: float) -> None:
        self._algorithm, self._reward_size = algorithm, reward_size
        self._moments = np.zeros((3, inputs + 1))  # rows, mean and variance of each input and of the reward

    def update(self, batches: Transitions, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        self._moments = _merged(self._moments, np.column_stack([batches.inputs, batches.reward]).astype(np.float64))
        _, mean, variance = self._moments[:, -1]
        factor = self._reward_size / (np.sqrt(mean**2 + variance) or 1)
        shift, scale = self._input_statistics()
        scaled = batches._replace(
            inputs=standardised(batches.inputs, shift, scale),
            next_inputs=standardised(batches.next_inputs, shift, scale),
            reward=factor * batches.reward,
        )
        return self._algorithm.update(scaled, first_update, rng)

    def _input_statistics(self) -> tuple[Array, Array]:
        _, mean, variance = self._moments[:, :-1]
        deviation = np.sqrt(variance)
        constant = deviation <= 1e-7 * np.abs(mean)  # to within float32's rounding
        return mean.astype(np.float32), (1 / np.where(constant, 1, deviation).clip(1e-30)).astype(np.float32)

    def publish(self) -> Arrays:
        mean, scale = self._input_statistics()
        return {**self._algorithm.publish(), "input_mean": mean, "input_scale": scale}

    def state(self) -> Arrays:
        return {**self._algorithm.state(), "moments": self._moments}

    def restore(self, state: Arrays) -> None:
        self._algorithm.restore(state)
        self._moments = np.array(state["moments"])


def _merged(moments: Array, rows: Array) -> Array:
    """The count, mean and variance [3, k] after further rows [n, k]."""
    count, mean, variance = moments
    share = len(rows) / (count + len(rows))
    shift = rows.mean(axis=0) - mean
    variance = (1 - share) * (variance + share * shift**2) + share * rows.var(axis=0)
    return np.stack([count + len(rows), mean + share * shift, variance])
