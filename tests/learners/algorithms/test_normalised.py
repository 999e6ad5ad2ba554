"""Standardised inputs and rewards."""

import numpy as np

from echelon.learners.interfaces import Transitions
from echelon.learners.settings import FlatSettings
from echelon.policies.mlp import NumpyMLP
from tests.learners.rigs import BATCH, make_agent, transitions


def test_normalised_learning_does_not_depend_on_the_tasks_units():
    data, actions = transitions(1), []
    for scale, shift in ((1, 0), (np.float32([1e4, 1, 1e-4, 50, 1]), np.float32([0, 100, 0, -7, 0]))):
        td3 = make_agent(FlatSettings(batch=BATCH, normalise=True))
        inputs, next_inputs = data.inputs * scale + shift, data.next_inputs * scale + shift
        td3.update(
            Transitions(inputs, data.action, data.reward * np.max(scale), data.discount, next_inputs),
            0,
            np.random.default_rng(0),
        )
        actions.append(NumpyMLP(td3.publish()).actions(inputs))
    np.testing.assert_allclose(*actions, atol=1e-4)
