"""Rows a second from replay, as a learner gets them: 3-step transitions of the ant, mixed 70:30 from two tables."""

import tracemalloc
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import cache, partial
from statistics import median
from typing import Any

import numpy as np

from echelon.core.arrays import Array
from echelon.learners.network import Network, Setup
from echelon.orchestration.config.experiment import Experiment
from echelon.replay.mixing import Mixer

from .comparison import Comparison, Effort
from .peers.installed import RLLIB, TORCHRL, require
from .wiring import Lanes, Replay, experiment, filled, learning, on_ray

_BATCH = 256
_WINDOW = 3
_GAMMA = 0.99
_MIX = {"shadow": 0.7, "hrl": 0.3}
_ROUND = 256  # batches
_BULK = 32  # batches in one of Echelon's calls
_AHEAD = 2  # requests that a peer has under way
_FLAT = 1.25  # a larger table misses the caches more often

Draw = Callable[[int], Mapping[str, Any]]  # so many rows of one table, as columns


class _Discarding:
    """An algorithm that does nothing, which leaves the learner's sampling."""

    def __init__(self, network: Network, setup: Setup) -> None: ...

    def update(self, batches: Any, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        return {}

    def publish(self) -> dict[str, Array]:
        return {}

    state = publish

    def restore(self, state: Mapping[str, Array]) -> None: ...


@cache
def _ant() -> Experiment:
    """Returns the experiment, without relabelling or derived inputs, which the peers lack."""
    flat = {"batch": _BATCH, "gamma": _GAMMA, "relabel": 0, "reward": "plain", "steps_per_update": 1}
    return experiment("td3", "AntMaze", {"c_rew": _WINDOW, "inputs": "raw", "flat": flat})


def _echelon(replay: Replay) -> Callable[[], int]:
    (network,) = _ant().method.networks.values()
    learn = learning(replace(network, mix=_MIX, algorithm=_Discarding), replay, _ROUND)
    return lambda: learn() * _BATCH


def _peer(draws: Mapping[str, Draw], batches: int, threads: ThreadPoolExecutor, calls: int) -> Callable[[], int]:
    """Returns a function that asks both tables at once and ahead of need, for so many batches a call."""
    mixer = Mixer(_MIX, _BATCH * batches)

    def sample() -> int:
        asked: deque[list[Future[Mapping[str, Any]]]] = deque()
        rows = 0
        for call in range(calls + _AHEAD):
            if call < calls:
                asked.append([threads.submit(draws[table], count) for table, count in mixer.next().items()])
            if call >= _AHEAD:
                parts = [future.result() for future in wait(asked.popleft()).done]
                rows += len({name: np.concatenate([part[name] for part in parts]) for name in parts[0]}["reward"])
        return rows

    return sample


def beside_peers(effort: Effort) -> Iterator[Comparison]:
    require(RLLIB, TORCHRL)
    lane = Lanes(_ant()).episodes
    steps = effort.size(100_000, 10_000)
    ends = np.flatnonzero(lane.columns["remaining"] == 0) + 1
    columns = {**lane.columns, "observation": np.hstack([lane.columns["observation"], lane.columns["goal"]])}
    episodes = [
        (columns["observation"][start:end], columns["action"][start : end - 1], columns["reward"][start : end - 1])
        for start, end in zip([0, *ends], ends, strict=False)
    ] * (steps // len(lane.starts(False)))
    with on_ray() as placement, ThreadPoolExecutor(len(_MIX) * (_AHEAD + 1)) as threads:
        from .peers import rllib, torchrl  # both import Ray, which has to be ours by then

        peers: dict[str, Callable[[str], Draw]] = {
            f"{RLLIB}'s episode buffers": partial(rllib.table, placement, episodes, _WINDOW, _GAMMA),
            f"{TORCHRL}'s Ray buffers": lambda _: torchrl.table(episodes, _WINDOW, _GAMMA),
        }
        draws = [{table: make(table) for table in _MIX} for make in peers.values()]
        sides = [_peer(each, 1, threads, effort.size(64, 8)) for each in draws]
        sides += [_peer(each, _BULK, threads, calls) for each, calls in zip(draws, (2, 32), strict=True)]
        ours, *theirs = effort.rates(_echelon(filled(lane, [*_MIX], steps, 2, placement)), *sides, seconds=1)
    what = f"Mixed 3-step rows from 2 shards on Ray, batch {_BATCH}"
    better = max(theirs[:2], key=median)
    for peer, rates in zip(peers, theirs[:2], strict=True):
        note = "An actor for each table, and a batch a call, asked for ahead"
        yield Comparison(what, "rows/s", ours, peer, rates, at_least=5 if rates is better else None, note=note)
    for peer, rates in zip(peers, theirs[2:], strict=True):
        yield Comparison(f"The same, if the peer too sends {_BULK} batches a call", "rows/s", ours, peer, rates)


def shards(effort: Effort) -> Iterator[Comparison]:
    lane = Lanes(_ant()).episodes
    counts = effort.size((1, 2, 4), (1, 2))
    steps = effort.size(100_000, 10_000)
    with on_ray() as placement:
        rates = effort.rates(*(_echelon(filled(lane, [*_MIX], steps, n, placement)) for n in counts), seconds=1)
    for count, rate in zip(counts[1:], rates[1:], strict=True):
        yield Comparison(f"One learner's rows from {count} shards on Ray", "rows/s", rate, "1 shard", rates[0])


def table_size(effort: Effort) -> Iterator[Comparison]:
    lane = Lanes(_ant()).episodes
    usual = effort.size(_ant().settings.table_capacity, 50_000)
    (network,) = _ant().method.networks.values()
    sides = []
    sizes = []
    for steps in (usual, 10 * usual):
        tracemalloc.start()
        replay = filled(lane, [*network.mix], steps)
        sizes.append([tracemalloc.get_traced_memory()[0] / 1e6])
        tracemalloc.stop()
        sides.append(learning(replace(network, algorithm=_Discarding), replay, _ROUND))
    small, large = ([1e6 / rate for rate in side] for side in effort.rates(*sides, seconds=1))
    table = f"a table of {10 * usual:,} steps"
    beside = f"{usual:,} steps"
    yield Comparison(f"Sampling {_BATCH} rows of {table}, one thread", "µs", large, beside, small, at_most=_FLAT)
    yield Comparison(f"Memory allocated for {table}", "MB", sizes[1], beside, sizes[0])
