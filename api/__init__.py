"""Fast, repeatable hierarchical reinforcement learning on Ray.

    import echelon

    run = echelon.train("hiro", "AntMaze", seed=0)
    echelon.report("results")

This folder is installed as the package `echelon`, and the folders beside it as its subpackages. Importing it is
instant: each function is loaded when it is first used.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from echelon.orchestration import load, log_metric, prune, resume, status, suite, train
    from echelon.reports import report

__version__ = "0.2.0"
__all__ = ["__version__", "load", "log_metric", "prune", "report", "resume", "status", "suite", "train"]

if sys.platform == "win32":
    raise ImportError("Echelon does not run on Windows, which lacks POSIX signals; install it in WSL 2")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'echelon' has no attribute {name!r}")
    return getattr(import_module("echelon.reports" if name == "report" else "echelon.orchestration"), name)


def __dir__() -> list[str]:
    return __all__
