"""What the tuned TD3 is made from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from echelon.learners.settings import RoleSettings

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class AgentSpec:
    """The settings and sizes of a group of agents that are trained side by side, and where their weights go."""

    settings: RoleSettings
    inputs: int
    outputs: int  # the size of an action, or the number of choices
    action_padding: tuple[int, int]  # zeros before and after the action, in a critic's inputs
    members: int  # the number of agents, each with output layers of its own
    trunks: int  # the number of sets of hidden layers. If it is less, consecutive members share one
    shared_trunks: dict[str, Tensor]  # by part, such as "actor". Another network may have put them there
    rng: np.random.Generator  # for the initial weights
    device: str
