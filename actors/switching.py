"""Behaviours that hand control from one agent to another: options, the ensemble, and Explore & Exploit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from echelon.actors.behaviours import Act, Behaviour, Flat, Mode, Start
from echelon.core.arrays import Array
from echelon.envs.task import State, Subgoals
from echelon.policies.inputs import Inputs
from echelon.policies.mlp import NumpyMLP
from echelon.policies.subgoals import carry

Choose = Callable[[State], Array]  # a member for each environment


@dataclass(frozen=True)
class Switching:
    """Every `period` steps the chooser picks which member of a population acts."""

    population: Flat
    chooser: Callable[[Start], Choose]
    period: int

    def begin(self, start: Start) -> Act:
        actions, choose = self.population.members(start), self.chooser(start)
        member = np.zeros(0, int)

        def act(step: int, state: State) -> dict[str, Array]:
            nonlocal member
            if decision := step % self.period == 0:
                member = choose(state)
            return {"action": actions(state, member), "member": member, "decision": np.full(len(member), decision)}

        return act


@dataclass(frozen=True)
class Uniform:
    """Picks at random. An evaluation deals its episodes out evenly, and never switches."""

    members: int

    def __call__(self, start: Start) -> Choose:
        if start.mode is Mode.EVALUATE:
            return lambda state: np.array(start.episodes) % self.members
        return lambda state: start.rng.integers(self.members, size=len(start.episodes))


@dataclass(frozen=True)
class Greedy:
    """Picks the member that a Q-network values most, or while exploring with chance ε any."""

    network: str
    inputs: Inputs
    epsilon: float

    def __call__(self, start: Start) -> Choose:
        q, rng = NumpyMLP(start.weights[self.network]), start.rng
        epsilon = {Mode.WARM_UP: 1, Mode.EXPLORE: self.epsilon, Mode.EVALUATE: 0}[start.mode]

        def choose(state: State) -> Array:
            values = q.outputs(self.inputs(*state))[0]
            n, members = values.shape
            return np.where(rng.random(n) < epsilon, rng.integers(members, size=n), values.argmax(axis=1))

        return choose


@dataclass(frozen=True)
class ExploreExploit:
    """Every `period` steps, control goes to the explorer with chance `explore`, or else to the exploiter.

    The explorer walks to a subgoal that takes one step x′ = 0.2x + N(0, (reach / 2)²) at each switch. The
    subgoal is stored whoever acts.
    """

    explorer: Behaviour
    exploiter: Behaviour
    space: Subgoals
    period: int
    explore: float

    def begin(self, start: Start) -> Act:
        explorer, exploiter = self.explorer.begin(start), self.exploiter.begin(start)
        n, reach, rng = len(start.episodes), self.space.reach, start.rng
        chosen = origin = np.zeros(0)
        exploring = np.zeros(n, bool)

        def act(step: int, state: State) -> dict[str, Array]:
            nonlocal chosen, origin, exploring
            position = state.observation[:, self.space.position]
            if decision := step % self.period == 0:
                kept = 0.2 * carry(chosen, origin, position) if step else 0
                chosen = (kept + reach / 2 * rng.standard_normal(position.shape, np.float32)).clip(-reach, reach)
                origin, exploring = position, rng.random(n) < self.explore
            subgoal = carry(chosen, origin, position)
            action = exploiter(step, state)["action"]
            if exploring.any():
                action = np.where(
                    exploring[:, None], explorer(step, State(state.observation, subgoal))["action"], action
                )
            return {"action": action, "subgoal": subgoal, "exploring": exploring, "decision": np.full(n, decision)}

        return act
