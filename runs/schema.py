"""The building blocks of every package's settings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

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


def fixed(value: Any) -> Any:
    """In a subclass, the value of a setting that it has no use for. Such a key cannot be given, and is not recorded."""
    return Field(default=value, exclude=True)


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys and their values. An environment's argument stays whole, even if it is a table."""
    for key, value in values.items():
        if isinstance(value, Mapping) and not f"{prefix}{key}".lower().startswith("task.args."):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
