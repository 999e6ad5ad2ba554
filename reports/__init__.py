"""Statistics, figures and the HTML report."""

from __future__ import annotations

from echelon.core.storage import Location, Where

__all__ = ["report"]


def report(dir: Where, out: Where | None = None, *, steps: int | str | None = None) -> Location:
    """Write one page about every run at or below a folder, with its figures and numbers beside it, and give its path.

    With `steps`, later evaluations are left out, so that runs of different lengths can be compared.
    """
    from echelon.reports.assembly import assemble  # loads matplotlib and SciPy

    return assemble(dir, out, steps)
