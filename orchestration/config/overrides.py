"""Reading the settings that a user gives, and laying them over the defaults."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from echelon.core.data_file import found_from, is_file
from echelon.core.errors import InputError, match, unknown
from echelon.core.settings import Section, fields, flatten
from echelon.orchestration.config.toml import read_toml

T = TypeVar("T")
S = TypeVar("S", bound=Section)
Pairs = Mapping[str, Any] | Sequence[tuple[str, Any]]


class Override(NamedTuple):
    key: str  # dotted
    value: Any
    source: str = ""  # for messages: a file's name and a colon, or nothing
    folder: str = ""  # that file's, from which the paths of data files start

    @property
    def identity(self) -> str:
        """Keys are the same in any letter case, except for an environment's own arguments."""
        return self.key if self.key.startswith("task.args.") else self.key.lower()

    @property
    def of_task(self) -> bool:
        return self.key.lower().startswith("task.")


def as_pairs(settings: Pairs, keys: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [*(settings.items() if isinstance(settings, Mapping) else settings), *keys.items()]


def from_pairs(pairs: Sequence[tuple[str, Any]], source: str = "", folder: Path | str = "") -> list[Override]:
    """One layer of overrides, in which a key may not have two values."""
    seen: dict[str, Override] = {}
    for key, value in (flat for name, nested in pairs for flat in flatten({name.strip(): nested})):
        value = value.tolist() if hasattr(type(value), "tolist") else value  # NumPy's arrays and numbers
        override = Override(key, value, source, str(folder))
        earlier = seen.setdefault(override.identity, override)
        if earlier.value is not value and earlier.value != value:
            raise InputError(f'{source}"{key}" is given twice, as {earlier.value!r} and as {value!r}')
    return list(seen.values())


def from_file(path: Path) -> list[Override]:
    return from_pairs(list(read_toml(path).items()), f"{path}: ", path.parent)


def given(config: str | PathLike[str] | None, pairs: Sequence[tuple[str, Any]]) -> list[Override]:
    """A file's settings, and over them those of a command or a call."""
    return [*(from_file(Path(config)) if config else []), *from_pairs(pairs)]


def blaming(check: Callable[[Sequence[Override]], T], overrides: Sequence[Override], otherwise: str = "") -> T:
    """`check(overrides)`. A refusal names the files without which it would not arise.

    The task's keys are never left out, since an environment must not be made with arguments that nobody gave. So
    if no file is found, it names those that have such keys, or else `otherwise`.
    """

    def refusal(source: str) -> str | None:
        try:
            check([each for each in overrides if each.source != source or each.of_task])
        except InputError as error:
            return str(error)
        return None

    try:
        return check(overrides)
    except InputError as error:
        sources = dict.fromkeys(each.source for each in overrides)
        guilty = [source for source in sources if refusal(source) != str(error)] if otherwise or any(sources) else []
        guilty = guilty or list(dict.fromkeys(each.source for each in overrides if each.of_task)) or [otherwise]
        raise InputError(f"{''.join(guilty)}{error}") from error.__cause__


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
    for typed, value, _, folder in overrides:
        key = _spelled(typed, known)
        if key in known and is_file(known[key]):
            value = found_from(folder, value)
        if key in known and isinstance(value, str) and get_origin(known[key].annotation) is Literal:
            choices = get_args(known[key].annotation)
            if not (value := match(typed_value := value, choices)):
                raise InputError(f"{key}: {unknown('value', typed_value, choices)}")
        values[key] = value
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
        key = _key_at(first["loc"], prefix, known)
        reason = (
            first["msg"].removeprefix("Value error, ").replace("Input", "it").replace("tuple", "list, such as [1, 2]")
        )
        shown = f" = {values[key]!r}" if key in values else ""
        raise InputError(f"{key or 'settings'}{shown}: {reason}") from None


def _key_at(place: Sequence[int | str], prefix: str, known: Mapping[str, FieldInfo]) -> str:
    """Returns the key of a place that pydantic names. For a composed group, that has the part's name in it too."""
    names = [name for name in place if isinstance(name, str)]
    without_part = prefix + ".".join([*names[:-2], *names[-1:]])
    return without_part if len(names) > 2 and without_part in known else prefix + ".".join(names)


def _spelled(typed: str, known: Mapping[str, FieldInfo]) -> str:
    if key := match(typed, known):
        return key
    parent, _, last = typed.rpartition(".")
    if (key := match(parent, known)) and get_origin(known[key].annotation) is dict:  # such as task.args.NAME
        return f"{key}.{last}"
    nested = [key for key in known if key.endswith(f".{typed.lower()}")]
    raise InputError(unknown("key", typed, nested or known))
