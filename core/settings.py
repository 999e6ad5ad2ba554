"""The building blocks of every package's settings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeGuard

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

_EXPONENTS = {"k": "e3", "m": "e6"}
_MOST_DIGITS = 30  # a larger number is read as a float, since 1e999999 as an integer would take very long to make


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
Positive = Annotated[float, Field(gt=0), BeforeValidator(number)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(number)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(number)]
PositiveShare = Annotated[float, Field(gt=0, le=1), BeforeValidator(number)]


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields dotted keys and their values. An environment's argument stays whole, even if it is a table."""
    for key, value in values.items():
        if isinstance(value, Mapping) and not f"{prefix}{key}".lower().startswith("task.args."):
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
    """

    @classmethod
    def parts(cls) -> dict[str, Section]:
        """Returns each part's default, by the name of its field."""
        return {name: info.default for name, info in cls.model_fields.items() if isinstance(info.default, Section)}

    @model_validator(mode="before")
    @classmethod
    def _nest(cls, given: Any) -> Any:
        """Hands each flat key to the part that has it. A part that is given whole is taken as it is."""
        if not isinstance(given, Mapping):
            return given
        own_defaults = {key: info.default for key, info in cls.model_fields.items() if not info.is_required()}
        flat = own_defaults | dict(given)
        # A key that no part has stays here, where pydantic takes it or refuses it.
        nested = {key: value for key, value in given.items() if key in cls.model_fields or not cls._part_with(key)}
        for name, default in cls.parts().items():
            chosen = {key: value for key, value in flat.items() if key in type(default).model_fields}
            nested.setdefault(name, dict(default) | chosen)
        return nested

    @model_serializer(mode="wrap")
    def _dump_flat(self, dump_nested: SerializerFunctionWrapHandler) -> dict[str, Any]:
        values = dump_nested(self)
        for name in self.parts():
            values |= values.pop(name, {})
        return values

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Returns a copy with other values for some flat keys. Unlike pydantic's own, it checks them."""
        values = dict(self)  # not a dump, in which a data file is only its hash
        for name in self.parts():
            values |= dict(values.pop(name))
        return self.model_validate(values | dict(update or {}))

    @classmethod
    def _part_with(cls, key: str) -> str | None:
        return next((name for name, part in cls.parts().items() if key in type(part).model_fields), None)

    if not TYPE_CHECKING:  # Echelon's own code names the part, so that mypy checks it

        def __getattr__(self, key):
            part = self._part_with(key)
            return getattr(getattr(self, part), key) if part else super().__getattr__(key)


@cache
def fields(section: type[Section], prefix: str = "") -> dict[str, FieldInfo]:
    """Returns every setting of a section, by its dotted key."""
    found: dict[str, FieldInfo] = {}
    parts = _parts_of(section)
    for name, info in section.model_fields.items():
        if name in parts:
            found |= fields(type(parts[name]), prefix)
        elif _is_section(info.annotation):
            found |= fields(info.annotation, f"{prefix}{name}.")
        else:
            found[prefix + name] = info
    return found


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
