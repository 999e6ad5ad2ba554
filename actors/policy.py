"""A trained agent, for use in any Gymnasium loop."""

from __future__ import annotations

from typing import Any

import numpy as np

from echelon.actors.behaviours import Behaviour, Mode, Start
from echelon.core.arrays import Array
from echelon.core.errors import InputError
from echelon.envs.task import Task
from echelon.policies.mlp import Weights


class Policy:
    """Call it on each observation of an episode, in order, and call `reset` before the next episode."""

    def __init__(self, task: Task, behaviour: Behaviour, weights: Weights) -> None:
        self._task, self._behaviour, self._weights = task, behaviour, weights
        self._episode = self._step = 0
        self.reset()

    def reset(self) -> None:
        self._episode += self._step > 0
        self._step = 0
        rng, episodes = np.random.default_rng(self._episode), range(self._episode, self._episode + 1)
        self._act = self._behaviour.begin(Start(self._weights, Mode.EVALUATE, rng, episodes))

    def __call__(self, observation: Any) -> Array | int:
        """The action within the environment's bounds, without exploration noise."""
        try:
            state = self._task.read(observation)
            if (shapes := [part.shape for part in state]) != [part.shape for part in self._task.blank()]:
                raise ValueError(f"read as {shapes}")
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"a policy takes one observation of {self._task.name}, as Gymnasium gives it") from error
        action = self._act(self._step, state)["action"][0]
        self._step += 1
        return self._task.actions.for_environment(action)
