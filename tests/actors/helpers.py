"""What the tests of behaviours share."""

import numpy as np


def constant(weights, network, outputs):
    """Weights in which each member of a network always gives its row of `outputs`, before the tanh."""
    arrays = dict(weights[network])
    arrays["w2"], arrays["b2"] = 0 * arrays["w2"], np.float32(outputs)[:, None]
    return weights | {network: arrays}


def by_episode(played):
    """Columns as [episodes, 500, ...]."""
    episodes = len(played.outcomes["steps"])
    return {name: c.reshape(episodes, 501, *c.shape[1:])[:, :500] for name, c in played.episodes.columns.items()}
