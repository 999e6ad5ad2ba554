"""What a method is (`method.py`), and the built-in ones. `registry.py` lists them, and says how to add one."""

from echelon.methods.hierarchies import hierarchy
from echelon.methods.levels import Level, MiddleSettings

__all__ = ["Level", "MiddleSettings", "hierarchy"]
