"""Mistakes in a user's method that would give wrong results without an error."""

import numpy as np
import pytest
import torch
from torch import nn

from echelon.learners import TD3, TaskSteps
from echelon.learners.network import default_algorithm
from echelon.methods import Td3Settings, td3
from echelon.orchestration import InputError, train
from tests.rigs import REACH, experiment, tiny

BRIEF = tiny("td3", steps=180, eval_episodes=1)


class Doubled(TaskSteps):
    def __call__(self, windows, weights, rng):
        rows = super().__call__(windows, weights, rng)
        return rows._make(np.concatenate([column, column]) for column in rows)


@pytest.mark.parametrize("algorithm", [default_algorithm, TD3])
def test_a_view_that_adds_transitions_is_refused(algorithm):
    def doubled(settings: Td3Settings, task):
        method = td3(settings, task)
        return method.with_network("flat", view=Doubled(**vars(method.networks["flat"].view)), algorithm=algorithm)

    with pytest.raises(InputError, match="made 32 transitions from 16 windows"):
        experiment(doubled, REACH, **BRIEF)


def test_a_name_in_place_of_an_algorithm_is_refused():
    def named(settings: Td3Settings, task):
        return td3(settings, task).with_network("flat", algorithm="sac")

    with pytest.raises(InputError, match="must be a class"):
        experiment(named, REACH)


class Projected(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.head = nn.Sequential(nn.Dropout(), nn.Linear(8, outputs))
        self.keep(torch.randn(inputs, 8))

    def keep(self, projection):
        self.projection = projection

    def forward(self, x):
        return self.head(x @ self.projection)


class Buffered(Projected):
    def keep(self, projection):
        self.register_buffer("projection", projection)


@pytest.mark.slow
def test_transfer_takes_random_constants_along_or_refuses_them(tmp_path):
    def run(model, out, **settings):
        def method(settings: Td3Settings, task):
            return td3(settings, task).with_network("flat", model=model)

        return train(method, REACH, out=tmp_path / out, settings=BRIEF | settings, in_process=True, progress=False)

    source = run(Buffered, "buffered")
    copy = run(Buffered, "copy", seed=1, flat={"init": source, "frozen": True})
    assert copy.status["weights_sha256"] == source.status["weights_sha256"]
    with pytest.raises(InputError, match="register_buffer"):
        run(Projected, "refused", seed=1, flat={"init": run(Projected, "plain")})
