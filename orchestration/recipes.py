"""Finding a method by its name, or in a user's file."""

from __future__ import annotations

import hashlib
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import get_type_hints

from ..runs.errors import InputError, match, unknown
from .method import Method
from .methods import METHODS
from .settings import Settings


@dataclass(frozen=True)
class Recipe:
    name: str  # a user's is file.py:function, without the folder
    build: Callable[..., Method]
    source: str | None = None  # a user's whole file

    @property
    def settings(self) -> type[Settings]:
        """The class that the function's first parameter is annotated with."""
        first = next(iter(inspect.signature(self.build).parameters), "")
        found = get_type_hints(self.build).get(first)
        if not (isinstance(found, type) and issubclass(found, Settings)):
            raise InputError(f"{self.name} must take (settings, task), with settings annotated as a kind of Settings")
        return found


def built_in_recipe(typed: str) -> Recipe:
    if name := match(typed, METHODS):
        return Recipe(name, METHODS[name])
    raise InputError(unknown("method", typed, METHODS))


def find_recipe(typed: str) -> Recipe:
    if typed.endswith(".py"):
        raise InputError(f"name the method's function too, as {typed}:name")
    file, _, function = typed.rpartition(":")
    if not file.endswith(".py"):
        return built_in_recipe(typed)
    try:
        source = decode_source(Path(file).expanduser().read_bytes())  # any line ends, with or without a byte-order mark
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot read the method's file {file}: {error}") from error
    sys.path.append(str(Path(file).expanduser().resolve().parent))  # for the modules beside it
    return own_recipe(f"{Path(file).name}:{function}", source)


def own_recipe(name: str, source: str) -> Recipe:
    """Run a user's file, and take a function from it."""
    file, _, function = name.rpartition(":")
    module = ModuleType(f"echelon_method_{hashlib.sha256(source.encode()).hexdigest()[:12]}")
    sys.modules[module.__name__] = module  # dataclasses and pydantic look their module up here
    try:
        exec(compile(source, file, "exec", dont_inherit=True), module.__dict__)
    except Exception as error:
        raise InputError(f"{file} failed as it was loaded: {error!r}") from error
    functions = [key for key, value in vars(module).items() if inspect.isfunction(value)]
    if function not in functions:
        raise InputError(f"{file}: {unknown('function', function, functions)}")
    return Recipe(name, getattr(module, function), source)
