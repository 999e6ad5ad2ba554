"""Writing a script that stands alone and rebuilds a function: its definition, and those of all that it uses.

A library's things are imported, the user's functions and classes are copied, and plain values are written out.
The script may be wrong, as when a class was changed after its definition, so `recording.py` checks it.
"""

import __future__

import inspect
import math
import sys
from argparse import Namespace
from collections import ChainMap
from collections.abc import Mapping
from enum import Enum
from functools import partial
from importlib import import_module
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from pydantic import BaseModel

from echelon.orchestration.config.functions.definitions import (
    NotStorable,
    class_source,
    function_source,
    methods_of,
    signature_variables,
)
from echelon.orchestration.config.functions.references import (
    IN_CLASS_ANNOTATION,
    annotations_of,
    closure_of,
    is_own,
    operands,
    used_attributes,
    used_submodules,
)

ENTRY = "__function__"  # the script's name for the function
# Echelon's things are imported from where the manual shows them, since later releases keep those names.
_PUBLIC = ("orchestration", "methods", "learners", "actors", "envs")
_MOST_NUMBERS = 10_000  # in an array that is written out


def script_of(function: object) -> str:
    """Returns a script that defines the function as `ENTRY`, or raises `NotStorable`."""
    script = _Script()
    script.bind(ENTRY, function)
    header = ["from __future__ import annotations"] if script.postpones_annotations else []
    return "\n\n".join([*header, *script.statements]) + "\n"


class _Script:
    def __init__(self) -> None:
        self.statements: list[str] = []
        self.postpones_annotations = False
        self._values: dict[str, Any] = {}  # by the name that each has in the script
        self._later: list[tuple[str, Any, CodeType]] = []  # what a definition needs only once it is called
        self._unfinished: list[Any] = []  # the definitions that wait for what is being bound

    def bind(self, name: str, value: Any) -> None:
        """Gives the value this name in the script, and binds all that it needs."""
        self._bind(name, value)
        while self._later:
            self._bind_used(*self._later.pop(0))

    def _bind(self, name: str, value: Any) -> None:
        if name in self._values:
            known = self._values[name]
            if known is not value and not (_is_plain(value) and repr(known) == repr(value)):
                raise NotStorable(f"it uses two things that are both called {name}")
            return
        self._values[name] = value
        if isinstance(value, ModuleType):
            self._bind_module(name, value)
        elif _is_definition(value) and value.__name__ == name:
            self.statements.append(self._source(value))
        elif "." not in name and (place := _library_place(value, name)):
            module, attribute = place
            alias = "" if attribute == name else f" as {name}"
            self.statements.append(f"from {module} import {attribute}{alias}")
        else:
            self.statements.append(f"{name} = {self._expression(value)}")

    def _bind_module(self, name: str, module: ModuleType) -> None:
        if is_own(module):  # it is filled with what is used of it
            self.statements.append(f"{name} = {self._expression(ModuleType)}({module.__name__!r})")
        elif "." in name:
            self.statements.append(f"{name} = {self._call(import_module, module.__name__)}")
        else:
            alias = "" if module.__name__ == name else f" as {name}"
            self.statements.append(f"import {module.__name__}{alias}")

    def _bind_used(self, name: str, value: Any, code: CodeType, within: tuple[ModuleType, ...] = ()) -> None:
        self._bind(name, value)
        if not isinstance(value, ModuleType) or value in within:
            return
        if is_own(value):
            for attribute, each in used_attributes(value, code).items():
                self._bind_used(f"{name}.{attribute}", each, code, (*within, value))
        else:  # importing a package need not import its parts
            imports = [f"__import__({each!r})" for each in used_submodules(name, value, code)]
            self.statements += [each for each in dict.fromkeys(imports) if each not in self.statements]

    def _source(self, value: Any) -> str:
        """Returns the source of a function or a class, once all that its definition needs is bound."""
        inner = value if isinstance(value, type) else inspect.unwrap(value)
        source = class_source(inner) if isinstance(inner, type) else function_source(inner)
        scope = _scope(inner)
        self.postpones_annotations |= scope.get("annotations") is __future__.annotations
        code = compile(source, "<script>", "exec", dont_inherit=True)
        self._unfinished.append(value)
        for name in operands(code, "LOAD_NAME", IN_CLASS_ANNOTATION):
            if name not in scope or name.startswith("__"):
                continue
            if self._inherits_from_unfinished(scope[name]):  # then only an annotation can have named it
                self._later.append((name, scope[name], code))
            else:
                self._bind_used(name, scope[name], code)
        self._unfinished.pop()
        self._later += [(name, scope[name], code) for name in operands(code, "LOAD_GLOBAL") if name in scope]
        return source

    def _inherits_from_unfinished(self, value: Any) -> bool:
        return isinstance(value, type) and any(base in self._unfinished for base in value.__mro__[1:])

    def _expression(self, value: Any) -> str:
        if _is_plain(value):
            return repr(value)
        if isinstance(value, ModuleType) or _is_definition(value):
            return self._named(value.__name__.rpartition(".")[2], value)
        if place := _library_place(value):
            return self._named(place[1], value)
        if type(value) is dict:
            items = [f"{self._expression(key)}: {self._expression(each)}" for key, each in value.items()]
            return f"{{{', '.join(items)}}}"
        if type(value) is list:
            return f"[{', '.join(map(self._expression, value))}]"
        if type(value) is tuple:
            return f"({''.join(f'{self._expression(each)}, ' for each in value)})"
        if type(value) in (set, frozenset):
            return f"{type(value).__name__}([{', '.join(sorted(map(self._expression, value)))}])"
        return self._construction(value)

    def _construction(self, value: Any) -> str:
        match value:
            case FunctionType() if is_own(value):
                return self._source(value)  # a lambda
            case Enum():
                return f"{self._expression(type(value))}[{value.name!r}]"
            case np.ndarray() if value.size <= _MOST_NUMBERS:
                return self._call(np.array, value.tolist(), dtype=value.dtype.name)
            case np.generic():
                return self._call(type(value), value.item())
            case float():
                return f"float('{value}')"
            case PurePath():
                return self._call(type(value), str(value))
            case slice() | range():
                return f"{type(value).__name__}({value.start}, {value.stop}, {value.step})"
            case partial():
                return self._call(partial, value.func, *value.args, **value.keywords)
            case BaseModel():
                return self._call(type(value), **dict(value))
            case tuple():  # a named one
                return self._call(type(value), *value)
            case Namespace() | SimpleNamespace():
                return self._call(type(value), **vars(value))
            case _ if hasattr(type(value), "__dataclass_fields__") and hasattr(value, "__dict__"):
                return self._call(type(value), **vars(value))
        raise NotStorable(f"it uses an object of the type {type(value).__name__}")

    def _call(self, function: Any, /, *args: Any, **kwargs: Any) -> str:
        arguments = [*map(self._expression, args), *(f"{key}={self._expression(each)}" for key, each in kwargs.items())]
        return f"{self._expression(function)}({', '.join(arguments)})"

    def _named(self, name: str, value: Any) -> str:
        known = ChainMap(self._values, {each: used for each, used, _ in self._later})
        if _is_definition(value) and known.get(name, value) is not value:
            self._bind(name, known[name])
            return self._renamed(name, value)
        self._bind(name, value)
        return name

    def _renamed(self, name: str, value: Any) -> str:
        """Defines a function or a class whose name is taken, as by the module `polar` that holds `polar.polar`."""
        other = f"{name}_"
        while self._values.get(other, value) is not value:
            other += "_"
        if other not in self._values:
            self._values[other] = value
            source = self._source(value)
            self.statements += [f"{other} = {name}", source, f"{name}, {other} = {other}, {name}"]
        return other


