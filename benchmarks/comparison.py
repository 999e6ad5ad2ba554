"""Measuring several sides in turn, and one line of the table: their ratio, its spread and the verdict."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

HEADER = "| row | what | Echelon | beside | ratio | target | | note |\n|---|---|---|---|---|---|---|---|"


class Unavailable(Exception):
    """This machine lacks something that a row needs."""


@dataclass(frozen=True)
class Effort:
    """How long and how often to measure, as the command line asks."""

    quick: bool = False
    repeats: int | None = None
    cap: float = 4  # a peer's time to reach a return, as a multiple of Echelon's

    def size[T](self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def times(self, usual: int = 5) -> int:
        return self.repeats or self.size(usual, 1)

    def rates(self, *sides: Callable[[], float], seconds: float = 1.5) -> list[list[float]]:
        """Returns each side's units a second, in turns after one warm-up. A call does some work and says how much."""
        for work in sides:
            work()
        rates: list[list[float]] = [[] for _ in sides]
        for _ in range(self.times()):
            for work, side_rates in zip(sides, rates, strict=True):
                side_rates.append(_rate(work, self.size(seconds, 0.2)))
        return rates


def _rate(work: Callable[[], float], seconds: float) -> float:
    began = time.perf_counter()
    done = 0.0
    while True:
        done += work()
        passed = time.perf_counter() - began
        if passed >= seconds:
            return done / passed


@dataclass(frozen=True)
class Comparison:
    """`ours` and `theirs` pair up, turn by turn. A target is for the median ratio, or for `ours` if it stands alone."""

    what: str
    unit: str = ""
    ours: Sequence[float] = ()
    beside: str = ""
    theirs: Sequence[float] = ()
    at_least: float | None = None
    at_most: float | None = None
    speedup: bool = False  # the figures are times, and the ratio is theirs over ours
    capped: bool = False  # the peer was stopped early, so the ratio is a lower bound
    note: str = ""

    @property
    def ratios(self) -> list[float]:
        pairs = zip(self.ours, self.theirs, strict=True) if self.theirs else ()
        return [theirs / ours if self.speedup else ours / theirs for ours, theirs in pairs]

    @property
    def verdict(self) -> str:
        if not self.ours or (self.at_least is None and self.at_most is None):
            return ""
        if (self.at_least or 0) <= median(self.ratios or self.ours) <= (self.at_most or math.inf):
            return "met"
        return "open" if self.capped else "missed"

    def markdown(self, row: str) -> str:
        unit = "×" if self.theirs else f" {self.unit}"
        bounds = [f"{sign} {bound:,g}{unit}" for sign, bound in (("≥", self.at_least), ("≤", self.at_most)) if bound]
        ratios = spread(self.ratios, "×")
        cells = [
            f"`{row}`",
            self.what,
            spread(self.ours, f" {self.unit}"),
            ": ".join(filter(None, [self.beside, spread(self.theirs, f" {self.unit}")])),
            f"at least {ratios}" if self.capped else ratios,
            *(bounds or [""]),
            "**missed**" if self.verdict == "missed" else self.verdict,
            self.note,
        ]
        return "| " + " | ".join(" ".join(cell.replace("|", "/").split()) for cell in cells) + " |"


def spread(values: Sequence[float], unit: str) -> str:
    """Returns the median, and the range if there are several values."""
    if not values:
        return ""
    middle = figure(median(values)) + unit
    return middle if len(values) == 1 else f"{middle} ({figure(min(values))} to {figure(max(values))})"


def figure(value: float) -> str:
    """Returns a number with three significant digits, or all the digits before its point."""
    if value == math.inf:
        return "∞"
    return f"{value:,.0f}" if round(abs(value), 1) >= 100 else f"{value:#.3g}"
