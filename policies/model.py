"""A published network as a function of NumPy arrays, whatever kind of model it is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from echelon.core.arrays import Array

# Keys among a network's published arrays.
GAUSSIAN = "gaussian"  # its outputs are the means of its actions, and then what gives their standard deviations
MODULE_MEMBERS = "module_members"  # it is a user's torch module, with so many members
BUFFER_PREFIX = "buffer."  # of such a module's buffers

_LOG_STD_BOUNDS = (-5, 2)
_INPUT_BOUND = 10


def standardised(inputs: Array, mean: Array, scale: Array) -> Array:
    """Returns (x − mean) · scale, bounded so that an entry which seldom moves cannot swamp the rest."""
    return ((inputs - mean) * scale).clip(-_INPUT_BOUND, _INPUT_BOUND)


def log_std[T](output: T) -> T:
    """Returns the log σ that a Gaussian policy's output stands for, for an array or a tensor."""
    return output.clip(*_LOG_STD_BOUNDS)  # type: ignore[attr-defined]


class Model(ABC):
    """A published network, ready to run on NumPy arrays. `load_model` returns one.

    Calling it gives the outputs [n, out] for inputs [n, in]. If the network has several `members`, those are the
    first one's. Inputs are standardised as they were in training.
    """

    def __init__(self, arrays: Mapping[str, Array], members: int) -> None:
        self.members = members
        self.stochastic = GAUSSIAN in arrays  # it explores by `sample`
        self._statistics = [np.array(arrays[key]) for key in ("input_mean", "input_scale") if key in arrays]

    def __call__(self, inputs: Array) -> Array:
        """Returns the first member's outputs [n, out] for inputs [n, in]."""
        return self.outputs(inputs)[0]

    def outputs(self, inputs: Array) -> Array:
        """Returns every member's outputs [members, n, out] for inputs [n, in]."""
        if self._statistics:
            inputs = standardised(inputs, *self._statistics)
        return self._forward(inputs)

    def actions(self, inputs: Array) -> Array:
        """Returns every member's actions [members, n, action size], within ±1 and without exploration."""
        outputs = self.outputs(inputs)
        if self.stochastic:
            outputs = outputs[..., : outputs.shape[-1] // 2]
        return np.tanh(outputs)

    def sample(self, inputs: Array, rng: np.random.Generator) -> Array:
        """Draws every member's actions [members, n, action size] from a stochastic policy, as tanh(μ + σε)."""
        mean, spread = np.split(self.outputs(inputs), 2, axis=-1)
        return np.tanh(mean + np.exp(log_std(spread)) * rng.standard_normal(mean.shape, np.float32))

    @abstractmethod
    def _forward(self, inputs: Array) -> Array:
        """Returns the outputs [members, n, out] for standardised inputs [n, in]."""
