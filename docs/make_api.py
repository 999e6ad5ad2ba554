"""Writes api.md from the source's signatures, docstrings and comments on fields: python docs/make_api.py"""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from itertools import zip_longest
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Protocol, get_args, get_origin

# A name that several of these export is described under the first.
PACKAGES = ("", ".methods", ".orchestration", ".learners", ".actors", ".envs", ".reports")
# Types that a user's code is given, and has no need to import.
HANDED = (
    "actors.policy.Policy",
    "envs.task.State",
    "envs.task.Goals",
    "envs.task.Subgoals",
    "replay.windows.Windows",
    "learners.algorithms.off_policy.Batch",
    "learners.views.observation_pairs.Pairs",
    "learners.interfaces.Rollout",
    "learners.interfaces.Round",
    "learners.algorithms.ppo.PPOBatch",
    "learners.algorithms.ppo.Prediction",
    "learners.algorithms.ppo.Categorical",
    "learners.algorithms.ppo.Gaussian",
)
# Bases of several public classes, whose members would otherwise be repeated for each.
BASES = ("methods.settings.RunSettings", "methods.settings.ReplaySettings")
MADE_BY_ECHELON = ("LiveEvaluation", "Model", "Part", "Policy", "Run", "SuiteFailed")  # their constructors are left out
PYTHON_BASES = ("Enum", "KeyboardInterrupt", "NamedTuple", "Protocol", "RuntimeError", "ValueError")
INTRODUCTION = """# API reference

This page is generated from the code by `python docs/make_api.py`. [Your own method](own-method.md) and
[Python](python.md) show these names in use, and [Settings](settings.md) has each method's defaults.

A class also has the members of what it extends or follows. These names stand for other types:

| name | what it is |
|---|---|
| `Array`, `Tensor` | A NumPy array, and a torch one. `[n, inputs]` is a shape. |
| `Arrays`, `Weights` | One network's arrays by name, and every network's `Arrays` by its name. |
| `Act` | A function `act(step, state)`, which returns columns by name, `action` among them. |
| `Inputs` | A function from observations and their goals to a network's inputs. |
| `Pairs`, as `settings` | A mapping from dotted keys to values, or a list of such pairs. |
| `Where`, `Location` | A path or a URI that you give, and a `Path`, or its like in an object store, that you get. |
| `Count`, `Whole` | An integer above 0, and one of at least 0. |
| `Positive`, `NonNegative`, `Share`, `PositiveShare` | A number above 0, of at least 0, in [0, 1], and in (0, 1]. |
"""
WIDTH = 100  # a longer signature has a line for each parameter


@dataclass(frozen=True)
class Member:
    """A field, property or method of a class."""

    name: str
    declaration: str
    meaning: str
    is_field: bool

    def bullet(self) -> str:
        meaning = textwrap.indent(self.meaning, "  ").strip()
        return f"- `{self.declaration}`: {meaning}" if meaning else f"- `{self.declaration}`"


@cache
def sections() -> dict[str, dict[str, Any]]:
    """Returns each section's classes and functions by name. Each is in one section only."""
    found: dict[str, dict[str, Any]] = {}
    for package in PACKAGES:
        module = import_module(f"echelon{package}")
        earlier = [thing for things in found.values() for thing in things.values()]
        exported = {name: unwrapped(getattr(module, name)) for name in sorted(module.__all__) if name != "__version__"}
        found[module.__name__] = {name: thing for name, thing in exported.items() if thing not in earlier}
    for title, paths in (("Types that you are handed", HANDED), ("Bases of the settings", BASES)):
        found[title] = {path.rpartition(".")[2]: resolve_name(f"echelon.{path}") for path in paths}
    return found


def unwrapped(thing: Any) -> Any:
    """Returns the class behind a type of setting such as `OwnFile`, and anything else as it is."""
    return get_args(thing)[0] if get_origin(thing) is Annotated else thing


