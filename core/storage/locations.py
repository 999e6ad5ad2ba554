"""From the path or URI that a user typed to a location."""

import os
import re
from os import PathLike
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from echelon.core.errors import InputError
from echelon.core.storage.secrets import refuse_secrets
from echelon.core.storage.store_path import StorePath

Location = Path | StorePath
Where = str | PathLike[str] | StorePath  # as a user may give it


def locate(where: Where) -> Location:
    """Returns a `StorePath` for a store's URI, and a `Path` for anything else. Nothing is opened yet."""
    if isinstance(where, StorePath):
        return where
    if not (isinstance(where, str) and re.match(r"\s*\w\w+:/", where)):
        return expanded(where)
    refuse_secrets(where.strip())
    try:
        uri = urlsplit(where.strip())
        if "://" not in where or (uri.scheme == "file" and uri.netloc):
            raise ValueError("it should look like s3://bucket/folder or file:///folder")
    except ValueError as error:
        raise InputError(f"cannot open {where}: {error}") from error
    if uri.scheme == "file":
        return Path(unquote(uri.path))
    return StorePath(uri._replace(path=quote(unquote(uri.path), safe="/=,")).geturl())


def expanded(path: str | PathLike[str]) -> Path:
    """Returns the path with a home folder for ~. `Path.expanduser` would raise on a name such as ~notes."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def absolute(path: Location) -> Location:
    return path.resolve() if isinstance(path, Path) else path


def relative(path: Location, folder: Location) -> str:
    """Returns the way from a folder to a path below it, with slashes."""
    return "/".join(path.parts[len(folder.parts) :])
