"""A method is data: behaviours that fill tables, learners that sample them, and agents to evaluate."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isclose

from echelon.actors.behaviours import Behaviour
from echelon.actors.stages import Stage
from echelon.core.errors import InputError, unknown
from echelon.envs.task import Task
from echelon.learners.network import Network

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
    tasks: Mapping[str, Task] = field(default_factory=dict)  # by table or agent, where that is not the run's task
    stages: Mapping[str, Stage] = field(default_factory=dict)  # by the table that each one fills

    def __add__(self, other: Method) -> Method:
        for kind in vars(self):
            if both := getattr(self, kind).keys() & getattr(other, kind).keys():
                raise InputError(f'both methods have "{min(both)}" among their {kind}')
        return Method(**{kind: {**own, **getattr(other, kind)} for kind, own in vars(self).items()})

    @property
    def tables(self) -> list[str]:
        return [*self.behaviours, *self.stages]

    @property
    def on_policy(self) -> set[str]:
        """The tables that a network learns from whole, in the round after they are played."""
        return {table for network in self.networks.values() if network.settings.on_policy for table in network.mix}

    @property
    def networks(self) -> dict[str, Network]:
        return {name: network for networks in self.learners.values() for name, network in networks.items()}

    def check(self) -> None:
        if not (self.behaviours and self.learners and self.agents):
            raise InputError("a method needs at least one behaviour, one learner and one agent")
        if len(self.networks) < sum(map(len, self.learners.values())):
            raise InputError("two learners have a network of the same name")
        for name in (*self.tables, *self.learners, *self.agents, *self.networks):
            if not re.fullmatch(r"[\w-]+", name):  # names become file names
                raise InputError(f'the name "{name}" may hold only letters, digits, _ and -')
        readers = {name: list(network.mix) for name, network in self.networks.items()}
        for name, tables in (*readers.items(), *((name, [agent.table]) for name, agent in self.agents.items())):
            for table in set(tables) - set(self.tables):
                raise InputError(f"{name}: {unknown('table', table, self.tables)}")
        for name, network in self.networks.items():
            if not isclose(sum(network.mix.values()), 1) or min(network.mix.values()) < 0:
                raise InputError(f"the mix of {name} must be shares that sum to 1, not {dict(network.mix)}")
        sharing = [(n.trunk, _trunk_shape(n)) for n in self.networks.values() if n.trunk]
        sharing = [(trunk, shape) for trunk, shape in sharing if shape]  # the others take the trunk as it is
        if any(shape != dict(sharing)[trunk] for trunk, shape in sharing):
            raise InputError(f"networks that share a trunk must agree on {', '.join(sorted(_TRUNK_KEYS))}")

    def check_trainable(self, keep_episodes: bool) -> None:
        """Refuse what would stop a run on the way, or keep it from resuming. A stored run opens without this."""
        if both := self.behaviours.keys() & self.stages.keys():
            raise InputError(f"table {min(both)} is filled by a behaviour and by a stage; give each its own")
        for name in self.tasks.keys() - {*self.tables, *self.agents}:
            raise InputError(f"tasks: {unknown('table or agent', name, [*self.tables, *self.agents])}")
        first_name, first_agent = next(iter(self.agents.items()))
        if first_agent.table in self.stages:
            raise InputError(
                f"the run counts the steps of its first agent, {first_name}, but its table {first_agent.table} is "
                "a stage, so the run would never end; give it the table of a behaviour"
            )
        for table, stage in self.stages.items():
            if stage.episodes < 1:
                raise InputError(f"stage {table} needs at least 1 episode, not {stage.episodes}")
        for name, network in self.networks.items():
            if network.members < 1:
                raise InputError(f"network {name} needs at least 1 member, not {network.members}")
            if network.settings.on_policy and len(network.mix) > 1:
                raise InputError(f"network {name} is on-policy, so its mix must have one table")
        for name, network in self.networks.items():
            self._check_filled(name, network)
            unlogged = self.on_policy & network.mix.keys()
            if unlogged and not network.settings.on_policy and not keep_episodes:
                raise InputError(
                    f"network {name} replays table {min(unlogged)}, which an on-policy network reads too. Such a "
                    "table is not logged, so the run could not resume; give each its own, or set keep_episodes=true"
                )

    def _check_filled(self, name: str, network: Network) -> None:
        """A network begins to learn when its first table has steps, so its other tables must have some by then."""
        first = next(iter(network.mix))
        for table, share in network.mix.items():
            if share and self._first_filled(table) > self._first_filled(first):
                raise InputError(
                    f"network {name} would sample table {table} while that is empty, since {first} is filled "
                    f"earlier and sets the pace; put {table} first in the mix, or fill it earlier"
                )

    def _first_filled(self, table: str) -> float:
        """The run's steps by then. The first round comes after the stages at 0, and before all other stages."""
        return self.stages[table].after if table in self.stages else 0.5


def _trunk_shape(network: Network) -> dict[str, object]:
    return {key: value for key, value in network.settings.model_dump().items() if key in _TRUNK_KEYS}
