"""The behaviour of a policy that PPO trains."""

from collections.abc import Mapping
from dataclasses import dataclass

from echelon.actors.behaviours import Act, Mode, Start
from echelon.core.arrays import Array
from echelon.envs.task import State
from echelon.policies.inputs import Inputs
from echelon.policies.loading import load_model
from echelon.policies.stochastic import LOG_STD, sample_categorical, sample_gaussian


@dataclass(frozen=True)
class Sampling:
    """Draws each action from a network that PPO trains. In an evaluation it takes the likeliest action.

    The column `sample` holds what was drawn. A continuous action is that, clipped to ±1, times `action_range`.
    """

    network: str
    inputs: Inputs
    action_range: float = 1

    def begin(self, start: Start) -> Act:
        arrays = start.weights[self.network]
        actor = load_model(arrays)
        explores = start.mode is not Mode.EVALUATE

        def act_discretely(step: int, state: State) -> Mapping[str, Array]:
            logits = actor(self.inputs(*state))
            sample = sample_categorical(logits, start.rng) if explores else logits.argmax(axis=1)
            return {"action": sample, "sample": sample}

        def act_continuously(step: int, state: State) -> Mapping[str, Array]:
            mean = actor(self.inputs(*state))
            sample = sample_gaussian(mean, arrays[LOG_STD], start.rng) if explores else mean
            return {"action": self.action_range * sample.clip(-1, 1), "sample": sample}

        return act_continuously if LOG_STD in arrays else act_discretely
