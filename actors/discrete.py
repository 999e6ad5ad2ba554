"""The behaviour of a network that chooses among a task's discrete actions."""

from dataclasses import dataclass

from echelon.actors.behaviours import Act, Start
from echelon.actors.switching import Greedy
from echelon.policies.inputs import Inputs


@dataclass(frozen=True)
class EpsilonGreedy:
    """Takes the action that a Q-network values most, or while exploring a random one with probability ε."""

    network: str
    inputs: Inputs
    epsilon: float

    def begin(self, start: Start) -> Act:
        choose = Greedy(self.network, self.inputs, self.epsilon)(start)
        return lambda step, state: {"action": choose(state)}
