"""Training and reading runs, and declaring methods."""

from ..runs.errors import InputError, RunError
from ..runs.progress import status
from .listing import catalogue
from .method import Agent, Method
from .methods.flat import FlatAgentSettings, flat_agent
from .methods.hiro import HiroSettings, hiro
from .run import Run, load
from .settings import Settings
from .training import Interrupted, train

__all__ = [
    "Agent",
    "FlatAgentSettings",
    "HiroSettings",
    "InputError",
    "Interrupted",
    "Method",
    "Run",
    "RunError",
    "Settings",
    "catalogue",
    "flat_agent",
    "hiro",
    "load",
    "status",
    "train",
]
