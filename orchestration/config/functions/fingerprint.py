"""A hash of a live function: of its bytecode, and of the values and the user's code that it uses.

It is the same in any process of one version of Python. Comments, docstrings, layout and file names do not count.
"""

import dis
import hashlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from pydantic import BaseModel

from echelon.orchestration.config.functions.bytecode import instructions
from echelon.orchestration.config.functions.references import (
    IN_CLASS_ANNOTATION,
    closure_of,
    is_own,
    members_of,
    operands,
    used_attributes,
)

_ON_NAMES = {*dis.hasname, *dis.haslocal, *dis.hasfree}
_COMPUTING = ("BINARY", "COMPARE", "CONTAINS", "IS_OP", "UNARY", "LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT")


def fingerprint(value: object, exact: bool = True) -> str:
    """Returns a hash of a value.

    Unless it is `exact`, it has only the names, constants and operators of the code. Those stay the same when a
    function is moved from a cell, or from inside another function, to the top of a script.
    """
    return _Hasher(exact).digest(value)


class _Hasher:
    def __init__(self, exact: bool) -> None:
        self._exact = exact
        self._seen: dict[int, tuple[int, object]] = {}  # by id: its number, and the value, so that it keeps that id

    def digest(self, value: Any) -> str:
        return hashlib.sha256(self._text(value).encode()).hexdigest()

    def _text(self, value: Any) -> str:
        if value is None or value is Ellipsis or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        if isinstance(value, ModuleType):
            return f"module {value.__name__}"
        if isinstance(value, type | FunctionType) and not is_own(value) and "<" not in value.__qualname__:
            return f"{value.__module__.partition('.')[0]}.{value.__qualname__}"
        if isinstance(value, set | frozenset):
            return f"set({sorted(_Hasher(self._exact).digest(each) for each in value)})"
        if isinstance(value, list | dict | type | FunctionType) or hasattr(value, "__dict__"):  # it may hold itself
            if id(value) in self._seen:
                return f"again {self._seen[id(value)][0]}"
            self._seen[id(value)] = len(self._seen), value
        return f"{type(value).__name__}({[self.digest(part) for part in self._parts(value)]})"

    def _parts(self, value: Any) -> list[Any]:
        """Returns the values that decide what a value is or does."""
        match value:
            case list() | tuple():
                return list(value)
            case Mapping():
                return list(value.items())
            case np.ndarray() | np.generic() if value.dtype != object:
                return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()]
            case CodeType():
                return [value.co_varnames, value.co_argcount, *self._instructions(value)]
            case FunctionType():
                return [value.__code__, value.__defaults__, value.__kwdefaults__, _variables(value)]
            case type():
                return [value.__name__, *value.__bases__, _members(value)]
            case staticmethod() | classmethod():
                return [value.__func__]
            case property():
                return [value.fget, value.fset]
            case cached_property():
                return [value.func]
            case BaseModel():
                return [type(value), dict(value)]
        return _state(value)

    def _instructions(self, code: CodeType) -> Iterator[Any]:
        cells = {*code.co_cellvars, *code.co_freevars}
        for operation, operand in instructions(code):
            if self._exact or operation.startswith(_COMPUTING):
                yield operation, operand
            elif operation in ("MAKE_CELL", "LOAD_FAST") and operand in cells:  # it only passes the variable on
                continue
            elif dis.opmap[operation] in _ON_NAMES:
                yield operand


def _variables(function: FunctionType) -> list[tuple[str, Any]]:
    """Returns the values that a function uses. A library's wrapper holds the user's function in its closure."""
    code = function.__code__
    values = {}
    if _has_own_code(function):
        names = operands(code, "LOAD_GLOBAL", "LOAD_NAME", IN_CLASS_ANNOTATION)
        values = {name: function.__globals__[name] for name in names if name in function.__globals__}
        values.pop("__name__", None)
    values |= closure_of(function)
    return [(name, _as_used(values[name], code)) for name in sorted(values)]


def _has_own_code(function: FunctionType) -> bool:
    """Returns whether a function's code is the user's. A library's wrapper only takes on the user's module's name."""
    return function.__globals__.get("__name__") == function.__module__ and is_own(function)


def _as_used(value: Any, code: CodeType, within: tuple[ModuleType, ...] = ()) -> Any:
    """Returns, in place of a user's module, what the code takes from it."""
    if not isinstance(value, ModuleType) or not is_own(value) or value in within:
        return value
    return [(name, _as_used(each, code, (*within, value))) for name, each in used_attributes(value, code).items()]


def _members(cls: type) -> list[tuple[str, Any]]:
    """Returns a class's methods, constants and fields, without what Python and pydantic keep in it for themselves."""
    members = [
        (name, value)
        for name, value in members_of(cls).items()
        if isinstance(value, FunctionType | classmethod | staticmethod) or not name.startswith(("__", "_abc_"))
    ]
    if issubclass(cls, BaseModel):
        members += [(name, field.default) for name, field in cls.model_fields.items()]
    return members


def _state(value: Any) -> list[Any]:
    """Returns what a pickle of any other value would hold."""
    if hasattr(type(value), "tolist"):  # a tensor, whose pickle holds its address
        return [str(getattr(value, "dtype", "")), value.tolist()]
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # it cannot be pickled, like an open file, so only its type is known
        return []
    if isinstance(reduced, str):  # a name in a module, as of a function with a cache
        return [reduced, getattr(value, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]
