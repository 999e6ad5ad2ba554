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
    """It holds the bytes, so that they travel to the workers, and editing the file cannot change a live run."""

    name: str
    digest: str
    parts: tuple[bytes, ...] = ()  # none in a run that is opened only to be read

    @staticmethod
    def of(given: Any) -> DataFile:
        """From a file, a folder of them, or a recorded hash."""
        if isinstance(given, DataFile):
            return given
        if not isinstance(given, str | PathLike):
            raise ValueError("it should be the path of a Parquet file or of a folder of them")
        if re.fullmatch(r"sha256:[0-9a-f]{64}", name := str(given)):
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
        import pyarrow.parquet as pq

        tables, episodes = [], 0
        try:
            for part in self.parts:
                table = pq.ParquetFile(pa.BufferReader(part)).read()
                table = table.rename_columns([name.strip().lower() for name in table.column_names])
                if "episode" not in table.column_names or not len(table) or table["episode"].null_count:
                    raise InputError(f'{self.name} needs a column "episode" with no gaps, and at least one row')
                numbers: dict[str, int] = {}
                episode = [episodes + numbers.setdefault(str(e), len(numbers)) for e in table["episode"].to_pylist()]
                tables.append(table.drop_columns("episode").append_column("episode", pa.array(episode)))
                episodes += len(numbers)
            return pa.concat_tables(tables, promote_options="permissive")
        except (pa.ArrowException, OSError, KeyError) as error:
            raise InputError(f"cannot read {self.name} as Parquet: {error}") from error

    @property
    def count(self) -> int:
        """Of its episodes."""
        return len(self.table["episode"].unique()) if self.parts else 0


OwnFile = Annotated[DataFile, PlainValidator(DataFile.of), PlainSerializer(lambda file: file.digest)]


def file_keys(section: type[Section]) -> list[str]:
    """Returns the keys of the settings whose values are data files."""
    return [key for key, info in fields(section).items() if is_file(info)]


def is_file(setting: FieldInfo) -> bool:
    return setting.annotation is DataFile or OwnFile in get_args(setting.annotation)


def found_from(folder: str, given: Any) -> Any:
    """Returns a file setting's value, in which a relative path on a disk now starts from `folder`."""
    on_disk = isinstance(given, str | PathLike) and not re.match(r"\w\w+:", str(given))
    return str(Path(folder, expanded(given))) if on_disk else given
