"""What can be trained."""

from echelon.envs.registry import summaries
from echelon.methods.registry import METHODS
from echelon.orchestration.config.toml import read_toml
from echelon.orchestration.suites.reading import shipped


def catalogue() -> dict[str, dict[str, str]]:
    """Returns the built-in methods, tasks and suites, each with a line about it."""
    methods = {name: (build.__doc__ or "").splitlines()[0] for name, build in METHODS.items()}
    suites = {name: read_toml(path)["about"] for name, path in shipped().items()}
    return {"methods": methods, "tasks": summaries(), "suites": suites}
