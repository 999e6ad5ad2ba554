"""The behaviour of a hierarchy, whose levels set each other's subgoals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from echelon.actors.behaviours import Act, Behaviour, Start
from echelon.core.arrays import Array
from echelon.envs.task import State, Subgoals
from echelon.policies.subgoals import carry


class HeldSubgoal:
    """The subgoals of n environments between two decisions. Each points at one place while its robot moves."""

    def __init__(self, space: Subgoals) -> None:
        self._entries = np.array(space.position)
        self._offset: Array = np.zeros(0)
        self._origin: Array = np.zeros(0)

    def set(self, offset: Array, state: State) -> None:
        """Holds the places that lie `offset` [n, d] from the positions in `state`."""
        self._offset = offset
        self._origin = state.observation.take(self._entries, axis=1)

    def offset_from(self, state: State) -> Array:
        """Returns the held places as offsets [n, d] from the positions in `state`."""
        position = state.observation.take(self._entries, axis=1)
        return carry(self._offset, self._origin, position)


@dataclass(frozen=True)
class Hierarchical:
    """Every `period` steps the high level's action becomes the subgoal that the low level walks to."""

    high: Behaviour
    low: Behaviour
    space: Subgoals
    period: int

    def begin(self, start: Start) -> Act:
        high = self.high.begin(start)
        low = self.low.begin(start)
        held = HeldSubgoal(self.space)
        decision_column = {decides: np.full(len(start.episodes), decides) for decides in (False, True)}

        def act(step: int, state: State) -> dict[str, Array]:
            decides = step % self.period == 0
            if decides:
                held.set(self.space.reach * high(step, state)["action"], state)
            subgoal = held.offset_from(state)
            low_columns = low(step, State(state.observation, subgoal))
            return {**low_columns, "subgoal": subgoal, "decision": decision_column[decides]}

        return act
