"""The episode log: Arrow files with one record batch for each block, from which a shard is rebuilt."""

from collections.abc import Iterator
from contextlib import ExitStack

import pyarrow as pa

from echelon.core.arrays import Array
from echelon.core.storage import Location, naming_file, writing
from echelon.replay.episodes import Episodes


class LogWriter:
    """Appends blocks to one file, which can be read once it is closed."""

    def __init__(self, attempt: Location, name: str) -> None:
        self.path = attempt / "episodes" / name
        self.last_key = -1
        self._open = ExitStack()
        self._file = self._open.enter_context(writing(self.path, inside=attempt))
        self._writer: pa.ipc.RecordBatchFileWriter | None = None

    def append(self, key: int, episodes: Episodes) -> None:
        batch = pa.record_batch({name: _to_arrow(column) for name, column in episodes.columns.items()})
        with naming_file(self.path):
            if self._writer is None:
                self._writer = self._open.enter_context(pa.ipc.new_file(self._file, batch.schema))
            self._writer.write_batch(batch, custom_metadata={"block": str(key)})
        self.last_key = max(self.last_key, key)

    def close(self) -> None:
        self._open.close()


def read_log(path: Location) -> Iterator[tuple[int, Episodes]]:
    """Yields each block's key and episodes."""
    with naming_file(path), path.open("rb") as source:
        reader = pa.ipc.open_file(source)
        for number in range(reader.num_record_batches):
            batch, metadata = reader.get_batch_with_custom_metadata(number)
            yield (int(metadata["block"]), Episodes({name: _to_numpy(batch[name]) for name in batch.schema.names}))


def _to_arrow(column: Array) -> pa.Array:
    """Converts a column. Each axis after the first becomes a list of fixed size."""
    if column.ndim == 1:
        return pa.array(column)
    inner = _to_arrow(column.reshape(len(column) * column.shape[1], *column.shape[2:]))
    return pa.Array.from_buffers(pa.list_(inner.type, column.shape[1]), len(column), [None], children=[inner])


def _to_numpy(column: pa.Array) -> Array:
    if not pa.types.is_fixed_size_list(column.type):
        return column.to_numpy(zero_copy_only=False)
    inner = _to_numpy(column.flatten())
    return inner.reshape(len(column), column.type.list_size, *inner.shape[1:])
