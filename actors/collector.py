"""The collector: plays lanes, for replay or for an evaluation. It keeps nothing from one lane to the next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echelon.actors.behaviours import Behaviour, Mode, Start
from echelon.actors.datasets.dataset import Dataset
from echelon.actors.lane import Played, join_outcomes, play_lane
from echelon.actors.settings import LaneSettings
from echelon.actors.stages import Stage
from echelon.actors.visits import NO_VISITS, visits
from echelon.core.arrays import Array
from echelon.core.randomness import keyed
from echelon.core.remote import Remote
from echelon.core.storage import Location, write
from echelon.envs.task import Envs, Task
from echelon.policies.mlp import Weights
from echelon.replay.episodes import Episodes
from echelon.replay.index import Block
from echelon.replay.shard import Shard


class LaneSpec(NamedTuple):
    """One lane to play. With the weights and the run's seed, it decides every step of the lane's episodes."""

    table: str
    round: int
    number: int  # among the round's lanes of this table
    mode: Mode
    first_key: int  # the table no longer needs the blocks before this one


@dataclass(frozen=True)
class Receipt:
    """What the driver learns of a lane. The episodes themselves go straight to a shard."""

    block: Block
    outcomes: Mapping[str, Array]
    visits: Array


@dataclass(frozen=True)
class Role:
    """A behaviour, in the task that it plays."""

    behaviour: Behaviour
    task: Task


class Collector:
    """A worker that plays the lanes it is given, with the weights it is given, and sends their episodes to replay."""

    def __init__(
        self,
        behaviours: Mapping[str, Role],
        agents: Mapping[str, Role],
        stages: Mapping[str, Stage],
        settings: LaneSettings,
        shards: Sequence[Remote[Shard]],
    ) -> None:
        self._behaviours = behaviours  # by table
        self._agents = agents  # by name
        self._stages = stages  # by table
        self._settings = settings
        self._shards = shards
        self._envs: dict[tuple[int, int], Envs] = {}  # by task and batch size

    def collect(self, lane: LaneSpec, weights: Weights) -> Receipt:
        """Plays a lane, and stores its episodes in a shard."""
        settings = self._settings
        role = self._behaviours[lane.table]
        rng = keyed(settings.seed, "collect", lane.table, lane.round, lane.number)
        start = Start(weights, lane.mode, rng, range(settings.lane_envs))
        played = self._play(role, start, quota=settings.lane_steps)
        key = lane.round * settings.lanes + lane.number
        return self._store(lane.table, key, lane.round, played, lane.first_key, role.task)

    def stage(self, table: str, weights: Weights, folder: Location) -> Receipt:
        """Fills a stage's table, and writes its files in the run's folder."""
        stage = self._stages[table]
        rng = keyed(self._settings.seed, "stage", table)
        played = stage.source(Start(weights, Mode.EXPLORE, rng, range(stage.episodes)))
        files = stage.files(played.episodes) if stage.files else {}
        for name, content in files.items():
            write(folder / name, content, inside=folder)  # every attempt would write the same
        return self._store(table, key=0, round=0, played=played, first_key=0)

    def load(self, table: str, dataset: Dataset, task: Task) -> list[Receipt]:
        """Copies a dataset into its table, block by block. They are all of one round, so none is ever evicted."""
        receipts = []
        for key, episodes in enumerate(dataset.blocks(task)):
            played = Played(episodes, _recorded_outcomes(episodes))
            receipts.append(self._store(table, key, round=0, played=played, first_key=0, task=task))
        dataset.check_unchanged()
        return receipts

    def evaluate(
        self, agent: str, weights: Weights, key: tuple[int | str, ...], episodes: range
    ) -> Mapping[str, Array]:
        """Returns the outcomes of one lane of an evaluation. Its seeds follow from `key`, apart from training's."""
        role = self._agents[agent]
        rng = keyed(self._settings.seed, "evaluate", *key, episodes.start)
        batches = _in_batches(episodes, 1) if role.task.evaluates_in_turn else [episodes]
        starts = [Start(weights, Mode.EVALUATE, rng, batch) for batch in batches]
        return join_outcomes([self._play(role, start, quota=1).outcomes for start in starts])

    def close(self) -> None:
        while self._envs:
            _, envs = self._envs.popitem()
            envs.close()

    def _play(self, role: Role, start: Start, quota: int) -> Played:
        envs = self._envs_for(role.task, len(start.episodes))
        return play_lane(role.task, envs, role.behaviour, start, quota)

    def _envs_for(self, task: Task, size: int) -> Envs:
        """Returns a batch of environments, which is made at its first use and kept for later lanes."""
        key = (id(task), size)
        if key not in self._envs:
            self._envs[key] = task.make(size)
        return self._envs[key]

    def _store(
        self, table: str, key: int, round: int, played: Played, first_key: int, task: Task | None = None
    ) -> Receipt:
        """Sends episodes to their shard as one block. Given their task, it also counts the places that they visit."""
        episodes = played.episodes
        shard = self._shards[key % len(self._shards)]
        insertion = shard.call(Shard.insert, table, key, episodes, first_key)
        # The receipt is worked out while the shard stores the block.
        steps = len(episodes.starts(decisions=False))
        decisions = len(episodes.starts(decisions=True))
        visited = visits(task, episodes) if task else NO_VISITS
        insertion.result()
        return Receipt(Block(key, round, steps, decisions), played.outcomes, visited)


def _recorded_outcomes(episodes: Episodes) -> dict[str, Array]:
    """Returns the outcomes that stored episodes still show."""
    last_rows = np.flatnonzero(episodes.columns["remaining"] == 0)
    first_rows = np.append(0, last_rows[:-1] + 1)
    returns = np.add.reduceat(episodes.columns["reward"], first_rows, dtype=np.float64)
    return {"return": returns, "steps": last_rows - first_rows}


def evaluation_lanes(task: Task, episodes: int) -> list[range]:
    """Splits an evaluation's episodes, by number, into the lanes that play them."""
    return _in_batches(range(episodes), task.evaluation_lane)


def _in_batches(episodes: range, size: int) -> list[range]:
    return [episodes[first : first + size] for first in range(0, len(episodes), size)]


def mean_outcomes(lanes: Sequence[Mapping[str, Array]]) -> dict[str, float]:
    """Returns the mean of each outcome over all episodes of the lanes."""
    return {name: float(values.mean()) for name, values in join_outcomes(lanes).items()}
