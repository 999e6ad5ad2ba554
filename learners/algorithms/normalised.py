"""Running statistics that bring any task's inputs and rewards to unit size."""

import numpy as np

from echelon.core.arrays import Array
from echelon.learners.algorithms.tuned_td3_spec import AgentSpec
from echelon.learners.interfaces import Algorithm, Transitions
from echelon.policies.mlp import Arrays
from echelon.policies.model import standardised

_FLOAT32_ROUNDING = 1e-7  # an input that varies by less than this share of its mean is constant
_LEAST_DEVIATION = 1e-30  # so that its inverse fits in a float32


def normalised_if_set(algorithm: Algorithm, spec: AgentSpec) -> Algorithm:
    """Returns the algorithm, inside `Normalised` if the setting `normalise` asks for that."""
    if spec.settings.model.normalise:
        return Normalised(algorithm, Normaliser(spec.inputs, spec.settings.view.reward_scale))
    return algorithm


class Normalised:
    """An algorithm that learns from what a `Normaliser` makes of its transitions."""

    def __init__(self, algorithm: Algorithm, normaliser: Normaliser) -> None:
        self._algorithm = algorithm
        self._normaliser = normaliser

    def update(self, batches: Transitions, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        return self._algorithm.update(self._normaliser.normalise(batches), first_update, rng)

    def publish(self) -> Arrays:
        return {**self._algorithm.publish(), **self._normaliser.publish()}

    def state(self) -> Arrays:
        return {**self._algorithm.state(), **self._normaliser.state()}

    def restore(self, state: Arrays) -> None:
        self._algorithm.restore(state)
        self._normaliser.restore(state)


class Normaliser:
    """Standardises inputs, and brings the root mean square of rewards to `reward_size`.

    The statistics are those of every row sampled so far. The inputs' are published with the weights.
    """

    def __init__(self, inputs: int, reward_size: float) -> None:
        self._reward_size = reward_size
        self._moments = np.zeros((3, inputs + 1))  # count, mean and variance of each input, and last of the reward

    def normalise(self, batches: Transitions) -> Transitions:
        """Adds the transitions to the statistics, and returns them normalised."""
        rows = np.column_stack([batches.inputs, batches.reward]).astype(np.float64)
        self._moments = _merge_moments(self._moments, rows)
        mean, scale = self._input_mean_and_scale()
        return batches._replace(
            inputs=standardised(batches.inputs, mean, scale),
            next_inputs=standardised(batches.next_inputs, mean, scale),
            reward=self._reward_factor() * batches.reward,
        )

    def publish(self) -> Arrays:
        mean, scale = self._input_mean_and_scale()
        return {"input_mean": mean, "input_scale": scale}

    def state(self) -> Arrays:
        return {"moments": self._moments}

    def restore(self, state: Arrays) -> None:
        self._moments = np.array(state["moments"])

    def _input_mean_and_scale(self) -> tuple[Array, Array]:
        _, mean, variance = self._moments[:, :-1]
        deviation = np.sqrt(variance)
        constant = deviation <= _FLOAT32_ROUNDING * np.abs(mean)
        scale = 1 / np.where(constant, 1, deviation).clip(_LEAST_DEVIATION)
        return mean.astype(np.float32), scale.astype(np.float32)

    def _reward_factor(self) -> float:
        _, mean, variance = self._moments[:, -1]
        root_mean_square = np.sqrt(mean**2 + variance)
        return self._reward_size / (root_mean_square or 1)


def _merge_moments(moments: Array, rows: Array) -> Array:
    """Returns the count, mean and variance [3, k] after further rows [n, k] (Chan et al., 1979)."""
    count, mean, variance = moments
    share = len(rows) / (count + len(rows))
    shift = rows.mean(axis=0) - mean
    variance = (1 - share) * (variance + share * shift**2) + share * rows.var(axis=0)
    return np.stack([count + len(rows), mean + share * shift, variance])
