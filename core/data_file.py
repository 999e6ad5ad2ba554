"""A user's Parquet file of episodes, as a setting. A run records its hash, and not where it lay."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from pydantic import PlainSerializer, PlainValidator
from pydantic.fields import FieldInfo

from echelon.core.errors import InputError
from echelon.core.settings import Section, fields
from echelon.core.storage import Location, expanded, locate

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class DataFile:
    """The content of a user's Parquet file, or of a folder of them. Declare a setting as `OwnFile` to get one.

    It holds the bytes, so that they travel to the workers, and editing the file cannot change a live run.
    """

    name: str
    digest: str
    parts: tuple[bytes, ...] = ()  # none in a run that is opened only to be read

    @staticmethod
    def of(given: Any) -> DataFile:
        """Reads a file or a folder of them. From a recorded hash, it makes one without content."""
        if isinstance(given, DataFile):
            return given
        if not isinstance(given, str | PathLike):
            raise ValueError("it should be the path of a Parquet file or of a folder of them")
        name = str(given)
        if re.fullmatch(r"sha256:[0-9a-f]{64}", name):
            return DataFile(name, name)
        try:
            path = locate(name)
            files: list[Location] = list(path.glob("*.parquet")) if path.is_dir() else [path]
            parts = tuple(file.read_bytes() for file in sorted(files, key=str))
        except OSError as error:
            raise ValueError(f"cannot read it: {error.strerror or error}") from error
        if not parts:
            raise ValueError("no .parquet file lies directly in this folder")
        return DataFile(name, f"sha256:{hashlib.sha256(b''.join(parts)).hexdigest()}", parts)

    @cached_property
    def table(self) -> pa.Table:
        """All rows. Names are in lower case, and `episode` counts from 0 in the order in which they first appear."""
        import pyarrow as pa

        tables = []
        episodes = 0
        try:
            for part in self.parts:
                table = self._read(part, first_episode=episodes)
                tables.append(table)
                episodes += len(table["episode"].unique())
            return pa.concat_tables(tables, promote_options="permissive")
        except (pa.ArrowException, OSError, KeyError) as error:
            raise InputError(f"cannot read {self.name} as Parquet: {error}") from error

    def _read(self, part: bytes, first_episode: int) -> pa.Table:
        import pyarrow as pa

        from echelon.core.parquet import read_parquet

        table = read_parquet(part)
        table = table.rename_columns([name.strip().lower() for name in table.column_names])
        if "episode" not in table.column_names or not len(table) or table["episode"].null_count:
            raise InputError(f'{self.name} needs a column "episode" with no gaps, and at least one row')
        labels = [str(label) for label in table["episode"].to_pylist()]
        numbers = {label: number for number, label in enumerate(dict.fromkeys(labels), first_episode)}
        return table.drop_columns("episode").append_column("episode", pa.array([numbers[label] for label in labels]))

    @property
    def count(self) -> int:
        """The number of episodes."""
        return len(self.table["episode"].unique()) if self.parts else 0


# The type of a setting that names a data file. By it, Echelon finds the file beside a config, and ships it with a job.
OwnFile = Annotated[DataFile, PlainValidator(DataFile.of), PlainSerializer(lambda file: file.digest)]


def file_keys(section: type[Section]) -> list[str]:
    """Returns the keys of the settings whose values are data files."""
    return [key for key, info in fields(section).items() if is_file(info)]


def is_file(setting: FieldInfo) -> bool:
    """Returns whether a setting's type is `OwnFile` or `OwnFile | None`."""
    return setting.annotation is DataFile or OwnFile in get_args(setting.annotation)


class ReadInPlace:
    """The base of a setting's type whose files are too large to travel. Every node reads them where they lie."""


def is_read_in_place(setting: FieldInfo) -> bool:
    """Returns whether a setting's type is a kind of `ReadInPlace`, or that or None."""
    types = (setting.annotation, *get_args(setting.annotation))
    return any(isinstance(each, type) and issubclass(each, ReadInPlace) for each in types)


def found_from(folder: str, given: Any) -> Any:
    """Returns a file setting's value, in which a relative path on a disk now starts from `folder`."""
    on_disk = isinstance(given, str | PathLike) and not re.match(r"\w\w+:", str(given))
    return str(Path(folder, expanded(given))) if on_disk else given
