"""Where results lie: on a disk, or in any store that pyarrow can reach, such as S3."""

from __future__ import annotations

import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, Literal, TypeVar
from urllib.parse import quote, unquote, urlsplit

from echelon.core.errors import InputError

T = TypeVar("T")
R = TypeVar("R")
PARTIAL = ".partial"
_REQUESTS_AT_ONCE = 16
# The options of pyarrow's stores that are known to hold no secret. A URI ends up in logs and in a job's metadata.
_HARMLESS_OPTIONS = {
    *("region", "scheme", "endpoint_override", "allow_bucket_creation", "allow_bucket_deletion", "allow_delayed_open"),
    *("smart_defaults", "tls_ca_dir_path", "tls_ca_file_path", "tls_verify_certificates"),  # S3
    *("location", "project_id", "retry_limit_seconds"),  # Google Cloud Storage
    *("background_writes", "blob_storage_authority", "credential_kind", "dfs_storage_authority", "enable_tls"),  # Azure
    *("buffer_size", "default_block_size", "replication", "user"),  # HDFS
}


@dataclass(frozen=True, order=True)
class StorePath:
    """A file or folder below a URI. It has the methods of `Path` that run folders need."""

    root: str
    parts: tuple[str, ...] = ()

    def __truediv__(self, name: str) -> StorePath:
        return replace(self, parts=(*self.parts, *name.split("/")))

    def __str__(self) -> str:
        root = urlsplit(self.root)
        return root._replace(
            path="/".join([root.path.rstrip("/"), *(quote(part, "=,") for part in self.parts)])
        ).geturl()

    @property
    def name(self) -> str:
        return PurePosixPath(self._key).name

    def exists(self) -> bool:
        return self._store.get_file_info(self._key).type.name != "NotFound"

    def is_file(self) -> bool:
        return self._store.get_file_info(self._key).is_file

    def is_dir(self) -> bool:
        return self._store.get_file_info(self._key).type.name == "Directory"

    def size(self) -> int:
        return self._store.get_file_info(self._key).size

    def iterdir(self) -> list[StorePath]:
        return self.glob("*")

    def glob(self, pattern: str) -> list[StorePath]:
        """One listing, however many folders the pattern crosses."""
        from pyarrow.fs import FileSelector

        fixed, star, rest = pattern.partition("*")
        top, wanted = self / fixed.rstrip("/") if fixed else self, PurePosixPath(star + rest)
        listed = self._store.get_file_info(FileSelector(top._key, allow_not_found=True, recursive="/" in str(wanted)))
        below = [PurePosixPath(i.path).relative_to(top._key) for i in listed if not (i.is_file and rest[-1:] == "/")]
        return [top / str(path) for path in below if len(path.parts) == len(wanted.parts) and path.match(str(wanted))]

    def open(self, mode: Literal["rb", "wb"]) -> BinaryIO:
        """A file that is being written appears whole, when it is closed."""
        if mode == "rb":
            return self._store.open_input_file(self._key)
        return self._store.open_output_stream(self._key, compression=None)

    def read_bytes(self) -> bytes:
        with self.open("rb") as file:
            return file.read()

    def mkdir(self, parents: bool) -> None:
        self._store.create_dir(self._key, recursive=parents)

    def rmdir(self) -> None:
        self._store.delete_dir(self._key)

    def unlink(self, missing_ok: bool) -> None:
        with suppress(*[FileNotFoundError] * missing_ok):
            self._store.delete_file(self._key)

    @property
    def _store(self) -> Any:
        return _opened(self.root)[0]

    @property
    def _key(self) -> str:
        return "/".join([_opened(self.root)[1].rstrip("/"), *self.parts])


Location = Path | StorePath
Where = str | PathLike[str] | StorePath  # as a user may give it


@cache
def _opened(uri: str) -> tuple[Any, str]:
    from pyarrow.fs import FileSystem

    try:
        return FileSystem.from_uri(uri)
    except (ValueError, OSError, NotImplementedError) as error:
        raise InputError(f"cannot open {uri}: {error}") from error


