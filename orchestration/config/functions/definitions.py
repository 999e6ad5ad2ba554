"""Finding the source of a function or a class, in a file or in a notebook's cell.

`inspect.getsource` finds no class in a notebook, and gives a lambda's whole statement.
"""

import ast
import inspect
import linecache
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any, cast

from echelon.orchestration.config.functions.references import annotations_of, members_of

_Definition = ast.FunctionDef | ast.ClassDef


class NotStorable(Exception):
    """No script can rebuild a function. The message names the part that is in the way."""


def function_source(function: FunctionType) -> str:
    """Returns a function's definition with its decorators, or a lambda in brackets."""
    code = function.__code__
    text = _text_of(code.co_filename)
    nodes = list(_nodes(text))
    for node in nodes:
        if isinstance(node, ast.FunctionDef) and (node.name, _first_line(node)) == (code.co_name, code.co_firstlineno):
            return _lines_of(node, text)
    lambdas = [node for node in nodes if isinstance(node, ast.Lambda) and _is_lambda_of(node, code)]
    if not lambdas:
        raise NotStorable(f"Python has no source for {function.__name__}")
    return f"({ast.get_source_segment(text, lambdas[0])})"


def signature_variables(function: FunctionType) -> dict[str, Any]:
    """Returns the variables that a signature names as annotations or defaults, with their values at the definition.

    A closure does not hold them, as when a factory writes `def method(settings: settings_class, task, k=k)`.
    """
    signature = next(node for node in _nodes(function_source(function)) if isinstance(node, ast.arguments))
    parameters = [*signature.posonlyargs, *signature.args, *signature.kwonlyargs]
    annotations = annotations_of(function)
    written = [
        *((each.annotation, annotations[each.arg]) for each in parameters if each.arg in annotations),
        *zip(signature.defaults, function.__defaults__ or (), strict=False),
        *zip(filter(None, signature.kw_defaults), (function.__kwdefaults__ or {}).values(), strict=False),
    ]
    return {node.id: value for node, value in written if isinstance(node, ast.Name)}


def class_source(cls: type) -> str:
    """Returns a class's definition. Of several with its name, that is the one round its methods, or else the newest."""
    methods = [method.__code__ for method in methods_of(cls)]
    module_file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    cells = [] if module_file else [file for file in reversed(linecache.cache) if _is_cell(file)]
    for file in dict.fromkeys([*(code.co_filename for code in methods), module_file or "", *cells]):
        text = _text_of(file)
        named = [node for node in _nodes(text) if isinstance(node, ast.ClassDef) and node.name == cls.__name__]
        lines = [code.co_firstlineno for code in methods if code.co_filename == file]
        round_methods = [node for node in named if any(node.lineno <= line <= (node.end_lineno or 0) for line in lines)]
        if named:
            return _lines_of((round_methods or named)[-1], text)
    raise NotStorable(f"Python has no source for {cls.__name__}")


def methods_of(cls: type) -> list[FunctionType]:
    """Returns the functions that are written in a class's body, without their decorators."""
    members = [member.fget if isinstance(member, property) else member for member in members_of(cls).values()]
    methods = [
        inspect.unwrap(cast(Any, each))
        for each in members
        if isinstance(each, FunctionType | classmethod | staticmethod)
    ]
    functions = [method for method in methods if isinstance(method, FunctionType)]
    return [each for each in functions if each.__code__.co_qualname.startswith(f"{cls.__qualname__}.")]


def _text_of(file: str) -> str:
    """The cache is not refreshed, since a file that is edited later no longer holds the code that runs."""
    return "".join(linecache.getlines(file))


def _is_cell(file: str) -> bool:
    """IPython keeps its cells in the cache of source lines, without a time of change."""
    entry = linecache.cache[file]
    return len(entry) > 1 and entry[1] is None


def _nodes(text: str) -> Iterator[ast.AST]:
    with suppress(SyntaxError):
        yield from ast.walk(ast.parse(text))


def _first_line(node: _Definition) -> int:
    return min(each.lineno for each in [node, *node.decorator_list])


def _lines_of(node: _Definition, text: str) -> str:
    lines = text.split("\n")[_first_line(node) - 1 : node.end_lineno]
    return textwrap.dedent("\n".join(lines))


def _is_lambda_of(node: ast.Lambda, code: CodeType) -> bool:
    """A line may have several lambdas, so one of the code's instructions must begin where the body does."""
    starts = {(line, column) for line, _, column, _ in code.co_positions()}
    is_lambda_here = (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno)
    return is_lambda_here and (node.body.lineno, node.body.col_offset) in starts
