"""Algorithms, the views that feed them, and the learner that runs them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from echelon.learners.algorithms.ppo_settings import PPOAgentSettings
from echelon.learners.interfaces import Algorithm, Transitions, View
from echelon.learners.network import Network, Setup
from echelon.learners.settings import DiscreteSettings, FlatSettings, HighSettings, LowSettings, NetworkSettings
from echelon.learners.tally import Tally
from echelon.learners.views.observation_pairs import ObservationPairs
from echelon.learners.views.subgoal_steps import SubgoalSteps
from echelon.learners.views.task_rollouts import TaskRollouts
from echelon.learners.views.task_steps import TaskSteps
from echelon.policies.loading import load_model
from echelon.policies.model import Model
from echelon.replay.windows import WindowSpec

if TYPE_CHECKING:
    from echelon.learners.algorithms.base import TorchAlgorithm
    from echelon.learners.algorithms.dqn import DoubleDQN
    from echelon.learners.algorithms.off_policy import OffPolicy
    from echelon.learners.algorithms.ppo import PPO
    from echelon.learners.algorithms.sac import SAC
    from echelon.learners.algorithms.td3 import TD3
    from echelon.learners.models.part import Part

# These load torch, so each is imported from its module only when it is first used.
_WITH_TORCH = {
    "PPO": "algorithms.ppo",
    "DoubleDQN": "algorithms.dqn",
    "OffPolicy": "algorithms.off_policy",
    "Part": "models.part",
    "SAC": "algorithms.sac",
    "TD3": "algorithms.td3",
    "TorchAlgorithm": "algorithms.base",
}

__all__ = [
    "PPO",
    "SAC",
    "TD3",
    "Algorithm",
    "DiscreteSettings",
    "DoubleDQN",
    "FlatSettings",
    "HighSettings",
    "LowSettings",
    "Model",
    "Network",
    "NetworkSettings",
    "ObservationPairs",
    "OffPolicy",
    "PPOAgentSettings",
    "Part",
    "Setup",
    "SubgoalSteps",
    "Tally",
    "TaskRollouts",
    "TaskSteps",
    "TorchAlgorithm",
    "Transitions",
    "View",
    "WindowSpec",
    "load_model",
]


def __getattr__(name: str) -> Any:
    if name not in _WITH_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_WITH_TORCH[name]}"), name)