def expanded(path: str | PathLike[str]) -> Path:
    """With a home folder for ~. `Path.expanduser` would raise on a name such as ~notes."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def locate(where: Where) -> Location:
    if isinstance(where, StorePath):
        return where
    if not (isinstance(where, str) and re.match(r"\s*\w\w+:/", where)):
        return expanded(where)
    _refuse_secrets(where.strip())
    try:
        uri = urlsplit(where.strip())
        if "://" not in where or (uri.scheme == "file" and uri.netloc):
            raise ValueError("it should look like s3://bucket/folder or file:///folder")
    except ValueError as error:
        raise InputError(f"cannot open {where}: {error}") from error
    if uri.scheme == "file":
        return Path(unquote(uri.path))
    return StorePath(uri._replace(path=quote(unquote(uri.path), "/=,")).geturl())


def _refuse_secrets(uri: str) -> None:
    """No message may repeat a part of the URI that could be a secret."""
    cure = "it would end up in logs. Put keys in the environment, as in AWS_SECRET_ACCESS_KEY"
    if re.search(r":/+[^/]*:.*@", uri):
        raise InputError(f"a URI may not hold a key: {cure}")
    if "#" in uri:
        raise InputError("a URI may not hold a #; in a folder's name, write it as %23")
    for option in filter(None, uri.partition("?")[2].split("&")):
        name, equals, value = option.partition("=")
        if name not in _HARMLESS_OPTIONS or re.search(r"[@?;=]", unquote(value)):
            shown = f'the option "{name}"' if equals and re.fullmatch(r"[A-Za-z_-]{1,24}", name) else "an option"
            raise InputError(f"{shown} of the URI is not known to be harmless, and if it holds a key, {cure}")


def absolute(path: Location) -> Location:
    return path.resolve() if isinstance(path, Path) else path


def relative(path: Location, folder: Location) -> str:
    return "/".join(path.parts[len(folder.parts) :])


def names(folder: Location) -> list[str]:
    """Returns the sorted names in a folder, or none if there is no such folder. Unlike `glob`, it hides no error."""
    try:
        return sorted(path.name for path in folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []


def size(file: Location) -> int:
    return file.stat().st_size if isinstance(file, Path) else file.size()


def read_if_there(path: Location) -> bytes | None:
    """Returns None if there is no such file. Any other error is raised, since it says nothing about the file."""
    try:
        with naming_file(path):
            return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


@contextmanager
def naming_file(path: Location) -> Iterator[None]:
    """Gives an error such as a full disk the name of the file that met it."""
    try:
        yield
    except OSError as error:
        if error.errno:
            error.filename = str(path)
        raise


@contextmanager
def writing(path: Location, durable: bool = True, inside: Location | None = None) -> Iterator[BinaryIO]:
    """Opens a file that appears at the end of the block. A durable one also survives a power cut.

    Missing folders are made, but never the folder `inside` itself: if that was moved or deleted, it stays gone.
    """
    if isinstance(path, StorePath):
        with path.open("wb") as stream:
            yield stream
        return
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL}")
    try:
        with naming_file(path):
            _make_folders(path, inside)
            with partial.open("wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
    except BaseException:
        with suppress(OSError):
            partial.unlink()
        raise


def _make_folders(file: Path, inside: Location | None) -> None:
    if inside is None:
        file.parent.mkdir(parents=True, exist_ok=True)
        return
    for folder in reversed(file.parents):
        if len(folder.parts) > len(inside.parts):
            folder.mkdir(exist_ok=True)


def write(path: Location, data: bytes, durable: bool = True, inside: Location | None = None) -> None:
    with writing(path, durable, inside) as file:
        file.write(data)


def remove_if_empty(folder: Location) -> None:
    with suppress(OSError):  # someone else may have just filled or removed it
        if not names(folder):
            folder.rmdir()


def each(function: Callable[[T], R], items: Iterable[T], at: Location) -> list[R]:
    """`map` for work on the files at a location. A store takes long to answer, so it is asked several at once."""
    if isinstance(at, Path):
        return list(map(function, items))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(function, items))
