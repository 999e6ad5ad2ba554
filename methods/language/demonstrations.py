"""Demonstrations and corrections as Parquet: a row for each state that has an instruction."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from echelon.actors.behaviours import Start
from echelon.actors.lane import Played
from echelon.core.arrays import Array
from echelon.core.data_file import DataFile
from echelon.core.errors import InputError, several, unknown
from echelon.envs.rooms.floor import STATE_SIZE, Action, Floor, to_states
from echelon.envs.rooms.instructions import INSTRUCTIONS
from echelon.envs.rooms.layouts import valid
from echelon.envs.rooms.split import held_out
from echelon.methods.language.policies import present
from echelon.replay.episodes import Episodes

_TYPES = {"observation": pa.list_(pa.float32(), STATE_SIZE), "instruction": pa.string(), "action": pa.int8()}
_MOST_LISTED = 20  # episodes in a message


def to_parquet(episode: Array, observation: Array, instruction: Array, action: Array | None = None) -> bytes:
    """Returns a Parquet file with these columns, in which each instruction is spelt out."""
    import pyarrow.parquet as pq

    columns = {
        "episode": episode,
        "observation": pa.array(observation.tolist(), pa.list_(pa.float32())),
        "instruction": np.array(INSTRUCTIONS)[instruction],
    }
    if action is not None:
        columns["action"] = action
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


@dataclass(frozen=True)
class ParquetExport:
    """Makes a stage's file, `name`.parquet, of the steps at which an instruction was given."""

    name: str

    def __call__(self, episodes: Episodes) -> dict[str, bytes]:
        columns = episodes.columns
        rows = episodes.starts(decisions=True)
        episode = np.cumsum(columns["remaining"] == 0)[rows]
        file = to_parquet(episode, columns["observation"][rows], columns["instruction"][rows], columns["action"][rows])
        return {f"{self.name}.parquet": file}


@dataclass(frozen=True)
class RecordedEpisodes:
    """A stage's source: the first episodes of a user's file, not counting rows on held-out layouts."""

    file: DataFile
    floor: Floor
    with_actions: bool = False

    def __call__(self, start: Start) -> Played:
        episode, columns = self._training_rows()
        steps = np.flatnonzero(episode < len(start.episodes))
        steps = steps[np.argsort(episode[steps], kind="stable")]
        lengths = np.bincount(episode[steps])
        # In replay an episode has one row past its steps, for which its last step is repeated.
        ends = lengths.cumsum()
        rows = np.insert(steps, ends, steps[ends - 1])
        remaining = np.concatenate([np.arange(length, -1, -1, dtype=np.int32) for length in lengths])
        stored = {name: column[rows] for name, column in columns.items()}
        stored |= {"remaining": remaining, "decision": remaining > 0, "terminated": np.zeros(len(rows), bool)}
        return Played(Episodes(stored), {"steps": lengths})

    def left_out_note(self) -> str | None:
        """Returns what to tell the user if rows are on held-out layouts. Raises `InputError` at the first fault."""
        episode, columns = self._read()
        held = held_out(columns["observation"])
        if not held.any():
            return None
        numbers = np.unique(episode[held]) + 1
        listed = ", ".join(map(str, numbers[:_MOST_LISTED]))
        if len(numbers) > _MOST_LISTED:
            listed += ", ..."
        return (
            f"training leaves out {held.sum():,} of {several(len(held), 'row')}, which are on held-out layouts. "
            f"Their episodes, counted from 1 in the file's order: {listed}. "
            f"That leaves {usable_episodes(self.file):,} of {several(self.file.count, 'episode')}."
        )

    def _training_rows(self) -> tuple[Array, dict[str, Array]]:
        """Returns what `_read` does, without held-out layouts, and with the episodes numbered afresh."""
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
        """Returns each row's episode, and the columns to learn from. Raises `InputError` at the first fault."""
        file = self.file
        states = _observations(file)
        _require(file, valid(self.floor, states), f"its observation is not a state of Rooms{self.floor.rooms}")
        instruction = _instructions(file)
        names_an_object = present(to_states(states))[np.arange(len(states)), instruction]
        _require(file, names_an_object, "its instruction names no door there")
        columns = {"observation": states, "instruction": instruction}
        if self.with_actions:
            columns["action"] = _column(file, "action").to_numpy()
            _require(file, np.isin(columns["action"], Action.ALL), f"its action must be from 0 to {Action.DONE}")
        return file.table["episode"].to_numpy(), columns


def usable_episodes(file: DataFile) -> int:
    """Returns how many of a file's episodes have a row that is not on a held-out layout."""
    if not file.parts:
        return 0
    usable = ~held_out(_observations(file))
    return len(np.unique(file.table["episode"].to_numpy()[usable]))


def _observations(file: DataFile) -> Array:
    """Returns [rows, STATE_SIZE]."""
    return _column(file, "observation").flatten().to_numpy(zero_copy_only=False).reshape(-1, STATE_SIZE)


def _instructions(file: DataFile) -> Array:
    """Returns each row's index in `INSTRUCTIONS`, whatever its letter case, spaces and final stop."""
    indices = []
    for row, typed in enumerate(_column(file, "instruction").to_pylist(), 1):
        words = typed.lower().replace("gray", "grey").split()
        text = " ".join(words).rstrip(".!")
        if text not in INSTRUCTIONS:
            raise InputError(f"{file.name}, row {row:,}: {unknown('instruction', text, INSTRUCTIONS)}")
        indices.append(INSTRUCTIONS.index(text))
    return np.array(indices, np.int8)


def _column(file: DataFile, name: str) -> pa.Array:
    if name not in file.table.column_names:
        raise InputError(f'{file.name} has no column "{name}"')
    column = file.table[name]
    _require(file, column.is_valid().to_numpy(), f"its {name} is empty")
    try:
        return column.cast(_TYPES[name]).combine_chunks()
    except pa.ArrowException as error:
        raise InputError(f'{file.name}: the column "{name}" must be {_TYPES[name]}: {error}') from error


def _require(file: DataFile, holds: Array, fault: str) -> None:
    """Raises `InputError` that names the first row for which `holds` is false."""
    if not holds.all():
        raise InputError(f"{file.name}, row {holds.argmin() + 1:,}: {fault}")
