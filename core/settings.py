"""The building blocks of every package's settings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Self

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

_SUFFIXES = {"k": "e3", "m": "e6"}


class Section(BaseModel):
    """A group of settings. The docstring under a field is its line in the manual."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def number(value: Any) -> Any:
    """Read 1.5M, 200k, 1e6 and 1_000_000."""
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    try:
        number = Decimal(text[:-1] + _SUFFIXES[text[-1]] if text[-1:] in _SUFFIXES else text)
    except InvalidOperation:
        raise ValueError("Input should be a number, such as 10, 0.5, 200k or 1.5M") from None
    return number if number.is_finite() and number.adjusted() < 30 else float(number)


def listed(value: Any) -> Any:
    """Read a list, one value, or text such as a,b."""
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
    """Dotted keys and their values. An environment's argument stays whole, even if it is a table."""
    for key, value in values.items():
        if isinstance(value, Mapping) and not f"{prefix}{key}".lower().startswith("task.args."):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


class Composed(Section):
    """Settings that are made of parts, each a field whose default is a `Section`.

    Users see one flat group: the key `tau` belongs to whichever part has it, in files, in runs and as an attribute.
    """

    @classmethod
    def parts(cls) -> dict[str, Section]:
        """Returns each part's default, by the name of its field."""
        return {name: info.default for name, info in cls.model_fields.items() if isinstance(info.default, Section)}

    @model_validator(mode="before")
    @classmethod
    def _deal_keys_to_parts(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        own_defaults = {key: info.default for key, info in cls.model_fields.items() if not info.is_required()}
        values = {key: value for key, value in given.items() if key in cls.model_fields or not cls._part_with(key)}
        for name, default in cls.parts().items():
            keys = type(default).model_fields
            chosen = {key: value for key, value in (own_defaults | dict(given)).items() if key in keys}
            values.setdefault(name, default.model_dump() | chosen)
        return values

    @model_serializer(mode="wrap")
    def _flat(self, nested: SerializerFunctionWrapHandler) -> dict[str, Any]:
        values = nested(self)
        for name in self.parts():
            values |= values.pop(name, {})
        return values

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        return self.model_validate(self.model_dump() | dict(update or {}))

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
    parts = section.parts() if issubclass(section, Composed) else {}
    for name, info in section.model_fields.items():
        if name in parts:
            found |= fields(type(parts[name]), prefix)
        elif isinstance(info.annotation, type) and issubclass(info.annotation, Section):
            found |= fields(info.annotation, f"{prefix}{name}.")
        else:
            found[prefix + name] = info
    return found
