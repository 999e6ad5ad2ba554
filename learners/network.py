"""A network to train, as data. Nothing here loads torch, so the driver and the collectors stay light."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from echelon.learners.algorithms.normalised import normalised_if_set
from echelon.learners.algorithms.registry import built_in_class, graphed_class, make_tuned_td3
from echelon.learners.algorithms.tuned_td3_spec import AgentSpec
from echelon.learners.interfaces import Algorithm, View
from echelon.learners.settings import RoleSettings, Schedule, TD3Settings
from echelon.learners.spec import MakeModule
from echelon.learners.spec import Setup as Setup


def default_algorithm(network: Network, setup: Setup) -> Algorithm:
    """Makes the algorithm that the network's settings name: TD3, SAC or double DQN."""
    if takes_tuned_td3(network):
        spec = agent_spec(network, setup)
        return normalised_if_set(make_tuned_td3(spec), spec)
    if setup.device == "cuda" and network.model is None:
        return graphed_class(network.settings)(network, setup)
    return built_in_class(network.settings)(network, setup)


def takes_tuned_td3(network: Network) -> bool:
    """Returns whether the network is plain TD3 with the built-in models, which has a faster form."""
    is_td3 = isinstance(network.settings, RoleSettings) and isinstance(network.settings.algorithm, TD3Settings)
    return is_td3 and network.algorithm is default_algorithm and network.model is None


@dataclass(frozen=True)
class Network:
    """One thing that a method trains: its settings, how it reads replay, from which tables, and by which algorithm."""

    settings: Schedule
    view: View
    mix: Mapping[str, float]  # each table's share of a batch. The first table's steps set the pace of updates
    algorithm: Callable[[Network, Setup], Algorithm] = default_algorithm
    members: int = 1  # agents that are trained side by side, each on batches of its own
    trunk: str | None = None  # all the members of a learner's networks that name the same trunk share it
    action_padding: tuple[int, int] = (0, 0)  # zeros round the action, where a shared critic takes another's
    # Makes a torch module from (inputs, outputs), in place of the MLP: for every part, or by part, such as "actor".
    model: MakeModule | Mapping[str, MakeModule] | None = None


def agent_spec(network: Network, setup: Setup) -> AgentSpec:
    """Returns what the tuned TD3 is made from."""
    assert isinstance(network.settings, RoleSettings)
    inputs, outputs = network.view.sizes
    return AgentSpec(
        settings=network.settings,
        inputs=inputs,
        outputs=outputs,
        action_padding=network.action_padding,
        members=network.members,
        trunks=1 if network.trunk else network.members,
        shared_trunks=setup.shared.setdefault(("trunks", network.trunk), {}) if network.trunk else {},
        rng=setup.rng,
        device=setup.device,
    )
