"""The collector: plays lanes, for replay or for an evaluation. It keeps nothing from one lane to the next."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..envs.task import Array, Task
from ..policies.mlp import Weights
from ..replay.episodes import Episodes
from ..replay.index import Block
from ..replay.remote import Remote
from ..runs.randomness import keyed
from .behaviours import Behaviour, Mode, Start
from .lane import play_lane
from .settings import LaneSettings

_EVALUATION_LANE = 25  # episodes
Cell = tuple[int, int]


@dataclass(frozen=True)
class Receipt:
    """What the driver learns of a lane. The episodes themselves go straight to a shard."""

    block: Block
    outcomes: Mapping[str, Array]
    visits: Counter[Cell]


class Collector:
    def __init__(
        self,
        task: Task,
        behaviours: Mapping[str, Behaviour],
        agents: Mapping[str, Behaviour],
        settings: LaneSettings,
        shards: Sequence[Remote],
    ) -> None:
        self._task, self._behaviours, self._agents = task, behaviours, agents
        self._settings, self._shards = settings, shards
        self._envs = cache(task.make)  # by batch size

    def collect(self, table: str, round: int, lane: int, weights: Weights, steps: int, first_key: int) -> Receipt:
        """Play a lane into `table`, which has received `steps` so far and no longer needs blocks before `first_key`."""
        s = self._settings
        mode = Mode.WARM_UP if steps < s.warmup_steps else Mode.EXPLORE
        start = Start(weights, mode, keyed(s.seed, "collect", table, round, lane), range(s.lane_envs))
        played = play_lane(self._task, self._envs(s.lane_envs), self._behaviours[table], start, s.lane_steps)
        episodes, key = played.episodes, round * s.lanes + lane
        stored = self._shards[key % len(self._shards)].call("insert", table, key, episodes, first_key)
        block = Block(key, round, len(episodes.starts(decisions=False)), len(episodes.starts(decisions=True)))
        receipt = Receipt(block, played.outcomes, _visits(self._task, episodes))
        stored.result()
        return receipt

    def evaluate(
        self, agent: str, weights: Weights, key: tuple[int | str, ...], episodes: range
    ) -> Mapping[str, Array]:
        """The outcomes of one lane of an evaluation. Its seeds follow from `key`, and are apart from training's."""
        start = Start(weights, Mode.EVALUATE, keyed(self._settings.seed, "evaluate", *key, episodes.start), episodes)
        return play_lane(self._task, self._envs(len(episodes)), self._agents[agent], start, 1).outcomes


def evaluation_lanes(episodes: int) -> list[range]:
    return [range(first, min(first + _EVALUATION_LANE, episodes)) for first in range(0, episodes, _EVALUATION_LANE)]


def mean_outcomes(lanes: Sequence[Mapping[str, Array]]) -> dict[str, float]:
    return {name: float(np.concatenate([lane[name] for lane in lanes]).mean()) for name in lanes[0]}


def cell_size(reach: float) -> float:
    """The side of a cell of the visitation grid, which covers the first two entries of the position."""
    return reach / 10


def _visits(task: Task, episodes: Episodes) -> Counter[Cell]:
    if not task.subgoals:
        return Counter()
    positions = episodes.columns["observation"][:, task.subgoals.position[:2]][episodes.starts(decisions=False)]
    cells = np.zeros((len(positions), 2), np.int64)
    cells[:, : positions.shape[1]] = np.floor(positions / cell_size(task.subgoals.reach))
    return Counter(zip(*cells.T.tolist(), strict=True))
