"""A worker in a child process, without Ray. The child ends with its parent."""

import fcntl
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from echelon.core.errors import RunError
from echelon.core.pickling import dumps
from echelon.core.remote import Remote
from echelon.core.terminal import surviving_lost_output
from echelon.orchestration.placement.host import Host, WorkerLost, build_pickled, worker_environment
from echelon.orchestration.placement.threads import ThreadPlacement


class ChildPlacement:
    """Each worker is a child process, whose environment has these further `variables`."""

    def __init__(self, timeout: float, variables: Mapping[str, str] = {}) -> None:
        self._variables = dict(variables)
        self._threads = ThreadPlacement(timeout)  # which wait for the children's answers
        self._children: list[tuple[subprocess.Popen[bytes], socket.socket]] = []

    def host[T](self, name: str, make: Callable[[], T], stateless: bool = False, gpu: bool = False) -> Remote[T]:
        pickled = dumps(make)
        our_channel, their_channel = socket.socketpair()
        our_lifeline, their_lifeline = socket.socketpair()  # it carries nothing, and closes when this process ends
        with their_channel, their_lifeline:
            descriptors = their_channel.fileno(), their_lifeline.fileno()
            child = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve{descriptors}"],
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
                env=os.environ | worker_environment() | self._variables,
                start_new_session=True,  # Ctrl-C is for the parent, which asks it to save
            )
        self._children.append((child, our_lifeline))
        proxy: Callable[[], Any] = partial(_Child, name, pickled, Connection(our_channel.detach()), child)
        return self._threads.host(name, proxy)

    @staticmethod
    def share[T](value: T) -> T:
        return value

    def close(self) -> None:
        for child, lifeline in self._children:
            lifeline.close()
            child.kill()
            child.wait()
        self._threads.close()


class _Child:
    """Passes each call on to the worker in the child."""

    def __init__(self, name: str, make: bytes, connection: Connection, process: subprocess.Popen[bytes]) -> None:
        self._name = name
        self._connection = connection
        self._process = process
        self._ask(name, make)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._ask, method)

    def _ask(self, *message: Any) -> Any:
        try:
            self._connection.send(message)
            answer = self._connection.recv()
        except EOFError, OSError:
            raise WorkerLost(f"{self._name} was lost: its process ended with status {self._process.wait()}") from None
        if isinstance(answer, RunError):
            raise answer
        return answer


def serve(channel: int, lifeline: int) -> None:
    """Answers calls until the parent goes. This is the child's program, and its arguments are file descriptors."""
    # When the parent's end closes, SIGIO ends this process and those that it started, even if one is stuck in C code.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    connection = Connection(channel)
    try:
        name, make = connection.recv()
        host = Host(name, partial(build_pickled, make))
        answer = None  # to the first message
        with surviving_lost_output():
            while True:
                connection.send(answer)
                try:
                    answer = host.call(*connection.recv())
                except RunError as error:
                    answer = error
    finally:
        os._exit(1)  # at once, whatever its other threads are doing
