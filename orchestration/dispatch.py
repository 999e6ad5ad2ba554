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
_FEW = 4  # lanes, for which sharing the weights saves nothing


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
        shared = self.share(weights) if len(lanes) > _FEW else weights
        if self.teams:
            ends = [len(lanes) * count // sum(self.teams) for count in accumulate(self.teams, initial=0)]
            parts = zip(self.workers, pairwise(ends), strict=True)
            calls = [worker.call("play", lanes[first:last], shared) for worker, (first, last) in parts]
            return lambda: [receipt for call in calls for receipt in call.result()]
        pairs = zip(lanes, cycle(self.workers))
        calls = [worker.call("collect", *lane[:3], shared, lane.steps, lane.first_key) for lane, worker in pairs]
        return lambda: [call.result() for call in calls]

    def play(self, lanes: Sequence[Lane], weights: Weights) -> list[Receipt]:
        return self.send(lanes, weights)()


def split(items: Sequence[T], parts: int) -> list[Sequence[T]]:
    return [items[len(items) * part // parts : len(items) * (part + 1) // parts] for part in range(parts)]