def public() -> list[Any]:
    return [thing for things in sections().values() for thing in things.values()]


@cache
def source(thing: Any) -> tuple[ast.ClassDef | ast.FunctionDef, list[str]]:
    """Returns the definition of a class or a function, and its lines."""
    text = inspect.getsource(thing)
    return ast.parse(text).body[0], text.splitlines()


def parameters(function: ast.FunctionDef) -> list[str]:
    """Returns each parameter as it is written, without `self`."""
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    written = [with_default(ast.unparse(each), default) for each, default in zip(positional, defaults, strict=True)]
    if arguments.vararg or arguments.kwonlyargs:
        written.append(f"*{ast.unparse(arguments.vararg)}" if arguments.vararg else "*")
    for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        written.append(with_default(ast.unparse(each), default))
    if arguments.kwarg:
        written.append(f"**{ast.unparse(arguments.kwarg)}")
    return [each for each in written if each not in ("self", "cls")]


def with_default(declaration: str, default: ast.expr | None) -> str:
    return declaration if default is None else f"{declaration} = {ast.unparse(default)}"


def returns(function: ast.FunctionDef) -> str:
    annotation = ast.unparse(function.returns)
    return "" if annotation == "None" else f" -> {annotation}"


def signature(name: str, function: ast.FunctionDef) -> str:
    return f"{name}({', '.join(parameters(function))}){returns(function)}"


def wrapped_signature(function: ast.FunctionDef) -> str:
    if len(line := signature(function.name, function)) <= WIDTH:
        return line
    lines = "".join(f"    {each},\n" for each in parameters(function))
    return f"{function.name}(\n{lines}){returns(function)}"


def comment(statement: ast.stmt, lines: list[str]) -> str:
    """Returns the comment at the end of a statement, or else the one on the lines above it."""
    if beside := re.search(r"  # (?!type:|noqa)(.*)", lines[statement.end_lineno - 1]):
        return beside[1]
    above: list[str] = []
    for line in reversed(lines[: statement.lineno - 1]):
        if not line.strip().startswith("# "):
            break
        above.insert(0, line.strip().removeprefix("# "))
    return " ".join(above)


def field(statement: ast.AnnAssign | ast.Assign, below: ast.stmt | None, lines: list[str]) -> Member:
    declaration = ast.unparse(statement)
    has_docstring = isinstance(below, ast.Expr) and isinstance(below.value, ast.Constant)
    meaning = inspect.cleandoc(below.value.value) if has_docstring else comment(statement, lines)
    return Member(re.match(r"\w+", declaration)[0], declaration, meaning, is_field=True)


def attributes(constructor: ast.FunctionDef, lines: list[str]) -> Iterator[Member]:
    """Yields the attributes that a constructor sets."""
    for statement in constructor.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = ast.unparse(statement).partition(" = ")[0]
            for name, annotation in re.findall(r"self\.(\w+)(: .*)?", targets):
                yield Member(name, name + annotation, comment(statement, lines), is_field=True)


def method(function: ast.FunctionDef, class_name: str) -> Member:
    docstring = ast.get_docstring(function) or ""
    if function.name == "__init__":
        return Member(class_name, signature(class_name, function), docstring, is_field=True)
    is_property = any(ast.unparse(decorator).endswith("property") for decorator in function.decorator_list)
    name = function.name
    declaration = f"{name}: {ast.unparse(function.returns)}" if is_property else signature(name, function)
    return Member(name, declaration, docstring, is_field=False)


def own_members(cls: type) -> Iterator[Member]:
    """Yields what the class's own body declares."""
    definition, lines = source(cls)
    for statement, below in zip_longest(definition.body, definition.body[1:]):
        if isinstance(statement, ast.AnnAssign | ast.Assign):
            yield field(statement, below, lines)
        elif isinstance(statement, ast.FunctionDef):
            if statement.name != "__init__" or cls.__name__ not in MADE_BY_ECHELON:
                yield method(statement, cls.__name__)
            if statement.name == "__init__":
                yield from attributes(statement, lines)


