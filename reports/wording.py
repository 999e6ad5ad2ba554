"""Numbers and settings as the page shows them."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from typing import Any

from echelon.core.errors import several
from echelon.reports.records import digest

NOTHING = "–"
_LONGEST_VALUE = 24


def steps(count: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= size * 0.9995:
            return f"{count / size:.3g}{suffix}"
    return f"{count:.0f}"


def number(value: float | None, signed: bool = False) -> str:
    if value is None:
        return NOTHING
    places = 2 if abs(value) < 10 else 1 if abs(value) < 100 else 0
    return f"{value:{'+' * signed}z,.{places}f}".replace("-", "−")


def span(counts: Collection[int], noun: str) -> str:
    return f"{min(counts)}–" * (min(counts) < max(counts)) + several(max(counts), noun)


def setting(key: str, value: Any) -> str:
    if isinstance(value, tuple):
        text = ",".join(map(str, value))
    elif isinstance(value, float):
        text = f"{value:.12g}"
    else:
        text = "unset" if value is None else value if isinstance(value, str) else json.dumps(value)
    return f"{key}={text if len(text) <= _LONGEST_VALUE and text.isprintable() else digest(value)}"


def natural(text: str) -> list[tuple[str, float]]:
    """A key that sorts 5 before 10."""
    return [(word, float(digits or 0)) for word, digits in re.findall(r"([^0-9]*)([0-9]+(?:\.[0-9]+)?)?", text)]
