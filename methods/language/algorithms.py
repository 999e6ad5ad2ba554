"""The language agent's algorithms. Torch is loaded only when a learner makes one."""

from __future__ import annotations

from echelon.learners.interfaces import Algorithm
from echelon.learners.network import Network, Setup
from echelon.methods.language.settings import ControllerSettings
from echelon.methods.language.views import Rollouts


def ppo_algorithm(network: Network, setup: Setup) -> Algorithm:
    """Makes a controller, and PPO to train it."""
    from echelon.learners.algorithms.ppo import PPO
    from echelon.methods.language.controller import TrainableController

    settings = network.settings
    assert isinstance(settings, ControllerSettings)
    assert isinstance(network.view, Rollouts)
    controller = TrainableController(network.view.scene_sizes, settings.hidden, setup.rng, setup.device)
    setup.shared[network.trunk] = controller  # for imitation
    return PPO(controller, settings.algorithm, settings.steps_per_update, setup.device)


def generator_algorithm(network: Network, setup: Setup) -> Algorithm:
    from echelon.methods.language.supervised import GeneratorTraining

    return GeneratorTraining(network, setup)


def imitation_algorithm(network: Network, setup: Setup) -> Algorithm:
    from echelon.methods.language.supervised import Imitation

    return Imitation(network, setup)
