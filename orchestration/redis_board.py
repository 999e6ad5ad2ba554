"""Redis as the board of several jobs: leases that expire, and live progress. It holds nothing that must last."""

from __future__ import annotations

import hashlib
import json
import os
import socket
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import redis

from ..runs.errors import InputError, RunError
from ..runs.folder import RunFolder
from ..runs.stores import locate
from .boards import Lease, repeating

PASSWORD = "ECHELON_REDIS_PASSWORD"
_RENEWALS = 10  # in the life of a lease
_DOWN_SECONDS = 600

# A server that has just started may have forgotten leases, so their holders get time to take them again.
# The attempt's number is the server's time in milliseconds, which a restart does not set back.
_CLAIM = """
local uptime = tonumber(string.match(redis.call('INFO', 'server'), 'uptime_in_seconds:(%d+)'))
if (uptime - 1) * 1000 < ARGV[2] / 3 or redis.call('EXISTS', KEYS[1]) == 1 then return nil end
redis.call('HSET', KEYS[1], 'holder', ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
local now = redis.call('TIME')
return now[1] * 1000 + math.floor(now[2] / 1000)
"""
_RENEW = """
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
    except (ValueError, TypeError):
        raise InputError("--redis takes a URL such as redis://:PASSWORD@host:6379/0, with / ? # % escaped") from None
    except redis.AuthenticationError:
        raise InputError(f"{name} refused the password; give it in the URL, or in {PASSWORD}") from None
    except (redis.RedisError, AttributeError) as error:  # the second, if the server is no Redis
        raise InputError(f"cannot reach {name}: {error}") from None
    return client, name


def _key(folder: RunFolder) -> str:
    """By the run's name alone, since clusters may mount a folder at different paths."""
    return "echelon:run:" + hashlib.sha256(folder.path.name.encode()).hexdigest()[:32]


@contextmanager
def redis_board(url: str, seconds: float, say: Callable[[str], None]) -> Iterator[RedisBoard]:
    board = RedisBoard(url, seconds, say)
    with board.client, repeating(board.renew, min(1, seconds / _RENEWALS)):
        yield board


class RedisBoard:
    """While Redis is down, running attempts go on and no other starts."""

    def __init__(self, url: str, seconds: float, say: Callable[[str], None]) -> None:
        self.client, self._name = connect(url)
        self._milliseconds, self._say = round(seconds * 1000), say
        self._holder = f"{socket.gethostname()}:{os.getpid()}:{uuid.uuid4().hex[:8]}"
        self._leases: dict[str, Lease] = {}
        self._down_since: float | None = None
        try:
            self._probe()
        except redis.RedisError as error:
            raise InputError(f"{self._name} cannot hold leases: {error}") from None

    def taken(self, folder: RunFolder) -> bool:
        if self._down_since:
            if time.monotonic() - self._down_since > _DOWN_SECONDS and not self._leases:
                raise RunError(f"{self._name} has been down for {_DOWN_SECONDS} s; the same command goes on from here")
            return True
        with self._watching():
            return bool(self.client.exists(_key(folder))) or folder.is_locked()
        return True

    def claim(self, folder: RunFolder) -> Lease | None:
        key, newest = _key(folder), folder.newest_attempt()  # before the lease, so that a pause cannot raise it
        if not self.taken(folder):
            with self._watching():
                if ticket := self._run(_CLAIM, key):
                    self._leases[key] = Lease(max(ticket, newest + 1), release=partial(self._release, key))
                    return self._leases[key]
        return None

    def renew(self) -> None:
        with self._watching():
            self._probe()
            for key, lease in list(self._leases.items()):
                progress = json.dumps({"attempt": lease.number, "status": lease.progress})
                lease.lost = lease.lost or not self._run(_RENEW, key, progress)
                if key not in self._leases:  # it was released meanwhile
                    self._run(_RELEASE, key)
            if self._down_since:
                self._down_since = None
                self._say(f"{self._name} is back.")

    def _probe(self) -> None:
        """A write and a claim, since a server can answer and still refuse those."""
        self.client.eval(f"redis.call('SET', KEYS[1], '', 'PX', 1) {_CLAIM}", 1, f"echelon:{self._holder}", "", "1")

    def _release(self, key: str) -> None:
        del self._leases[key]
        with suppress(redis.RedisError):  # then it expires
            self._run(_RELEASE, key)

    def _run(self, script: str, key: str, *more: str) -> Any:
        return self.client.eval(script, 1, key, self._holder, str(self._milliseconds), *more)

    @contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            if not self._down_since:
                self._down_since = time.monotonic()
                self._say(f"{self._name} is out of order, so no run starts until it is back: {error}")


def with_live_progress(entries: Sequence[Mapping[str, Any]], url: str) -> list[dict[str, Any]]:
    """Status entries, with the holder and the newest word of each run that is leased."""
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
        ours = told and entry["state"] != "done" and told["attempt"] == folder.newest_attempt()
        live.append({**entry, **(told["status"] or {}), "holder": holder.decode()} if ours else dict(entry))
    return live
