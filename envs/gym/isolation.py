"""A copy of a Gymnasium environment in a process of its own, for simulators that have one world to a process."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, cast

from echelon.core.errors import described
from echelon.core.pickling import dumps
from echelon.envs.gym.env_copy import EnvCopy
from echelon.envs.gym.spec import GymSpec

_CLOSE_SECONDS = 2


def open_copy(spec: GymSpec) -> EnvCopy:
    """Makes a copy of an environment, in a process of its own if it needs one."""
    return cast(EnvCopy, _ProcessCopy(spec)) if spec.isolated else EnvCopy(spec)


class _ProcessCopy:
    """Passes each call on to an `EnvCopy` in a child process, which ends with this one."""

    def __init__(self, spec: GymSpec) -> None:
        self._id = spec.id
        packed = dumps(spec)
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({theirs.fileno()})"],
                stdin=subprocess.PIPE,  # closes when this process ends
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,  # Ctrl-C is for the parent, which finishes its round
            )
        self._connection = Connection(ours.detach())
        try:
            self._ask(packed)
        except BaseException:
            self._end()
            raise

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._ask, method)

    def close(self) -> None:
        with suppress(OSError):  # it has ended already
            self._connection.send(("close",))
            self._connection.poll(_CLOSE_SECONDS)
        self._end()

    def _end(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self._connection.close()
        self._process.kill()
        self._process.wait()

    def _ask(self, *request: Any) -> Any:
        try:
            self._connection.send(request)
            answer, error = self._connection.recv()
        except EOFError, OSError:
            raise RuntimeError(f"the process of {self._id} ended with status {self._process.wait()}") from None
        if error:
            raise RuntimeError(f"{self._id}, in its own process: {error}")
        return answer


def serve(descriptor: int) -> None:
    """Runs in the child. The first request is a pickled `GymSpec`, and each later one a method of its copy."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    connection = Connection(descriptor)
    copy = None
    with suppress(EOFError, OSError):
        while True:
            request, *args = connection.recv()
            answer = error = None
            try:
                if copy is None:
                    copy = EnvCopy(pickle.loads(request))
                else:
                    answer = getattr(copy, request)(*args)
            except (Exception, SystemExit) as raised:
                error = described(raised)
            connection.send((answer, error))
    _end_with_parent()


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)  # this process's own group, with whatever the simulator has started
