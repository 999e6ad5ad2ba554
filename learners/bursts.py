"""The order of a learner's updates. A burst is a run of one network's updates, whose rows are fetched together."""

from collections.abc import Mapping
from typing import NamedTuple

from echelon.learners.network import Network

# Rows fetched by one call. Random numbers are keyed by burst, so changing this changes every run's weights.
_BURST_ROWS = 8192
# Updates in a row on a trunk that another network trains too. Long turns would undo each other's work.
_SHARED_TRUNK_UPDATES = 8


class Burst(NamedTuple):
    network: str
    updates: range  # their numbers, counted from the start of the run


def plan_bursts(networks: Mapping[str, Network], done: Mapping[str, int], steps: Mapping[str, int]) -> list[Burst]:
    """Returns the bursts that are due, given each network's updates `done` and each table's `steps` so far.

    The networks take turns, in the order of the environment step at which each burst fell due.
    """
    bursts = []
    for name, network in networks.items():
        first_table = next(iter(network.mix))
        owed = network.settings.updates_due(steps[first_table])
        length = _burst_length(network, owed, alone=len(networks) == 1)
        for first in range(done[name], owed, length):
            bursts.append(Burst(name, range(first, min(first + length, owed))))
    # The sort is stable, so a tie goes to the network that is named first.
    return sorted(
        bursts, key=lambda burst: burst.updates.start * networks[burst.network].settings.steps_between_updates
    )


def _burst_length(network: Network, owed: int, alone: bool) -> int:
    if network.settings.on_policy:
        return max(1, owed)  # all of a round's updates use the same rows
    length = max(1, _BURST_ROWS // (network.settings.batch * network.members))
    if network.trunk and network.settings.steps_between_updates and not alone:
        return min(length, _SHARED_TRUNK_UPDATES)
    return length
