"""Reading the settings that a user gives, and laying them over the defaults."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from ..runs.datafile import FILE_KEYS
from ..runs.errors import InputError, match, unknown
from ..runs.schema import Section

S = TypeVar("S", bound=Section)
Pairs = Mapping[str, Any] | Sequence[tuple[str, Any]]
# 1.5M is not TOML. Strings and comments are matched too, so that nothing inside them is taken for a count.
_BARE_COUNT = re.compile(
    r"""(?s)"{3}.*?"{3}|'{3}.*?'{3}|"(?:\\.|[^"])*"|'[^']*'|#[^\n]*|(?<![\w.-])(\d[\d_.]*[kKmM])(?=\s*(?:[#,\]}\n]|$))"""
)


class Override(NamedTuple):
    key: str  # dotted
    value: Any
    source: str  # for messages: a file's name and a colon, or nothing


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys and their values. An environment's argument stays whole, even if it is a table."""
    for key, value in values.items():
        if isinstance(value, Mapping) and not f"{prefix}{key}".lower().startswith("task.args."):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def as_pairs(settings: Pairs, keys: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [*(settings.items() if isinstance(settings, Mapping) else settings), *keys.items()]


def from_pairs(pairs: Sequence[tuple[str, Any]], source: str = "") -> list[Override]:
    """One layer of overrides, in which a key may not have two values."""
    seen: dict[str, Override] = {}
    for key, value in (flat for name, nested in pairs for flat in flatten({name.strip(): nested})):
        earlier = seen.setdefault(key if key.startswith("task.args.") else key.lower(), Override(key, value, source))
        if earlier.value is not value and earlier.value != value:
            raise InputError(f'{source}"{key}" is given twice, as {earlier.value!r} and as {value!r}')
    return list(seen.values())


def from_file(path: Path) -> list[Override]:
    return from_pairs(list(read_toml(path).items()), f"{path}: ")


def given(config: str | PathLike[str] | None, pairs: Sequence[tuple[str, Any]]) -> list[Override]:
    """A file's settings, and over them those of a command or a call."""
    return [*(from_file(Path(config)) if config else []), *from_pairs(pairs)]


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = _BARE_COUNT.sub(lambda m: f'"{m[1]}"' if m[1] else m[0], path.expanduser().read_text("utf-8-sig"))
        return with_files(tomllib.loads(text), lambda file: str(path.parent / Path(file).expanduser()))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from error


def with_files(value: Any, moved: Callable[[str], str], key: str = "") -> Any:
    """Settings, at any depth, with another path for each data file on a disk."""
    if isinstance(value, dict):
        return {name: with_files(inner, moved, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [with_files(inner, moved, key) for inner in value]
    on_disk = isinstance(value, str | PathLike) and not re.match(r"\w\w+:", str(value))
    return moved(str(value)) if on_disk and match(key, FILE_KEYS) else value


def parse_assignment(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where the value is TOML or else plain text."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f'--set takes KEY=VALUE, not "{text}"')
    try:
        return key, tomllib.loads(f"value = {value.lower() if match(value, ('true', 'false')) else value}")["value"]
    except ValueError:
        return key, value.strip()


@cache
def fields(section: type[Section], prefix: str = "") -> dict[str, FieldInfo]:
    """Every setting, by its dotted key."""
    found: dict[str, FieldInfo] = {}
    for name, info in section.model_fields.items():
        if isinstance(info.annotation, type) and issubclass(info.annotation, Section):
            found |= fields(info.annotation, f"{prefix}{name}.")
        elif not info.exclude:
            found[prefix + name] = info
    return found


def defaults_of(section: type[Section]) -> dict[str, Any]:
    groups = {name: info for name, info in section.model_fields.items() if isinstance(info.default, Section)}
    return {name: info.default.model_dump() for name, info in groups.items()}


def resolve(
    section: type[S], defaults: Sequence[Mapping[str, Any]], overrides: Sequence[Override], prefix: str = ""
) -> S:
    """Later layers win. Defaults for keys that the section lacks are skipped, and overrides are refused."""
    known = fields(section, prefix)
    values = {key: value for layer in (defaults_of(section), *defaults) for key, value in flatten(layer, prefix)}
    values = {key: value for key, value in values.items() if key in known}
    sources = {}
    for typed, value, source in overrides:
        key = _spelled(typed, known, source)
        if key in known and isinstance(value, str) and get_origin(known[key].annotation) is Literal:
            choices = get_args(known[key].annotation)
            if not (value := match(typed_value := value, choices)):
                raise InputError(f"{source}{key}: {unknown('value', typed_value, choices)}")
        values[key], sources[key] = value, source
    nested: dict[str, Any] = {}
    for key, value in values.items():
        *parents, last = key.removeprefix(prefix).split(".")
        place = nested
        for parent in parents:
            place = place.setdefault(parent, {})
        place[last] = value
    try:
        return section.model_validate(nested)
    except ValidationError as error:
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            raise cause from None
        key = prefix + ".".join(part for part in first["loc"] if isinstance(part, str))
        reason = (
            first["msg"].removeprefix("Value error, ").replace("Input", "it").replace("tuple", "list, such as [1, 2]")
        )
        shown = f" = {values[key]!r}" if key in values else ""
        raise InputError(f"{sources.get(key, '')}{key or 'settings'}{shown}: {reason}") from None


def _spelled(typed: str, known: Mapping[str, FieldInfo], source: str) -> str:
    if key := match(typed, known):
        return key
    parent, _, last = typed.rpartition(".")
    if (key := match(parent, known)) and get_origin(known[key].annotation) is dict:  # such as task.args.NAME
        return f"{key}.{last}"
    nested = [key for key in known if key.endswith(f".{typed.lower()}")]
    raise InputError(source + unknown("key", typed, nested or known))
