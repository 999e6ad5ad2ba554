"""A network to train, as data. Nothing here loads torch, so the driver and the collectors stay light."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from echelon.core.errors import InputError
from echelon.learners.algorithms.normalised import normalised_if_set
from echelon.learners.algorithms.registry import make_off_policy
from echelon.learners.algorithms.spec import AgentSpec
from echelon.learners.interfaces import Algorithm, View
from echelon.learners.settings import RoleSettings, Schedule
from echelon.learners.spec import MakeModule
from echelon.learners.spec import Setup as Setup


def default_algorithm(network: Network, setup: Setup) -> Algorithm:
    """Makes the algorithm that the network's `settings.algorithm` is for, such as TD3 for `TD3Settings`."""
    spec = agent_spec(network, setup)
    return normalised_if_set(make_off_policy(spec), spec)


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
    """Returns what a built-in off-policy algorithm is made from."""
    if not isinstance(network.settings, RoleSettings):
        raise InputError(
            f"{type(network.settings).__name__} has no settings for an algorithm; "
            "give its Network an `algorithm`, or settings such as FlatSettings or LowSettings"
        )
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
