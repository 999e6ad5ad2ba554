"""The collector: plays lanes, for replay or for an evaluation. It keeps nothing from one lane to the next."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..envs.task import Array, Envs, Task
from ..policies.mlp import Weights
from ..replay.index import Block
from ..replay.remote import Remote
from ..runs.randomness import keyed
from ..runs.stores import Location, write
from .behaviours import Behaviour, Mode, Start
from .lane import Played, join_outcomes, play_lane
from .settings import LaneSettings
from .stages import Stage
from .visits import NO_VISITS, visits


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
        shards: Sequence[Remote],
    ) -> None:
        self._behaviours, self._agents, self._stages = behaviours, agents, stages
        self._settings, self._shards = settings, shards
        self._envs: dict[tuple[int, int], Envs] = {}  # by task and batch size

    def collect(self, table: str, round: int, lane: int, weights: Weights, steps: int, first_key: int) -> Receipt:
        """Play a lane into `table`, which has received `steps` so far and no longer needs blocks before `first_key`."""
        s, role = self._settings, self._behaviours[table]
        mode = Mode.WARM_UP if steps < s.warmup_steps else Mode.EXPLORE
        start = Start(weights, mode, keyed(s.seed, "collect", table, round, lane), range(s.lane_envs))
        return self._store(table, round * s.lanes + lane, round, self._play(role, start, s.lane_steps), first_key, role)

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
        stored = self._shards[key % len(self._shards)].call("insert", table, key, episodes, first_key)
        block = Block(key, round, len(episodes.starts(decisions=False)), len(episodes.starts(decisions=True)))
        receipt = Receipt(block, played.outcomes, visits(role.task, episodes) if role else NO_VISITS)
        stored.result()
        return receipt


def evaluation_lanes(task: Task, episodes: int) -> list[range]:
    size = task.evaluation_lane
    return [range(first, min(first + size, episodes)) for first in range(0, episodes, size)]


def mean_outcomes(lanes: Sequence[Mapping[str, Array]]) -> dict[str, float]:
    return {name: float(values.mean()) for name, values in join_outcomes(lanes).items()}
