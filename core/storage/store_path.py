"""Paths in any store that pyarrow can reach: S3, Google Cloud Storage, Azure and HDFS."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import PurePosixPath
from typing import Any, BinaryIO, Literal
from urllib.parse import quote, urlsplit

from echelon.core.errors import InputError


@cache
def file_system(uri: str) -> tuple[Any, str]:
    """Returns the `pyarrow.fs.FileSystem` that serves a URI, and the URI's path within it.

    A new kind of store goes here. `pyarrow.fs.PyFileSystem` makes such a file system from Python code or from fsspec.
    """
    from pyarrow.fs import FileSystem

    try:
        return FileSystem.from_uri(uri)
    except (ValueError, OSError, NotImplementedError) as error:
        raise InputError(f"cannot open {uri}: {error}") from error


@dataclass(frozen=True, order=True)
class StorePath:
    """A file or folder below a URI. It has the methods of `Path` that run folders need."""

    root: str
    parts: tuple[str, ...] = ()

    def __truediv__(self, name: str) -> StorePath:
        return replace(self, parts=(*self.parts, *name.split("/")))

    def __str__(self) -> str:
        root = urlsplit(self.root)
        path = "/".join([root.path.rstrip("/"), *(quote(part, safe="=,") for part in self.parts)])
        return root._replace(path=path).geturl()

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
        """Returns the paths that match, from one listing. The pattern's first * must begin a name."""
        from pyarrow.fs import FileSelector

        fixed, star, rest = pattern.partition("*")
        top = self / fixed.rstrip("/") if fixed else self
        wanted = PurePosixPath(star + rest)
        listed = self._store.get_file_info(FileSelector(top._key, allow_not_found=True, recursive="/" in str(wanted)))
        if rest.endswith("/"):
            listed = [info for info in listed if not info.is_file]
        below = [PurePosixPath(info.path).relative_to(top._key) for info in listed]
        return [top / str(path) for path in below if len(path.parts) == len(wanted.parts) and path.match(str(wanted))]

    def open(self, mode: Literal["rb", "wb"]) -> BinaryIO:
        """Opens the file. One that is being written appears whole, when it is closed."""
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
        try:
            self._store.delete_file(self._key)
        except FileNotFoundError:
            if not missing_ok:
                raise

    @property
    def _store(self) -> Any:
        store, _ = file_system(self.root)
        return store

    @property
    def _key(self) -> str:
        _, root_key = file_system(self.root)
        return "/".join([root_key.rstrip("/"), *self.parts])
