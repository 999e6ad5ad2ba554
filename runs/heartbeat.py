"""The heartbeat: a small file that the holder of an attempt rewrites for as long as it lives.

It needs no file locks, so it tells the same on a disk, on a cluster's file system and in an object store.
"""

import os
import socket
import time
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from echelon.core.storage import Location, read_if_there, write

HEARTBEAT = "heartbeat.json"
TOKEN_SUFFIX = ".lock"


class Heartbeat(BaseModel):
    host: str
    pid: int
    kernel: str | None  # which processes share the meaning of `pid`, where the system tells
    time: float  # Unix time, by the holder's clock
    lifetime: float  # seconds for which this beat counts

    @staticmethod
    def read(attempt: Location) -> Heartbeat | None:
        try:
            return Heartbeat.model_validate_json(read_if_there(attempt / HEARTBEAT) or b"")
        except ValueError:  # it was released, or a power cut emptied it
            return None

    @property
    def holder(self) -> str:
        return f"{self.host}:{self.pid}"

    def is_fresh(self) -> bool:
        return time.time() < self.time + self.lifetime

    def has_died(self) -> bool:
        """Returns whether the holder ran on this machine and is gone, which saves waiting for the beat to expire."""
        import psutil

        if self.kernel is None or self.kernel != _this_kernel():
            return False
        try:
            os.kill(self.pid, 0)  # sends nothing
            return psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
        except ProcessLookupError:
            return True
        except PermissionError, psutil.Error:  # another user's
            return False


def beat(attempt: Location, lifetime: float) -> None:
    heartbeat = Heartbeat(
        host=socket.gethostname(),
        pid=os.getpid(),
        kernel=_this_kernel(),
        time=time.time(),
        lifetime=lifetime,
    )
    write(attempt / HEARTBEAT, heartbeat.model_dump_json().encode(), durable=False, inside=attempt)


def token_file(attempt: Location, token: str) -> Location:
    """Returns the empty file that ties an attempt to one lease.

    The path alone would not: if a run is deleted and made again, its attempts have the same paths as before.
    """
    return attempt / f"{token}{TOKEN_SUFFIX}"


def is_alive(attempt: Location) -> bool:
    heartbeat = Heartbeat.read(attempt)
    return heartbeat is not None and heartbeat.is_fresh() and not heartbeat.has_died()


@cache
def _this_kernel() -> str | None:
    """Containers on one host have process ids of their own."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return None
