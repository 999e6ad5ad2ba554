"""Reading the settings that a user gives, and laying them over the defaults."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from echelon.core.data_file import found_from, is_file, is_read_in_place
from echelon.core.errors import InputError, match, unknown
from echelon.core.settings import ENVIRONMENT_ARGUMENTS, Section, dotted_key, fields, flatten
from echelon.orchestration.config.toml import read_toml

Pairs = Mapping[str, Any] | Sequence[tuple[str, Any]]


class Override(NamedTuple):
    """One setting that a user gave, with where it came from."""

    key: str  # dotted
    value: Any
    source: str = ""  # for messages: a file's name and a colon, or nothing
    folder: str = ""  # that file's, from which the paths of data files start

    @property
    def identity(self) -> str:
        """The key for comparing: in lower case, unless it is an environment's own argument."""
        return self.key if self.key.startswith(ENVIRONMENT_ARGUMENTS) else self.key.lower()

    @property
    def of_task(self) -> bool:
        return self.key.lower().startswith("task.")


def as_pairs(settings: Pairs, keys: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Returns a call's `settings` and its further keywords as one list, in which a key may come twice."""
    return [*(settings.items() if isinstance(settings, Mapping) else settings), *keys.items()]


def from_pairs(pairs: Sequence[tuple[str, Any]], source: str = "", folder: Path | str = "") -> list[Override]:
    """Returns one layer of overrides, in which a key may not have two values."""
    seen: dict[str, Override] = {}
    for key, value in _flat_pairs(pairs):
        override = Override(key, value, source, str(folder))
        earlier = seen.setdefault(override.identity, override)
        if earlier.value is not value and earlier.value != value:  # NaN is not equal to itself
            raise InputError(f'{source}"{key}" is given twice, as {earlier.value!r} and as {value!r}')
    return list(seen.values())


def _flat_pairs(pairs: Sequence[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    for name, nested in pairs:
        for key, value in flatten({name.strip(): nested}):
            is_numpy = hasattr(type(value), "tolist")
            yield key, value.tolist() if is_numpy else value


def from_file(path: Path) -> list[Override]:
    """Returns the overrides in a TOML file."""
    return from_pairs(list(read_toml(path).items()), f"{path}: ", path.parent)


def given(config: str | PathLike[str] | None, pairs: Sequence[tuple[str, Any]]) -> list[Override]:
    """Returns a config file's overrides, and after them those of a command or a call, which therefore win."""
    in_file = from_file(Path(config)) if config else []
    return [*in_file, *from_pairs(pairs)]


def blame_files[T](check: Callable[[Sequence[Override]], T], overrides: Sequence[Override], otherwise: str = "") -> T:
    """Returns `check(overrides)`. If that raises `InputError`, the message gets the names of the files that cause it.

    A file is a cause if the error changes without it. The task's keys are never left out, since an environment must
    not be made with arguments that nobody gave. So if no file is found, it names those that have such keys, or else
    the source `otherwise`.
    """

    def error_without(source: str) -> str | None:
        try:
            check([override for override in overrides if override.source != source or override.of_task])
        except InputError as error:
            return str(error)
        return None

    try:
        return check(overrides)
    except InputError as error:
        sources = _sources(overrides)
        causes = []
        if otherwise or any(sources):
            causes = [source for source in sources if error_without(source) != str(error)]
        if not causes:
            causes = _sources([override for override in overrides if override.of_task]) or [otherwise]
        raise InputError(f"{''.join(causes)}{error}") from error.__cause__


def _sources(overrides: Sequence[Override]) -> list[str]:
    return list(dict.fromkeys(override.source for override in overrides))


def resolve[S: Section](
    section: type[S], defaults: Sequence[Mapping[str, Any]], overrides: Sequence[Override], prefix: str = ""
) -> S:
    """Returns checked settings: the class's defaults, then each layer of `defaults`, then the overrides.

    Later values win. A default for a key that the section lacks is skipped, while such an override is refused. All
    keys begin with `prefix`, such as "task.".
    """
    known = fields(section, prefix)
    values: dict[str, Any] = {}
    for layer in (_defaults_of_groups(section), *defaults):
        values |= {key: value for key, value in flatten(layer, prefix) if key in known}
    given_keys = []
    for override in overrides:
        key = _known_key(override.key, known)
        values[key] = _value_for(key, known[key], override) if key in known else override.value
        given_keys.append(key)
    values = _without_unchosen(section, prefix, values, given_keys)
    try:
        return section.model_validate(_nested(values, prefix))
    except ValidationError as error:
        raise _input_error(error, section, values, prefix) from None


def _without_unchosen(section: type[Section], prefix: str, values: dict[str, Any], given: list[str]) -> dict[str, Any]:
    """Drops the defaults that only another choice has, such as TD3's where SAC is chosen, and refuses given ones."""
    known = fields(section, prefix)
    for choice, name in list(values.items()):
        if not (choice in known and isinstance(name, str) and get_origin(known[choice].annotation) is Literal):
            continue
        lacking = known.keys() - fields(section, prefix, ((choice, name),)).keys()
        if refused := lacking.intersection(given):
            raise InputError(f'"{min(refused)}" is not a setting with {choice} = {name}, so leave it out')
        values = {key: value for key, value in values.items() if key not in lacking}
    return values


def _defaults_of_groups(section: type[Section]) -> dict[str, Any]:
    """Without these, overriding `low.tau` would reset the rest of `low` from the method's defaults to its class's."""
    groups = {name: info.default for name, info in section.model_fields.items() if isinstance(info.default, Section)}
    return {name: group.model_dump() for name, group in groups.items()}


def _known_key(typed: str, known: Mapping[str, FieldInfo]) -> str:
    """Returns the key that a user means, or raises `InputError` with a suggestion."""
    if key := match(typed, known):
        return key
    typed_parent, _, last = typed.rpartition(".")
    parent = match(typed_parent, known)
    if parent and get_origin(known[parent].annotation) is dict:  # such as task.args.NAME
        return f"{parent}.{last}"
    in_groups = [key for key in known if key.endswith(f".{typed.lower()}")]
    raise InputError(unknown("key", typed, in_groups or known))


def _value_for(key: str, setting: FieldInfo, override: Override) -> Any:
    """Returns an override's value, with a data file found from its folder, and a choice in its own letter case."""
    if is_file(setting) or is_read_in_place(setting):
        return found_from(override.folder, override.value)
    if isinstance(override.value, str) and get_origin(setting.annotation) is Literal:
        choices = get_args(setting.annotation)
        choice = match(override.value, choices)
        if not choice:
            raise InputError(f"{key}: {unknown('value', override.value, choices)}")
        return choice
    return override.value


def _nested(values: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """Returns {"low": {"tau": 1}} for {"low.tau": 1}."""
    nested: dict[str, Any] = {}
    for key, value in values.items():
        *parents, last = key.removeprefix(prefix).split(".")
        group = nested
        for parent in parents:
            group = group.setdefault(parent, {})
        group[last] = value
    return nested


def _input_error(error: ValidationError, section: type[Section], values: Mapping[str, Any], prefix: str) -> InputError:
    """Returns the first of pydantic's complaints, in a user's terms."""
    first = error.errors()[0]
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return cause
    key = prefix + dotted_key(section, first["loc"])
    setting = f"{key} = {values[key]!r}" if key in values else key or "settings"
    reason = first["msg"].removeprefix("Value error, ").replace("Input", "it").replace("tuple", "list, such as [1, 2]")
    return InputError(f"{setting}: {reason}")
