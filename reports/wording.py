"""Numbers and settings as the page shows them."""

import hashlib
import json
import re
from collections.abc import Collection
from typing import Any

from echelon.core.errors import several

NOTHING = "–"
_LONGEST_VALUE = 24  # characters
_ROUNDS_UP_TO_ONE = 0.9995  # at three significant digits


def steps(count: float) -> str:
    """Returns a number of steps in three significant digits, such as "1.5M"."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= size * _ROUNDS_UP_TO_ONE:
            return f"{count / size:.3g}{suffix}"
    return f"{count:.0f}"


def number(value: float | None, signed: bool = False) -> str:
    """Returns a score with fewer decimals the larger it is."""
    if value is None:
        return NOTHING
    if abs(value) < 10:
        decimals = 2
    elif abs(value) < 100:
        decimals = 1
    else:
        decimals = 0
    sign = "+" if signed else ""
    return f"{value:{sign}z,.{decimals}f}".replace("-", "−")


def span(counts: Collection[int], noun: str) -> str:
    """Returns the range of some counts, such as "3 seeds" or "2–3 seeds"."""
    most = several(max(counts), noun)
    return most if min(counts) == max(counts) else f"{min(counts)}–{most}"


def setting(key: str, value: Any) -> str:
    """Returns "key=value", with a digest in place of a value that would not fit in a label."""
    if isinstance(value, tuple):
        text = ",".join(map(str, value))
    elif isinstance(value, float):
        text = f"{value:.12g}"
    elif isinstance(value, str):
        text = value
    elif value is None:
        text = "unset"
    else:
        text = json.dumps(value)
    fits = len(text) <= _LONGEST_VALUE and text.isprintable()
    return f"{key}={text if fits else digest(value)}"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


def natural_order(text: str) -> list[tuple[str, float]]:
    """Returns a key that sorts 5 before 10."""
    return [(word, float(digits or 0)) for word, digits in re.findall(r"([^0-9]*)([0-9]+(?:\.[0-9]+)?)?", text)]
