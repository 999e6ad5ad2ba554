"""What can be trained."""

from __future__ import annotations

from ..envs.catalogue import SUMMARIES
from .methods import METHODS
from .suites.declared import shipped
from .typed import read_toml


def catalogue() -> dict[str, dict[str, str]]:
    """The built-in methods, tasks and suites, each with a line about it."""
    methods = {name: (build.__doc__ or "").splitlines()[0] for name, build in METHODS.items()}
    suites = {name: read_toml(path)["about"] for name, path in shipped().items()}
    return {"methods": methods, "tasks": dict(SUMMARIES), "suites": suites}
