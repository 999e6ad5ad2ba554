"""Tasks that are given as a function which makes an environment."""

from __future__ import annotations

import dis
import hashlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from pickle import loads
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from echelon.core.errors import InputError

MakeEnv = Callable[..., gymnasium.Env[Any, Any]]
PREFIX = "function/"  # of such a task's name
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
# What Python adds to a class. Some of it changes with the class's place in its file, or when it is pickled.
_CLASS_BOOKKEEPING = {"__doc__", "__module__", "__firstlineno__", "__slotnames__", "__annotations__", "_abc_impl"}


def register_function(function: MakeEnv, name: str | None = None) -> str:
    """Registers a function as a task in this process, and returns its name, such as `function/make_arm-1f0c9a2e`.

    The hash is of the function's code and of the values and user's code that it refers to. Comments, and its place in
    a file or a notebook, do not count. With the `name` of a stored run's task, the function stands in for that one.
    """
    if isinstance(function, gymnasium.Env) or not callable(function):
        raise InputError(f"a task is a name, or a function that makes an environment, and not {function!r}")
    name = name or f"{PREFIX}{_plain_name(function)}-{_short_hash(function)}"
    gymnasium.registry[name] = EnvSpec(name, _ByValue(function))
    return name


@dataclass(frozen=True)
class _ByValue:
    """A function whose pickle carries its module's code, since a worker may be unable to import that module."""

    function: MakeEnv

    def __call__(self, **args: Any) -> gymnasium.Env[Any, Any]:
        if "render_mode" in args and not _takes(self.function, "render_mode"):
            del args["render_mode"]  # a video asks for it, and the function may have set it itself
        env = self.function(**args)
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"a task's function must return one gymnasium.Env, and this one returned {env!r:.60}")
        return env

    def __deepcopy__(self, memo: object) -> _ByValue:
        return self  # Gymnasium copies a spec whenever it makes or wraps an environment

    def __reduce__(self) -> tuple[Any, ...]:
        module = sys.modules.get(getattr(_unwrapped(self.function), "__module__", ""))
        already_by_value = cloudpickle.list_registry_pickle_by_value()
        if module is None or _is_library(module.__name__) or module.__name__ in already_by_value:
            return _from_pickle, (cloudpickle.dumps(self.function),)
        cloudpickle.register_pickle_by_value(module)
        try:
            return _from_pickle, (cloudpickle.dumps(self.function),)
        finally:
            cloudpickle.unregister_pickle_by_value(module)


def _takes(function: MakeEnv, keyword: str) -> bool:
    parameters = inspect.signature(function).parameters
    return keyword in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _from_pickle(pickled: bytes) -> _ByValue:
    return _ByValue(loads(pickled))


def _unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    return _unwrapped(function.func) if isinstance(function, partial) else function


def _plain_name(function: MakeEnv) -> str:
    inner = _unwrapped(function)
    return re.sub(r"\W", "", getattr(inner, "__name__", type(inner).__name__), flags=re.ASCII) or "env"


def _is_library(module_name: str | None) -> bool:
    """Returns whether a module is installed, or is part of Python or of Echelon. Its code is then known by name."""
    package = str(module_name).partition(".")[0]
    file = Path(getattr(sys.modules.get(str(module_name)), "__file__", None) or "")
    is_installed = not _LIBRARY_FOLDERS.isdisjoint(file.parts)
    return package != "__main__" and (is_installed or package == "echelon" or package in sys.stdlib_module_names)


def _short_hash(function: MakeEnv) -> str:
    return _digest([function], seen={})[:8]


def _digest(value: Any, seen: dict[int, tuple[Any, str]]) -> str:
    """Returns text that is the same for equal values in any process. `seen` has the values so far, by their id."""
    if value is None or isinstance(value, str | bytes | int | float | complex | np.generic):
        return repr(value)
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, type | FunctionType) and _is_library(value.__module__) and "<" not in value.__qualname__:
        return f"{value.__module__.partition('.')[0]}.{value.__qualname__}"
    if id(value) not in seen:
        seen[id(value)] = value, "itself"  # for a value that refers to itself
        parts = [_digest(part, seen) for part in _parts(value)]
        if isinstance(value, set | frozenset):
            parts.sort()
        seen[id(value)] = value, hashlib.sha256(repr([type(value).__name__, *parts]).encode()).hexdigest()
    return seen[id(value)][1]


def _parts(value: Any) -> list[Any]:
    """Returns the values that decide what a value is or does."""
    match value:
        case list() | tuple() | set() | frozenset():
            return list(value)
        case Mapping():
            return list(value.items())
        case np.ndarray() if value.dtype != object:
            return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()]
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
        case FunctionType() if _is_library(value.__module__):  # one that a library's function made from its arguments
            return [value.__qualname__, value.__defaults__, _closure(value)]
        case FunctionType():
            names = dict.fromkeys(_global_names(value.__code__))
            used = {name: value.__globals__[name] for name in names if name in value.__globals__}
            return [value.__code__, value.__defaults__, value.__kwdefaults__, _closure(value), used]
        case type():
            members = {name: each for name, each in vars(value).items() if name not in _CLASS_BOOKKEEPING}
            return [value.__name__, value.__bases__, members]
        case MethodType():
            return [value.__func__, value.__self__]
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget, value.fset]
        case cached_property():
            return [value.func]
    try:
        return [list(each) if isinstance(each, Iterator) else each for each in value.__reduce_ex__(2)]
    except Exception:  # it cannot be pickled, like an open file, so only its kind is known
        return []


def _closure(function: FunctionType) -> list[Any]:
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # the variable has no value yet
            values.append(cell.cell_contents)
    return values


def _global_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)
