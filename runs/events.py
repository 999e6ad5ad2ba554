"""The metrics once more, as a file that TensorBoard reads."""

import os
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

import google_crc32c
from tensorboard.compat.proto.event_pb2 import Event, SessionLog

from echelon.core.storage import Location, naming_file, write
from echelon.runs.metrics import Metric


class EventFile:
    """An attempt's file. It holds the whole run and supersedes those of earlier attempts, so a resume repairs it.

    TensorBoard keeps every file open, which rules out one for each checkpoint. `began` is the time at which the
    run's `seconds` would have been 0.
    """

    def __init__(self, run: Location, attempt: str, began: float) -> None:
        self._attempt, self._began, self._written = int(attempt), began, False
        self._path = run / "tensorboard" / f"{attempt}.tfevents"
        # START makes TensorBoard forget what it read in earlier files.
        opening = Event(wall_time=began, file_version="brain.Event:2")
        start = Event(wall_time=began, session_log=SessionLog(status=SessionLog.START))
        self._data = bytearray(_record(opening) + _record(start))

    def add(self, rows: Iterable[Metric]) -> None:
        self._data += b"".join(map(_record, self._events(rows)))
        if not isinstance(self._path, Path):  # TensorBoard fails on an object that shrinks, so earlier ones stay
            return write(self._path, bytes(self._data))
        self._path.parent.mkdir(exist_ok=True)
        if not self._written:
            self._written = True
            for path in self._path.parent.glob("*.tfevents"):
                if path.stem.isdecimal() and int(path.stem) <= self._attempt:
                    path.unlink(missing_ok=True)  # not truncated: a folder that someone shared may hold links
                    path.touch()  # TensorBoard's Python reader never gets past a file that is gone
        # In place, or TensorBoard would go on reading the one that it has open.
        with naming_file(self._path), self._path.open("ab") as file:
            file.write(self._data[file.tell() :])
            file.flush()
            os.fsync(file.fileno())

    def _events(self, rows: Iterable[Metric]) -> Iterator[Event]:
        for steps, seconds, name, value in rows:
            event = Event(wall_time=self._began + seconds, step=steps)
            event.summary.value.add(tag=name, simple_value=value)
            yield event


def _record(event: Event) -> bytes:
    """A TFRecord. TensorBoard's own writer imports boto3, and computes its checksums in Python."""
    data = event.SerializeToString()
    length = struct.pack("<Q", len(data))
    return length + _checksum(length) + data + _checksum(data)


def _checksum(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
