"""Redis in front of the folders' leases: jobs ask it first, and tell it their progress. Nothing in it must last."""

import hashlib
import json
import os
import socket
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import redis

from echelon.core.clock import repeating
from echelon.core.errors import InputError
from echelon.core.storage import locate
from echelon.orchestration.leases.folders import Lease, LeaseStore
from echelon.runs.folder import RunFolder

PASSWORD = "ECHELON_REDIS_PASSWORD"
_RENEWALS_PER_LEASE = 10

# Takes or renews a lease, unless another holder has it. Arguments: the holder, milliseconds, and the progress.
_HOLD = """
if (redis.call('HGET', KEYS[1], 'holder') or ARGV[1]) ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], 'holder', ARGV[1], 'progress', ARGV[3])
return redis.call('PEXPIRE', KEYS[1], ARGV[2])
"""
_RELEASE = "if redis.call('HGET', KEYS[1], 'holder') == ARGV[1] then redis.call('DEL', KEYS[1]) end"


def connect(url: str) -> tuple[redis.Redis, str]:
    """A client, and the server's name for messages. No message may hold the URL, which may hold a password."""
    try:
        parts = urlsplit(url.strip())
        name = f"Redis at {parts.path if parts.scheme == 'unix' else f'{parts.hostname}:{parts.port or 6379}'}"
        client = redis.Redis.from_url(
            url.strip(), password=os.environ.get(PASSWORD), socket_timeout=2, socket_connect_timeout=2
        )
        client.ping()
    except ValueError, TypeError:
        raise InputError("--redis takes a URL such as redis://:PASSWORD@host:6379/0, with / ? # % escaped") from None
    except redis.AuthenticationError:
        raise InputError(f"{name} refused the password; give it in the URL, or in {PASSWORD}") from None
    except (redis.RedisError, AttributeError) as error:  # the second, if the server is no Redis
        raise InputError(f"cannot reach {name}: {error}") from None
    return client, name


def _key(folder: RunFolder) -> str:
    """Studies may have runs of the same name, and clusters may mount one folder at different paths."""
    path = folder.path
    identity = f"{path.name} {path.stat().st_ino}" if isinstance(path, Path) else str(path)
    return "echelon:run:" + hashlib.sha256(os.fsencode(identity)).hexdigest()[:32]


@contextmanager
def redis_leases(url: str, folders: LeaseStore, seconds: float, say: Callable[[str], None]) -> Iterator[RedisLeases]:
    leases = RedisLeases(url, folders, seconds, say)
    with leases.client, repeating(leases.renew, min(1, seconds / _RENEWALS_PER_LEASE)):
        yield leases


class RedisLeases:
    """Spares the store the contention of many jobs. While Redis is down, the folders' own leases are enough."""

    def __init__(self, url: str, folders: LeaseStore, seconds: float, say: Callable[[str], None]) -> None:
        self.client, self._name = connect(url)
        self._folders = folders
        self._milliseconds = round(seconds * 1000)
        self._say = say
        self._holder = f"{socket.gethostname()}:{os.getpid()}:{uuid.uuid4().hex[:8]}"
        self._held: dict[str, Lease] = {}  # by key
        self._is_down = False
        try:
            self._probe()
        except redis.RedisError as error:
            raise InputError(f"{self._name} cannot hold leases: {error}") from None

    def is_taken(self, folder: RunFolder) -> bool:
        key = _key(folder)
        with self._noting_outages():
            if not self._is_down and key not in self._held and self.client.exists(key):
                return True
        return self._folders.is_taken(folder)

    def claim(self, folder: RunFolder) -> Lease | None:
        key = _key(folder)
        with self._noting_outages():
            if not self._is_down and not self._run(_HOLD, key, "{}"):
                return None
        lease = self._folders.claim(folder)
        if lease:
            self._held[key] = lease
        else:
            self._let_go(key)
        return lease

    def release(self, lease: Lease) -> None:
        self._folders.release(lease)
        for key in [key for key, held in self._held.items() if held is lease]:
            del self._held[key]
            self._let_go(key)

    def renew(self) -> None:
        with self._noting_outages():
            self._probe()
            for key, lease in list(self._held.items()):
                self._run(_HOLD, key, json.dumps({"attempt": lease.number, "status": lease.progress}))
                if key not in self._held:  # it was released meanwhile
                    self._let_go(key)
            if self._is_down:
                self._is_down = False
                self._say(f"{self._name} is back.")

    def _probe(self) -> None:
        """A server can answer and still refuse to write."""
        key = f"echelon:{self._holder}"
        self._run(_HOLD, key, "{}")
        self.client.exists(key)
        self._run(_RELEASE, key)

    def _let_go(self, key: str) -> None:
        with suppress(redis.RedisError):  # then it expires
            if not self._is_down:
                self._run(_RELEASE, key)

    def _run(self, script: str, key: str, *more: str) -> Any:
        return self.client.eval(script, 1, key, self._holder, str(self._milliseconds), *more)

    @contextmanager
    def _noting_outages(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            if not self._is_down:
                self._is_down = True
                self._say(f"{self._name} is out of order, so the runs go on without it: {error}")


def with_live_progress(entries: Sequence[Mapping[str, Any]], url: str) -> list[dict[str, Any]]:
    """Returns status entries in which each run that is leased has its holder and its newest progress."""
    client, name = connect(url)
    folders = [RunFolder(locate(entry["path"])) for entry in entries]
    try:
        with client, client.pipeline(transaction=False) as requests:
            for folder in folders:
                requests.hmget(_key(folder), ["holder", "progress"])
            leases = requests.execute()
    except redis.RedisError as error:
        raise InputError(f"cannot read from {name}: {error}") from None
    live = []
    for entry, folder, (holder, progress) in zip(entries, folders, leases, strict=True):
        told = json.loads(progress or "{}")
        if told and entry["state"] in ("running", "waiting") and told["attempt"] == folder.newest_attempt():
            live.append({**entry, **(told["status"] or {}), "holder": holder.decode()})
        else:
            live.append(dict(entry))
    return live
