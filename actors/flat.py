"""The behaviour of a single network."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from echelon.actors.behaviours import Act, Mode, Start
from echelon.core.arrays import Array
from echelon.envs.task import State
from echelon.policies.inputs import Inputs
from echelon.policies.loading import load_model
from echelon.policies.symmetric import see

WARMUP_NOISE = 1.0  # the standard deviation of action noise before learning starts


@dataclass(frozen=True)
class Flat:
    """One network, whose actions lie within ±action_range.

    It explores with Gaussian `noise`, or by sampling its policy if that is stochastic, as SAC's is.
    """

    network: str
    inputs: Inputs
    noise: float
    action_range: float = 1

    def begin(self, start: Start) -> Act:
        actions = self.members(start)
        return lambda step, state: {"action": actions(state, 0)}

    def members(self, start: Start) -> Callable[[State, Array | int], Array]:
        """Returns actions as a function of a state and of the network's member that acts in each environment."""
        network = load_model(start.weights[self.network])
        envs = np.arange(len(start.episodes))
        mode = start.mode_of(self.network)
        noise = {Mode.WARM_UP: WARMUP_NOISE, Mode.EXPLORE: self.noise, Mode.EVALUATE: 0}[mode]
        samples = network.stochastic and mode is Mode.EXPLORE

        def actions(state: State, member: Array | int) -> Array:
            seen = see(self.inputs, *state)
            inputs = seen.inputs
            by_member = network.sample(inputs, start.rng) if samples else network.actions(inputs)  # [members, n, size]
            action = seen.to_robot(by_member[member] if isinstance(member, int) else by_member[member, envs])
            if noise and not samples:
                action = action + noise * start.rng.standard_normal(action.shape, np.float32)
                action = action.clip(-1, 1)
            return self.action_range * action

        return actions
