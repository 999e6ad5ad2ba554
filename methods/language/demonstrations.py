"""Demonstrations and corrections as Parquet: a row for each state that has an instruction."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from echelon.actors.behaviours import Start
from echelon.actors.lane import Played
from echelon.core.arrays import Array
from echelon.core.data_file import DataFile
from echelon.core.errors import InputError, several, unknown
from echelon.envs.rooms.floor import STATE_SIZE, Action, Floor, whole
from echelon.envs.rooms.instructions import INSTRUCTIONS
from echelon.envs.rooms.layouts import valid
from echelon.envs.rooms.split import held_out
from echelon.methods.language.policies import present
from echelon.replay.episodes import Episodes

_TYPES = {"observation": pa.list_(pa.float32(), STATE_SIZE), "instruction": pa.string(), "action": pa.int8()}
_MOST_LISTED = 20  # episodes in a message


def to_parquet(episode: Array, observation: Array, instruction: Array, action: Array | None = None) -> bytes:
    import pyarrow.parquet as pq

    columns = {
        "episode": episode,
        "observation": pa.array(observation.tolist(), pa.list_(pa.float32())),
        "instruction": np.array(INSTRUCTIONS)[instruction],
    }
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns | ({} if action is None else {"action": action})), sink)
    return sink.getvalue().to_pybytes()


@dataclass(frozen=True)
class Exported:
    """A stage's file: the steps at which an instruction was given."""

    name: str

    def __call__(self, episodes: Episodes) -> dict[str, bytes]:
        columns, rows = episodes.columns, episodes.starts(decisions=True)
        parts = (columns[name][rows] for name in ("observation", "instruction", "action"))
        return {f"{self.name}.parquet": to_parquet(np.cumsum(columns["remaining"] == 0)[rows], *parts)}


@dataclass(frozen=True)
class Recorded:
    """A stage's source: the first episodes of a user's file, not counting rows on held-out layouts."""

    file: DataFile
    floor: Floor
    with_actions: bool = False

    def __call__(self, start: Start) -> Played:
        episode, columns = self._training_rows()
        kept = np.flatnonzero(episode < len(start.episodes))
        kept = kept[np.argsort(episode[kept], kind="stable")]
        lengths = np.bincount(episode[kept])
        rows = np.insert(kept, lengths.cumsum(), kept[lengths.cumsum() - 1])  # an episode has one row past its steps
        remaining = np.concatenate([np.arange(length, -1, -1, dtype=np.int32) for length in lengths])
        ends = {"remaining": remaining, "decision": remaining > 0, "terminated": np.zeros(len(rows), bool)}
        return Played(Episodes({name: column[rows] for name, column in columns.items()} | ends), {"steps": lengths})

    def left_out(self) -> str | None:
        """What to tell the user, if the file has rows on held-out layouts. Raises `InputError` at its first fault."""
        episode, columns = self._read()
        held = held_out(columns["observation"])
        if not held.any():
            return None
        numbers = np.unique(episode[held]) + 1
        listed = ", ".join(map(str, numbers[:_MOST_LISTED])) + (", ..." if len(numbers) > _MOST_LISTED else "")
        return (
            f"training leaves out {held.sum():,} of {several(len(held), 'row')}, which are on held-out layouts. "
            f"Their episodes, counted from 1 in the file's order: {listed}. "
            f"That leaves {len(np.unique(episode[~held])):,} of {several(self.file.count, 'episode')}."
        )

    def _training_rows(self) -> tuple[Array, dict[str, Array]]:
        """As `_read`, without held-out layouts, and with the episodes numbered afresh."""
        episode, columns = self._read()
        usable = ~held_out(columns["observation"])
        if not usable.any():  # not refused sooner, so that a stored run that is past this stage can resume
            raise InputError(
                f"every row of {self.file.name} is on a held-out layout, so there is nothing to learn from. "
                "Add episodes from `echelon guide` or the Gymnasium environment, or train without this file"
            )
        _, renumbered = np.unique(episode[usable], return_inverse=True)
        return renumbered, {name: column[usable] for name, column in columns.items()}

    def _read(self) -> tuple[Array, dict[str, Array]]:
        """Each row's episode, and the columns to learn from. Raises `InputError` at the first fault."""
        table, names = self.file.table, ["observation", "instruction", *["action"] * self.with_actions]
        observation, text, *action = (self._column(table, name) for name in names)
        states = observation.flatten().to_numpy(zero_copy_only=False).reshape(-1, STATE_SIZE)
        self._require(valid(self.floor, states), f"its observation is not a state of Rooms{self.floor.rooms}")
        texts = [" ".join(each.lower().replace("gray", "grey").split()).rstrip(".!") for each in text.to_pylist()]
        for row, each in enumerate(texts, 1):
            if each not in INSTRUCTIONS:
                raise InputError(f"{self.file.name}, row {row:,}: {unknown('instruction', each, INSTRUCTIONS)}")
        instruction = np.array([INSTRUCTIONS.index(each) for each in texts], np.int8)
        self._require(present(whole(states))[np.arange(len(texts)), instruction], "its instruction names no door there")
        columns = {"observation": states, "instruction": instruction}
        if action:
            columns["action"] = action[0].to_numpy()
            self._require(np.isin(columns["action"], Action.ALL), f"its action must be from 0 to {Action.DONE}")
        return table["episode"].to_numpy(), columns

    def _column(self, table: pa.Table, name: str) -> pa.Array:
        if name not in table.column_names:
            raise InputError(f'{self.file.name} has no column "{name}"')
        self._require(table[name].is_valid().to_numpy(), f"its {name} is empty")
        try:
            return table[name].cast(_TYPES[name]).combine_chunks()
        except pa.ArrowException as error:
            raise InputError(f'{self.file.name}: the column "{name}" must be {_TYPES[name]}: {error}') from error

    def _require(self, sound: Array, fault: str) -> None:
        if not sound.all():
            raise InputError(f"{self.file.name}, row {sound.argmin() + 1:,}: {fault}")