def _is_plain(value: Any) -> bool:
    """Returns whether a value's `repr` is all that it takes to write it."""
    if type(value) is float:
        return math.isfinite(value)
    return value is None or type(value) in (bool, int, str, bytes)


def _is_definition(value: Any) -> bool:
    """Returns whether a value is what a user's `def` or `class` statement has made."""
    if isinstance(value, type):
        return is_own(value)
    inner = inspect.unwrap(value) if callable(value) and not inspect.ismethod(value) else None
    return isinstance(inner, FunctionType) and is_own(inner) and inner.__name__ != "<lambda>"


def _library_place(value: Any, name: str = "") -> tuple[str, str] | None:
    """Returns the module and the name under which a library offers a value, with the shortest path that does."""
    if _is_plain(value):
        return None
    names = [each for each in (getattr(value, "__name__", None), name) if isinstance(each, str)]
    if value is ModuleType:
        return "types", "ModuleType"
    for package in _PUBLIC:
        module = import_module(f"echelon.{package}")
        for each in names:
            if each in module.__all__ and getattr(module, each) is value:
                return module.__name__, each
    if is_own(value):
        return None
    parts = str(getattr(value, "__module__", "")).removeprefix("_").split(".")
    for length in range(1, len(parts) + 1):
        path = ".".join(parts[:length])
        for each in names:
            if path in sys.modules and vars(sys.modules[path]).get(each) is value:
                return path, each
    return None


def _scope(value: type | FunctionType) -> Mapping[str, Any]:
    """Returns the variables that a definition saw. A class that it names may be local to the function round it."""
    if isinstance(value, type):
        functions = methods_of(value)
        named = [*value.__bases__, *annotations_of(value).values()]
    else:
        functions = [value]
        named = list(annotations_of(value).values())
    signature = {} if isinstance(value, type) else signature_variables(value)
    classes = {each.__name__: each for each in named if isinstance(each, type)}
    module = functions[0].__globals__ if functions else vars(sys.modules.get(value.__module__, SimpleNamespace()))
    return ChainMap(*map(closure_of, functions), signature, classes, module)
