"""Handing a round's lanes to the collectors. Where they are many, the driver calls dispatchers, and those call them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, cycle, pairwise
from typing import NamedTuple, TypeVar

from ..actors.collector import Receipt
from ..policies.mlp import Weights
from ..replay.remote import Remote

T = TypeVar("T")


class Lane(NamedTuple):
    table: str
    round: int
    number: int
    steps: int  # that the table has received
    first_key: int


@dataclass(frozen=True)
class Dispatcher:
    workers: Sequence[Remote]
    share: Callable[[object], object]
    teams: Sequence[int] = ()  # if the workers are dispatchers, how many collectors each has

    def send(self, lanes: Sequence[Lane], weights: Weights) -> Callable[[], list[Receipt]]:
        """Returns a function that waits for the receipts, which are in the order of the lanes."""
        shared = self.share(weights)
        if self.teams:
            parts = zip(self.workers, split(lanes, self.teams), strict=True)
            calls = [worker.call("play", part, shared) for worker, part in parts]
            return lambda: [receipt for call in calls for receipt in call.result()]
        pairs = zip(lanes, cycle(self.workers))
        calls = [worker.call("collect", *lane[:3], shared, lane.steps, lane.first_key) for lane, worker in pairs]
        return lambda: [call.result() for call in calls]

    def play(self, lanes: Sequence[Lane], weights: Weights) -> list[Receipt]:
        return self.send(lanes, weights)()


def split(items: Sequence[T], shares: Sequence[int]) -> list[Sequence[T]]:
    """Consecutive parts, whose lengths are in proportion to the shares."""
    ends = [len(items) * count // sum(shares) for count in accumulate(shares)]
    return [items[first:last] for first, last in pairwise([0, *ends])]
