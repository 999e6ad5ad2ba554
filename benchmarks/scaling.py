"""What more cores give: the collectors' rate, and the point at which the driver could not keep up."""

import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import count, pairwise
from statistics import median
from typing import Any, cast
from unittest.mock import patch

from echelon.actors.behaviours import Mode
from echelon.actors.collector import Collector, LaneSpec
from echelon.core.hardware import cores
from echelon.core.remote import Remote
from echelon.orchestration.config import needs
from echelon.orchestration.placement.host import Placement
from echelon.orchestration.training.attempt import AttemptSpec, run_attempt
from echelon.orchestration.training.seed_batch import SeedBatch
from echelon.orchestration.training.workers import make_collector
from echelon.replay.shard import Shard
from echelon.runs.folder import RunFolder

from .comparison import Comparison, Effort
from .processes import scratch
from .wiring import Lanes, experiment, initial_weights, on_ray

_NEVER = 10**9


def collectors(effort: Effort) -> Iterator[Comparison]:
    planned = experiment("hiro", "AntMaze")
    keys = count()
    settings = planned.settings
    weights = initial_weights(planned)
    (table,) = planned.method.tables
    counts = sorted({2, cores(), *(2**power for power in range(cores().bit_length()))})
    with scratch() as folder, on_ray() as placement:
        shard = placement.host("shard", partial(Shard, 0, 1, settings.table_capacity, folder))
        make = partial(make_collector, planned, [shard])
        workers = [placement.host(f"collector-{i}", make, stateless=True) for i in range(counts[-1])]

        def play(collectors: int) -> int:
            calls = [
                each.call(Collector.collect, LaneSpec(table, next(keys), 0, Mode.EXPLORE, 0), weights)
                for each in workers[:collectors]
            ]
            return sum(call.result().block.steps for call in calls)

        rates = effort.rates(*(partial(play, number) for number in counts))
    for number, rate in zip(counts[1:], rates[1:], strict=True):
        yield Comparison(f"AntMaze, {number} collectors on Ray, no learner", "steps/s", rate, "1 collector", rates[0])


@dataclass(frozen=True)
class _Repeating:
    """A placement whose collectors play one lane and then repeat it, so that few cores send the messages of many."""

    placement: Placement

    def host[T](self, name: str, make: Callable[[], T], stateless: bool = False, gpu: bool = False) -> Remote[T]:
        return self.placement.host(name, partial(_repeating, make) if "collector" in name else make, stateless, gpu)

    @staticmethod
    def share[T](value: T) -> T:
        import ray

        return cast(T, ray.put(value))  # Ray fetches it before the call

    def close(self) -> None:
        self.placement.close()


def _repeating(make: Callable[[], Any]) -> Any:
    collector = make()
    play = collector._play

    def first(*args: Any) -> Any:
        played = play(*args)
        collector._play = lambda *_: played
        return played

    collector._play = first
    return collector


def driver(effort: Effort) -> Iterator[Comparison]:
    """The real run loop on Ray, with all the CPU time of its process set against the lanes of a round."""
    lanes = 2 * needs.COLLECTORS_PER_DISPATCHER
    rounds = effort.times()
    idle = dict.fromkeys(("steps", "eval_every", "low.steps_per_update", "high.steps_per_update"), _NEVER)
    planned = experiment("hiro", "AntMaze", idle | {"lanes": lanes, "checkpoint_seconds": 3600})
    play = Lanes(planned).play
    lane_seconds = 1 / median(effort.rates(lambda: bool(play()), seconds=0.5)[0])
    clock: list[float] = []
    # Two dispatchers, each with one collector that plays the lanes of all that it would have on a cluster.
    with scratch() as out, on_ray() as placement, patch.object(needs, "COLLECTORS_PER_DISPATCHER", 1):
        folder = RunFolder(out)
        folder.create(planned.config())
        (out / "attempts/0001").mkdir(parents=True)
        spec = AttemptSpec(planned, folder, 1, 2, 1, lambda: nullcontext(_Repeating(placement)), "")
        run_attempt(
            spec, lambda *_: clock.append(time.process_time()), lambda: len(clock) > rounds + 1, SeedBatch([planned])
        )
    costs = [(after - before) / lanes for before, after in pairwise(clock[1 : rounds + 2])]
    note = f"All of the driver's work in a round of {lanes} lanes, of which a dispatcher takes {lanes // 2}"
    yield Comparison("The driver's CPU time for one lane of AntMaze", "ms", [1000 * cost for cost in costs], note=note)
    limits = [lane_seconds / cost for cost in costs]
    note = f"Worked out from a lane's {lane_seconds:.2f} s on one core"
    yield Comparison("Collectors that would keep one run's driver busy", "cores", limits, at_least=1000, note=note)
