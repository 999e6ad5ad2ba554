"""Drawing actions from the policy that PPO publishes."""

import numpy as np

from echelon.core.arrays import Array

LOG_STD = "log_std"  # among the published arrays of a policy over continuous actions, [action size]


def sample_categorical(logits: Array, rng: np.random.Generator) -> Array:
    """Draws an action [n] from each row of logits [n, actions], by the Gumbel-max trick."""
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def sample_gaussian(mean: Array, log_std: Array, rng: np.random.Generator) -> Array:
    """Draws actions [n, size], which are not bounded."""
    return mean + np.exp(log_std) * rng.standard_normal(mean.shape, np.float32)
