"""Behaviours that hand control from one agent to another: options, the ensemble, and Explore & Exploit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from echelon.actors.behaviours import Act, Behaviour, Mode, Start
from echelon.actors.flat import Flat
from echelon.actors.hierarchical import HeldSubgoal
from echelon.core.arrays import Array
from echelon.envs.task import State, Subgoals
from echelon.policies.inputs import Inputs
from echelon.policies.loading import load_model

Choose = Callable[[State], Array]  # returns the member [n] that acts in each environment

_SUBGOAL_PERSISTENCE = 0.2  # the share of the explorer's subgoal that outlasts a switch


@dataclass(frozen=True)
class Switching:
    """Every `period` steps the chooser picks which member of a population acts.

    In an evaluation the period is `eval_period`, if that is given.
    """

    population: Flat
    chooser: Callable[[Start], Choose]
    period: int
    eval_period: int | None = None

    def begin(self, start: Start) -> Act:
        actions = self.population.members(start)
        choose = self.chooser(start)
        period = start.period(self.period, self.eval_period)
        member = np.zeros(0, int)

        def act(step: int, state: State) -> dict[str, Array]:
            nonlocal member
            decides = step % period == 0
            if decides:
                member = choose(state)
            return {"action": actions(state, member), "member": member, "decision": np.full(len(member), decides)}

        return act


@dataclass(frozen=True)
class Uniform:
    """Picks a member at random. An evaluation shares its episodes evenly among them, and never switches."""

    members: int

    def __call__(self, start: Start) -> Choose:
        if start.mode is Mode.EVALUATE:
            return lambda state: np.array(start.episodes) % self.members
        return lambda state: start.rng.integers(self.members, size=len(start.episodes))


@dataclass(frozen=True)
class Greedy:
    """Picks the member that a Q-network values most, or while exploring a random one with probability ε."""

    network: str
    inputs: Inputs
    epsilon: float

    def __call__(self, start: Start) -> Choose:
        q_network = load_model(start.weights[self.network])
        epsilon = {Mode.WARM_UP: 1, Mode.EXPLORE: self.epsilon, Mode.EVALUATE: 0}[start.mode_of(self.network)]

        def choose(state: State) -> Array:
            values = q_network.outputs(self.inputs(*state))[0]
            envs, members = values.shape
            explores = start.rng.random(envs) < epsilon
            random_member = start.rng.integers(members, size=envs)
            return np.where(explores, random_member, values.argmax(axis=1))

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
        explorer = self.explorer.begin(start)
        exploiter = self.exploiter.begin(start)
        envs = len(start.episodes)
        held = HeldSubgoal(self.space)
        exploring = np.zeros(envs, bool)

        def act(step: int, state: State) -> dict[str, Array]:
            nonlocal exploring
            decides = step % self.period == 0
            if decides:
                kept = _SUBGOAL_PERSISTENCE * held.offset_from(state) if step > 0 else 0
                held.set(self._random_subgoal(kept, envs, start.rng), state)
                exploring = start.rng.random(envs) < self.explore
            subgoal = held.offset_from(state)
            action = exploiter(step, state)["action"]
            if exploring.any():
                explorer_action = explorer(step, State(state.observation, subgoal))["action"]
                action = np.where(exploring[:, None], explorer_action, action)
            return {"action": action, "subgoal": subgoal, "exploring": exploring, "decision": np.full(envs, decides)}

        return act

    def _random_subgoal(self, mean: Array | float, envs: int, rng: np.random.Generator) -> Array:
        """Draws offsets [n, d] from N(mean, (reach / 2)²), clipped to ±reach."""
        reach = self.space.reach
        noise = rng.standard_normal((envs, len(self.space.position)), np.float32)
        return (mean + reach / 2 * noise).clip(-reach, reach)
