"""What a function refers to, and whether that is the user's own code or a library's."""

import dis
import sys
from annotationlib import Format, ForwardRef, get_annotations
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

IN_CLASS_ANNOTATION = "LOAD_FROM_DICT_OR_GLOBALS"  # the operation by which an annotation in a class reads a global


def is_own_module(name: str | None) -> bool:
    """Returns whether a module is a script, a notebook or a user's file, and not installed or a part of Python."""
    package = str(name).partition(".")[0]
    if package == "__main__":
        return True
    if name is None or package == "echelon" or package in sys.stdlib_module_names:
        return False
    module = sys.modules.get(package)
    places = [getattr(module, "__file__", None) or "", *getattr(module, "__path__", ())]
    return not any(map(is_installed, places))


def is_installed(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts)


def is_own(value: object) -> bool:
    """Returns whether a module, a class or a function is the user's."""
    if isinstance(value, ModuleType):
        return is_own_module(value.__name__)
    return is_own_module(getattr(value, "__module__", None))


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """Yields code, and that of the functions, classes, annotations and generators in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def operands(code: CodeType, *operations: str) -> list[str]:
    """Returns the names that these operations take anywhere in the code, each once, in the order of their first use."""
    instructions = (each for inner in nested_code(code) for each in dis.get_instructions(inner))
    return list(dict.fromkeys(each.argval for each in instructions if each.opname in operations))


def used_submodules(name: str, package: ModuleType, code: CodeType) -> list[str]:
    """Returns the submodules that the code reaches through a package's variable, as in `xml.dom`."""
    found = []
    for inner in nested_code(code):
        for first, second in pairwise(dis.get_instructions(inner)):
            if first.argval == name and second.opname == "LOAD_ATTR":
                found.append(getattr(package, second.argval, None))
    return [each.__name__ for each in found if isinstance(each, ModuleType)]


def closure_of(function: FunctionType) -> dict[str, Any]:
    """Returns the variables that a function has from the functions round it."""
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            values[name] = cell.cell_contents
    return values


def annotations_of(definition: type | FunctionType) -> dict[str, Any]:
    """Returns the annotations that have a value: not those in quotes, or with a name that only a type checker knows."""
    annotations = get_annotations(definition, format=Format.FORWARDREF)
    return {name: each for name, each in annotations.items() if not isinstance(each, str | ForwardRef)}


def members_of(cls: type) -> dict[str, Any]:
    """Returns what a class holds, without the function that Python compiles from its annotations."""
    return {name: member for name, member in vars(cls).items() if name not in ("__annotate__", "__annotate_func__")}


def used_attributes(module: ModuleType, code: CodeType) -> dict[str, Any]:
    """Returns what the code may take from a module, as in `helpers.bonus`."""
    names = operands(code, "LOAD_ATTR")
    return {name: vars(module)[name] for name in names if name in vars(module) and not name.startswith("__")}
