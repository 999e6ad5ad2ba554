"""Outliving the terminal or the pipe that standard output and error go to."""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

_READER_IS_GONE = (errno.EPIPE, errno.EIO, errno.ENXIO, errno.ECONNRESET)


@contextmanager
def surviving_lost_output() -> Iterator[None]:
    """Keeps printing from failing when nobody reads any more, whether Echelon or an environment prints."""
    before = sys.stdout, sys.stderr
    sys.stdout, sys.stderr = (stream and _Forgiving(stream) for stream in before)  # None if the descriptor is closed
    try:
        yield
    finally:
        sys.stdout, sys.stderr = before


class _Forgiving:
    """A stream that turns into /dev/null once its reader is gone."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._forgive(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._forgive(self._stream.flush)

    def _forgive(self, output: Callable[..., object], *args: str) -> None:
        try:
            output(*args)
        except OSError as error:
            if error.errno not in _READER_IS_GONE:
                raise
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, self._stream.fileno())
            os.close(nowhere)
