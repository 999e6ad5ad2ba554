"""The behaviour of a hierarchy, whose levels set each other's subgoals."""

from dataclasses import dataclass

import numpy as np

from echelon.actors.behaviours import Act, Aim, Behaviour, Mode, Start
from echelon.core.arrays import Array
from echelon.core.errors import InputError
from echelon.envs.task import State, Subgoals
from echelon.policies.mlp import Weights
from echelon.policies.subgoals import LevelColumns, SubgoalSpace, as_space, carry

_USE_LEVELS = "For more than two levels, give `echelon.methods.hierarchy` a list of them"


class HeldSubgoal:
    """The subgoals of n environments between two decisions. Each points at one place while its robot moves.

    Only a learned space needs `weights`.
    """

    def __init__(self, space: SubgoalSpace | Subgoals, weights: Weights | None = None) -> None:
        self._locate = as_space(space).locator(weights or {})
        self._offset: Array = np.zeros(0)
        self._origin: Array = np.zeros(0)

    def set(self, offset: Array, state: State) -> None:
        """Holds the places that lie `offset` [n, d] from the positions in `state`."""
        self._offset = offset
        self._origin = self._locate(state.observation)

    def offset_from(self, state: State) -> Array:
        """Returns the held places as offsets [n, d] from the positions in `state`."""
        return carry(self._offset, self._origin, self._locate(state.observation))

    def aim(self, state: State) -> Aim:
        """Returns the held places, and the positions in `state`."""
        return Aim(place=self._origin + self._offset, position=self._locate(state.observation))


@dataclass(frozen=True)
class Hierarchical:
    """Every `period` steps the action of `high` becomes the subgoal that `low` is given as its goal.

    In an evaluation the period is `eval_period`, if that is given.

    It stores the columns `subgoal` and `decision`, or with `own_columns` `subgoal.NAME` and `decision.NAME`, where
    NAME is the `name` of the level that sets the subgoals. `low` may be another `Hierarchical`, if the two have
    different names and columns. `hierarchy` builds such a behaviour together with the networks that learn from it.
    """

    high: Behaviour
    low: Behaviour
    space: SubgoalSpace | Subgoals
    period: int
    name: str = "high"
    own_columns: bool = False
    eval_period: int | None = None

    @property
    def columns(self) -> LevelColumns:
        """The columns in which it stores its subgoals and decisions."""
        return LevelColumns.of(self.name) if self.own_columns else LevelColumns()

    def begin(self, start: Start) -> Act:
        is_stored = start.mode is not Mode.EVALUATE  # any nesting can act, so a run that has one still evaluates
        if is_stored:
            self._check_nesting()
        high = self.high.begin(start)
        low = self.low.begin(start)
        held = HeldSubgoal(self.space, start.weights)
        period = start.period(self.period, self.eval_period)
        subgoal_column, decision_column = self.columns
        marks = {decides: np.full(len(start.episodes), decides) for decides in (False, True)}

        def act(step: int, state: State) -> dict[str, Array]:
            decides = step % period == 0
            if decides:
                held.set(self.space.reach * high(step, state)["action"], state)
            if start.aims is not None:
                start.aims[self.name] = held.aim(state)
            subgoal = held.offset_from(state)
            low_columns = low(step, State(state.observation, subgoal))
            if is_stored and subgoal_column in low_columns:  # a behaviour of another class may set subgoals too
                raise self._mixed_subgoals()
            return {**low_columns, subgoal_column: subgoal, decision_column: marks[decides]}

        return act

    def _check_nesting(self) -> None:
        if isinstance(self.high, Hierarchical):
            raise InputError(
                f"the `high` of a Hierarchical cannot be another, whose subgoals would be lost. {_USE_LEVELS}"
            )
        below = self.low
        while isinstance(below, Hierarchical):
            if below.name == self.name or below.columns == self.columns:
                raise self._mixed_subgoals()
            below = below.low

    def _mixed_subgoals(self) -> InputError:
        return InputError(
            "a Hierarchical and a level below it would store their subgoals under one name; give the upper one "
            f"another `name` and own_columns=True. {_USE_LEVELS}"
        )