def ancestors(cls: type) -> list[type]:
    return [parent for parent in cls.__mro__[1:] if parent.__module__.startswith("echelon.")]


def protocols_of(cls: type) -> list[type]:
    """Returns the public protocols of which the class has every member."""
    protocols = [each for each in public() if each is not cls and Protocol in getattr(each, "__bases__", ())]
    return [each for each in protocols if all(hasattr(cls, member.name) for member in own_members(each))]


def members(cls: type) -> list[Member]:
    """Returns a class's public members, with those of the bases that have no entry of their own.

    A method without a docstring is left out if a base describes it, or a protocol that the class follows.
    """
    described = {each for parent in ancestors(cls) if parent in public() for each in (parent, *ancestors(parent))}
    inherited = {member.name for parent in [*described, *protocols_of(cls)] for member in own_members(parent)}
    found: dict[str, Member] = {}
    for owner in [cls, *ancestors(cls)]:
        # The machinery of settings is no part of any group of them.
        if owner in described or owner.__module__ == "echelon.core.settings":
            continue
        for member in own_members(owner):
            if member.name not in found:
                found[member.name] = member
            elif not found[member.name].meaning:
                found[member.name] = replace(found[member.name], meaning=member.meaning)
    shown = [member for name, member in found.items() if not name.startswith("_") or name == "__call__"]
    return [member for member in shown if member.is_field or member.meaning or member.name not in inherited]


def undocumented() -> list[str]:
    """Returns the public classes, functions, methods and properties that have no docstring."""
    names = [thing.__name__ for thing in public() if not ast.get_docstring(source(thing)[0])]
    for cls in filter(inspect.isclass, public()):
        names += [f"{cls.__name__}.{each.name}" for each in members(cls) if not (each.is_field or each.meaning)]
    return names


def entry(name: str, thing: Any) -> list[str]:
    definition, _ = source(thing)
    docstring = ast.get_docstring(definition) or ""
    if isinstance(definition, ast.FunctionDef):
        return [f"### `{name}`", f"```python\n{wrapped_signature(definition)}\n```", docstring]
    bullets = "\n".join(member.bullet() for member in members(thing))
    return [f"### class `{name}`", docstring, lineage(thing), bullets]


def lineage(cls: type) -> str:
    """Names the nearest bases that have an entry or are Python's own, and the protocols that the class follows."""
    described = [parent for parent in ancestors(cls) if parent in public()]
    nearest = [parent for parent in described if not any(parent in ancestors(other) for other in described)]
    own_bases = [ast.unparse(base) for base in source(cls)[0].bases]
    bases = [link(parent.__name__) for parent in nearest] + [f"`{base}`" for base in own_bases if base in PYTHON_BASES]
    sentences = [f"Extends {' and '.join(bases)}."] if bases else []
    if not described:
        sentences += [f"Follows {link(each.__name__)}." for each in protocols_of(cls)]
    return " ".join(sentences)


def link(name: str) -> str:
    is_class = any(inspect.isclass(things.get(name)) for things in sections().values())
    return f"[`{name}`](#{'class-' * is_class}{name.lower()})"


def contents() -> str:
    """Returns a table of every name that each package exports."""
    lines = ["| where | names |", "|---|---|"]
    for title, things in sections().items():
        names = import_module(title).__all__ if title.startswith("echelon") else things
        lines.append(f"| {title} | {', '.join(link(name) for name in sorted(names) if name != '__version__')} |")
    return "\n".join(lines)


def page() -> str:
    paragraphs = [INTRODUCTION.strip(), contents()]
    for title, things in sections().items():
        paragraphs.append(f"## {title}")
        for name, thing in things.items():
            paragraphs += entry(name, thing)
    return "\n\n".join(filter(None, paragraphs)) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), "utf-8")
