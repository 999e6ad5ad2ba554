"""The building blocks of every package's settings."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeGuard, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)
from pydantic.fields import FieldInfo

Chosen = tuple[tuple[str, str], ...]  # the dotted keys of some choices, each with the name that it picks

_EXPONENTS = {"k": "e3", "m": "e6"}
_MOST_DIGITS = 30  # a larger number is read as a float, since 1e999999 as an integer would take very long to make
ENVIRONMENT_ARGUMENTS = ("task.args.", "task.eval_args.")  # keys whose names and values are the environment's own


class Section(BaseModel):
    """A group of settings. The docstring under a field is its line in the manual."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def number(value: Any) -> Any:
    """Parses text such as 1.5M, 200k, 1e6 or 1_000_000. Other values are left for pydantic to check."""
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if text[-1:] in _EXPONENTS:
        text = text[:-1] + _EXPONENTS[text[-1]]
    try:
        exact = Decimal(text)
    except InvalidOperation:
        raise ValueError("Input should be a number, such as 10, 0.5, 200k or 1.5M") from None
    return exact if exact.is_finite() and exact.adjusted() < _MOST_DIGITS else float(exact)


def listed(value: Any) -> Any:
    """Returns the values in a list, in text such as a,b, or in a single value."""
    if isinstance(value, str):
        if re.search(r"\d,0\d", value):
            raise ValueError("commas separate values here, so write a thousand as 1000 or 1k")
        return [part.strip() for part in value.removeprefix("[").removesuffix("]").split(",")]
    return value if isinstance(value, Iterable) else [value]


Whole = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(number)]
Count = Annotated[int, Field(gt=0, lt=2**63), BeforeValidator(number)]
Number = Annotated[float, BeforeValidator(number)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(number)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(number)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(number)]
PositiveShare = Annotated[float, Field(gt=0, le=1), BeforeValidator(number)]


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields dotted keys and their values. An environment's argument stays whole, even if it is a table."""
    for key, value in values.items():
        if isinstance(value, Mapping) and not f"{prefix}{key}".lower().startswith(ENVIRONMENT_ARGUMENTS):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


