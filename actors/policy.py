"""A trained agent, for use in any Gymnasium loop."""

from typing import Any

import numpy as np

from echelon.actors.behaviours import Aim, Behaviour, Mode, Start
from echelon.core.arrays import Array
from echelon.core.errors import InputError
from echelon.envs.task import State, Task
from echelon.policies.mlp import Weights


class Policy:
    """A trained agent. Call it on each observation of an episode, in order, and `reset` it before the next."""

    def __init__(self, task: Task, behaviour: Behaviour, weights: Weights) -> None:
        self._task = task
        self._behaviour = behaviour
        self._weights = weights
        self._episode = 0
        self._step = 0
        self.reset()

    def reset(self) -> None:
        """Begins an episode. Calling it again before the first step changes nothing."""
        if self._step > 0:
            self._episode += 1
        self._step = 0
        rng = np.random.default_rng(self._episode)
        episodes = range(self._episode, self._episode + 1)
        self._aims: dict[str, Aim] = {}
        self._act = self._behaviour.begin(Start(self._weights, Mode.EVALUATE, rng, episodes, aims=self._aims))

    def __call__(self, observation: Any) -> Array | int:
        """Returns the action, within the environment's bounds and without exploration noise."""
        action = self._act(self._step, self._read(observation))["action"][0]
        self._step += 1
        return self._task.actions.for_environment(action)

    @property
    def subgoal(self) -> Array | None:
        """The place that the last action was heading for, such as an x and y in a maze.

        It is in the coordinates of the subgoal space, and not an offset. With several levels it is the subgoal that the
        lowest one was given. It is None for an agent that sets no subgoals, and before an episode's first action.
        """
        return next(reversed(self.subgoals.values()), None)

    @property
    def subgoals(self) -> dict[str, Array]:
        """Each level's `subgoal`, by the name of the level that set it, from the top down."""
        return {level: np.array(aim.place[0]) for level, aim in self._aims.items()}

    @property
    def positions(self) -> dict[str, Array]:
        """Where the last observation lies in the space of each of the `subgoals`, for plotting beside them."""
        return {level: np.array(aim.position[0]) for level, aim in self._aims.items()}

    def _read(self, observation: Any) -> State:
        try:
            state = self._task.read(observation)
            shapes = [part.shape for part in state]
            if shapes != [part.shape for part in self._task.blank()]:
                raise ValueError(f"read as {shapes}")
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"a policy takes one observation of {self._task.name}, as Gymnasium gives it") from error
        return state
