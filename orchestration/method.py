"""A method is data: behaviours that fill tables, learners that sample them, and agents to evaluate."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isclose

from ..actors.behaviours import Behaviour
from ..learners.network import Network
from ..runs.errors import InputError, unknown

_TRUNK_KEYS = {"hidden", "layer_norm", "action_in_second_layer"}


@dataclass(frozen=True)
class Agent:
    """A behaviour to evaluate, against the steps of one table."""

    behaviour: Behaviour
    table: str


@dataclass(frozen=True)
class Method:
    behaviours: Mapping[str, Behaviour] = field(default_factory=dict)  # by the table that each one fills
    learners: Mapping[str, Mapping[str, Network]] = field(default_factory=dict)  # a process each, with its networks
    agents: Mapping[str, Agent] = field(default_factory=dict)  # the run is about the first

    def __add__(self, other: Method) -> Method:
        for kind in ("behaviours", "learners", "agents"):
            if both := getattr(self, kind).keys() & getattr(other, kind).keys():
                raise InputError(f'both methods have "{min(both)}" among their {kind}')
        return Method(
            {**self.behaviours, **other.behaviours},
            {**self.learners, **other.learners},
            {**self.agents, **other.agents},
        )

    @property
    def networks(self) -> dict[str, Network]:
        return {name: network for networks in self.learners.values() for name, network in networks.items()}

    def check(self) -> None:
        if not (self.behaviours and self.learners and self.agents):
            raise InputError("a method needs at least one behaviour, one learner and one agent")
        if len(self.networks) < sum(map(len, self.learners.values())):
            raise InputError("two learners have a network of the same name")
        for name in (*self.behaviours, *self.learners, *self.agents, *self.networks):
            if not re.fullmatch(r"[\w-]+", name):  # names become file names
                raise InputError(f'the name "{name}" may hold only letters, digits, _ and -')
        readers = {name: list(network.mix) for name, network in self.networks.items()}
        for name, tables in (*readers.items(), *((name, [agent.table]) for name, agent in self.agents.items())):
            for table in set(tables) - set(self.behaviours):
                raise InputError(f"{name}: {unknown('table', table, self.behaviours)}")
        for name, network in self.networks.items():
            if not isclose(sum(network.mix.values()), 1) or min(network.mix.values()) < 0:
                raise InputError(f"the mix of {name} must be shares that sum to 1, not {dict(network.mix)}")
        sharing = [(n.trunk, n.settings.model_dump(include=_TRUNK_KEYS)) for n in self.networks.values() if n.trunk]
        if any(shape != dict(sharing)[trunk] for trunk, shape in sharing):
            raise InputError(f"networks that share a trunk must agree on {', '.join(sorted(_TRUNK_KEYS))}")