class Composed(Section):
    """Settings that are made of parts, each a field whose default is a `Section`.

    Users see one flat group: the key `tau` belongs to whichever part has it, in files, in runs and as an attribute.

        class AgentSettings(Composed):
            algorithm: TD3Settings = TD3Settings()
            model: MLPSettings = MLPSettings()

        settings = AgentSettings(tau=0.1)  # then settings.tau and settings.algorithm.tau are both 0.1

    A subclass may declare a part's key as a field of its own, which gives that key another default.

    A part may be a union of classes, each with its name in the class variable `choice`. The part's own name is then a
    key that picks one, as in `AgentSettings(algorithm="sac")`, and the group has the keys of that class. It keeps the
    default's values for the keys that the two share, and drops any key of its own that the class lists in `ignores`.
    """

    @classmethod
    def parts(cls) -> dict[str, Section]:
        """Returns each part's default, by the name of its field."""
        return {name: info.default for name, info in cls.model_fields.items() if isinstance(info.default, Section)}

    @classmethod
    def choices(cls, part: str) -> dict[str, type[Section]]:
        """Returns the classes that a part may have, by their names, or nothing if it has only one."""
        return {each.choice: each for each in get_args(cls.model_fields[part].annotation)}

    @model_validator(mode="before")
    @classmethod
    def _nest(cls, given: Any) -> Any:
        """Hands each flat key to the part that has it. A part that is given whole is taken as it is."""
        if not isinstance(given, Mapping):
            return given
        own_defaults = {key: info.default for key, info in cls.model_fields.items() if not info.is_required()}
        flat = own_defaults | dict(given)
        nested = dict(given)  # a key that no part has stays here, where pydantic takes it or refuses it
        for name, default in cls.parts().items():
            part_class = cls._class_of(name, flat[name])
            values = {key: value for key, value in (dict(default) | flat).items() if key in part_class.model_fields}
            for key in values.keys() - cls.model_fields.keys():
                nested.pop(key, None)
            if isinstance(given.get(name, ""), str):
                nested[name] = part_class.model_validate(values)
        return nested

    @classmethod
    def _class_of(cls, part: str, given: object) -> type[Section]:
        if not isinstance(given, str):
            return type(given if isinstance(given, Section) else cls.parts()[part])
        choices = cls.choices(part)
        if given not in choices:
            raise ValueError(f"{part} must be {' or '.join(choices) or 'a group of settings'}, not {given!r}")
        return choices[given]

    @model_serializer(mode="wrap")
    def _dump_flat(self, dump_nested: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return self._flat(dump_nested(self))

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Returns a copy with other values for some flat keys. Unlike pydantic's own, it checks them."""
        update = dict(update or {})
        values = self._flat(dict(self))  # not a dump, in which a data file is only its hash
        chosen = [(name, value) for name, value in (values | update).items() if name in self.parts()]
        lacking = fields(type(self)).keys() - fields(type(self), chosen=tuple(chosen)).keys()
        return self.model_validate({key: value for key, value in values.items() if key not in lacking} | update)

    def _flat(self, values: dict[str, Any]) -> dict[str, Any]:
        """Replaces each part among the values by its keys, and by its name if it is a choice."""
        for name in self.parts():
            part = getattr(self, name)
            keys = dict(values.pop(name, {}))
            if self.choices(name):
                values[name] = part.choice
            values = {key: value for key, value in (values | keys).items() if key not in _ignored_by(part)}
        return values

    if not TYPE_CHECKING:  # Echelon's own code names the part, so that mypy checks it

        def __getattr__(self, key):
            for part in map(self.__dict__.get, self.parts()):
                if part is not None and key in type(part).model_fields:
                    return getattr(part, key)
            return super().__getattr__(key)


@cache
def fields(section: type[Section], prefix: str = "", chosen: Chosen = ()) -> dict[str, FieldInfo]:
    """Returns every setting of a section, by its dotted key.

    A part that is a choice has the keys of all its classes, unless `chosen` names one.
    """
    found: dict[str, FieldInfo] = {}
    ignored: list[str] = []
    parts = _parts_of(section)
    for name, info in section.model_fields.items():
        key = prefix + name
        if name in parts:
            assert issubclass(section, Composed)
            choices = section.choices(name)
            classes = list(choices.values()) or [type(parts[name])]
            if choices:
                found[key] = FieldInfo.from_annotation(Literal[tuple(choices)])  # type: ignore[arg-type]
            if picked := choices.get(dict(chosen).get(key, "")):
                classes = [picked]
                ignored += [prefix + each for each in _ignored_by(picked)]
            for part_class in classes:
                found |= fields(part_class, prefix)
        elif _is_section(info.annotation):
            found |= fields(info.annotation, f"{key}.", chosen)
        else:
            found[key] = info
    return {key: info for key, info in found.items() if key not in ignored}


def _ignored_by(part: Section | type[Section]) -> tuple[str, ...]:
    return getattr(part, "ignores", ())


def dotted_key(section: type[Section], location: Sequence[int | str]) -> str:
    """Returns the key that a user would type for the location of a pydantic error, which also names parts and items."""
    names = [name for name in location if isinstance(name, str)]
    if not names or names[0] not in section.model_fields:
        return ".".join(names)
    name, *below = names
    inner = section.model_fields[name].annotation
    if not _is_section(inner):
        return ".".join(names)
    rest = dotted_key(inner, below)
    if name in _parts_of(section):
        return rest
    return f"{name}.{rest}" if rest else name


def _parts_of(section: type[Section]) -> dict[str, Section]:
    return section.parts() if issubclass(section, Composed) else {}


def _is_section(annotation: object) -> TypeGuard[type[Section]]:
    return isinstance(annotation, type) and issubclass(annotation, Section)
