"""Training and reading runs, and declaring methods."""

from ..runs.errors import InputError, RunError
from ..runs.progress import status
from .listing import catalogue
from .method import Agent, Method
from .run import Run, load
from .settings import Settings
from .training import Interrupted, train

__all__ = [
    "Agent",
    "InputError",
    "Interrupted",
    "Method",
    "Run",
    "RunError",
    "Settings",
    "catalogue",
    "load",
    "status",
    "train",
]
