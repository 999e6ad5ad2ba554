"""The language agent's algorithms. Torch is loaded only when a learner makes one."""

from echelon.learners.interfaces import Algorithm
from echelon.learners.network import Network, Setup


def ppo_algorithm(network: Network, setup: Setup) -> Algorithm:
    from echelon.methods.language.controller import ControllerPPO

    return ControllerPPO(network, setup)


def generator_algorithm(network: Network, setup: Setup) -> Algorithm:
    from echelon.methods.language.supervised import GeneratorTraining

    return GeneratorTraining(network, setup)


def imitation_algorithm(network: Network, setup: Setup) -> Algorithm:
    from echelon.methods.language.supervised import Imitation

    return Imitation(network, setup)
