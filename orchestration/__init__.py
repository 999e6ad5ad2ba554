"""Training and reading runs, running suites and jobs, and declaring methods."""

import sys

from ..runs.errors import InputError, RunError

if sys.platform == "win32":  # before the imports that would fail there
    raise InputError("Echelon does not run on Windows, which lacks POSIX signals and file locks; install it in WSL 2")

from .jobs.client import Jobs
from .listing import catalogue
from .method import Agent, Method
from .methods.flat import FlatAgentSettings, flat_agent
from .methods.hiro import HiroSettings, hiro
from .methods.language import LanguageSettings, RoomsSettings, language
from .pruning import prune
from .run import Run, load
from .settings import Settings
from .signals import Interrupted
from .suites.running import SuiteFailed, dry_run, suite
from .training import train
from .watching import status

__all__ = [
    "Agent",
    "FlatAgentSettings",
    "HiroSettings",
    "InputError",
    "Interrupted",
    "Jobs",
    "LanguageSettings",
    "Method",
    "RoomsSettings",
    "Run",
    "RunError",
    "Settings",
    "SuiteFailed",
    "catalogue",
    "dry_run",
    "flat_agent",
    "hiro",
    "language",
    "load",
    "prune",
    "status",
    "suite",
    "train",
]
