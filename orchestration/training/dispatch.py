"""Handing a round's lanes to the collectors. Where they are many, the driver calls relays, and those call them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, cycle, pairwise
from typing import Protocol

from echelon.actors.collector import Collector, LaneSpec, Receipt
from echelon.core.remote import Remote
from echelon.policies.mlp import Weights

Share = Callable[[Weights], Weights]  # a placement's, so that weights which many calls take are sent once


@dataclass(frozen=True)
class PendingLanes:
    """Lanes that are being played."""

    lanes: Sequence[LaneSpec]
    wait: Callable[[], list[Receipt]]  # gives their receipts, in the same order

    def by_table(self) -> dict[str, list[Receipt]]:
        """Waits for the receipts."""
        tables = defaultdict(list)
        for lane, receipt in zip(self.lanes, self.wait(), strict=True):
            tables[lane.table].append(receipt)
        return tables


class Dispatcher(Protocol):
    def start(self, lanes: Sequence[LaneSpec], weights: Weights) -> PendingLanes: ...


@dataclass(frozen=True)
class DirectDispatcher:
    """Deals the lanes out to its collectors in turn. Hosted as a worker, it is a relay."""

    collectors: Sequence[Remote[Collector]]
    share: Share

    def start(self, lanes: Sequence[LaneSpec], weights: Weights) -> PendingLanes:
        shared = self.share(weights)
        calls = [each.call(Collector.collect, lane, shared) for lane, each in zip(lanes, cycle(self.collectors))]
        return PendingLanes(lanes, lambda: [call.result() for call in calls])

    def play(self, lanes: Sequence[LaneSpec], weights: Weights) -> list[Receipt]:
        return self.start(lanes, weights).wait()


@dataclass(frozen=True)
class RelayedDispatcher:
    """Gives each relay a part of the lanes, in proportion to its collectors."""

    relays: Sequence[Remote[DirectDispatcher]]
    collector_counts: Sequence[int]
    share: Share

    def start(self, lanes: Sequence[LaneSpec], weights: Weights) -> PendingLanes:
        shared = self.share(weights)
        parts = zip(self.relays, split(lanes, self.collector_counts), strict=True)
        calls = [relay.call(DirectDispatcher.play, part, shared) for relay, part in parts]
        return PendingLanes(lanes, lambda: [receipt for call in calls for receipt in call.result()])


def split[T](items: Sequence[T], shares: Sequence[int]) -> list[Sequence[T]]:
    """Returns consecutive parts, whose lengths are in proportion to the shares."""
    ends = [len(items) * count // sum(shares) for count in accumulate(shares)]
    return [items[first:last] for first, last in pairwise([0, *ends])]
