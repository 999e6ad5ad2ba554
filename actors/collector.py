"""The collector: plays lanes, for replay or for an evaluation. It keeps nothing from one lane to the next."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from echelon.actors.behaviours import Behaviour, Mode, Start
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
    def __init__(
        self,
        behaviours: Mapping[str, Role],
        agents: Mapping[str, Role],
        stages: Mapping[str, Stage],
        settings: LaneSettings,
        shards: Sequence[Remote[Shard]],
    ) -> None:
        self._behaviours, self._agents, self._stages = behaviours, agents, stages
        self._settings, self._shards = settings, shards
        self._envs: dict[tuple[int, int], Envs] = {}  # by task and batch size

    def collect(self, lane: LaneSpec, weights: Weights) -> Receipt:
        """Plays a lane, and stores its episodes in a shard."""
        settings, role = self._settings, self._behaviours[lane.table]
        rng = keyed(settings.seed, "collect", lane.table, lane.round, lane.number)
        played = self._play(role, Start(weights, lane.mode, rng, range(settings.lane_envs)), settings.lane_steps)
        key = lane.round * settings.lanes + lane.number
        return self._store(lane.table, key, lane.round, played, lane.first_key, role)

    def stage(self, table: str, weights: Weights, folder: Location) -> Receipt:
        """Fill a stage's table, and write its files in the run's folder."""
        stage = self._stages[table]
        rng = keyed(self._settings.seed, "stage", table)
        played = stage.source(Start(weights, Mode.EXPLORE, rng, range(stage.episodes)))
        for name, content in (stage.files(played.episodes) if stage.files else {}).items():
            write(folder / name, content, inside=folder)  # every attempt would write the same
        return self._store(table, 0, 0, played, 0)

    def evaluate(
        self, agent: str, weights: Weights, key: tuple[int | str, ...], episodes: range
    ) -> Mapping[str, Array]:
        """The outcomes of one lane of an evaluation. Its seeds follow from `key`, and are apart from training's."""
        start = Start(weights, Mode.EVALUATE, keyed(self._settings.seed, "evaluate", *key, episodes.start), episodes)
        role = self._agents[agent]
        batches = [range(each, each + 1) for each in episodes] if role.task.evaluates_in_turn else [episodes]
        return join_outcomes([self._play(role, replace(start, episodes=batch), 1).outcomes for batch in batches])

    def close(self) -> None:
        while self._envs:
            self._envs.popitem()[1].close()

    def _play(self, role: Role, start: Start, quota: int) -> Played:
        if (kind := (id(role.task), len(start.episodes))) not in self._envs:
            self._envs[kind] = role.task.make(len(start.episodes))
        return play_lane(role.task, self._envs[kind], role.behaviour, start, quota)

    def _store(
        self, table: str, key: int, round: int, played: Played, first_key: int, role: Role | None = None
    ) -> Receipt:
        episodes = played.episodes
        stored = self._shards[key % len(self._shards)].call(Shard.insert, table, key, episodes, first_key)
        block = Block(key, round, len(episodes.starts(decisions=False)), len(episodes.starts(decisions=True)))
        receipt = Receipt(block, played.outcomes, visits(role.task, episodes) if role else NO_VISITS)
        stored.result()
        return receipt


def evaluation_lanes(task: Task, episodes: int) -> list[range]:
    size = task.evaluation_lane
    return [range(first, min(first + size, episodes)) for first in range(0, episodes, size)]


def mean_outcomes(lanes: Sequence[Mapping[str, Array]]) -> dict[str, float]:
    return {name: float(values.mean()) for name, values in join_outcomes(lanes).items()}
