"""What tells one run from another: which of its settings, and what of a user's source."""

import ast
import hashlib
from collections.abc import Mapping
from functools import lru_cache

# Each list includes the one before it.
# These may differ when a run is resumed: they change neither its weights nor its records so far.
ADJUSTABLE = ("steps", "checkpoint_seconds", "timeout_seconds", "task.accept_faults")
# These also differ between the seeds of one configuration.
PER_SEED = (*ADJUSTABLE, "seed", "population_slot")
# These also leave what is learned as it is, apart from floating-point rounding, so a report pools over them.
INCIDENTAL = (*PER_SEED, "keep_episodes", "eval_every", "eval_episodes", "threads", "device", "population_size")


def code_digest(sources: Mapping[str, str]) -> str:
    """Returns a hash of a user's files that leaves out comments, docstrings and formatting."""
    code = [(name, _code_of(sources[name])) for name in sorted(sources)]
    return hashlib.sha256(ascii(code).encode()).hexdigest()


@lru_cache
def _code_of(source: str) -> object:
    try:
        return _outline(ast.parse(source))
    except SyntaxError, ValueError:  # a fingerprint, or code for a later Python
        return source


def _outline(node: object) -> object:
    """Returns a syntax tree as plain values. Empty fields are left out, since each version of Python adds some."""
    if isinstance(node, list):
        return [_outline(each) for each in node if not _does_nothing(each)]
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if not isinstance(node, ast.AST):
        return node
    fields = [(name, _outline(value)) for name, value in ast.iter_fields(node)]
    return type(node).__name__, [(name, value) for name, value in fields if value not in (None, [])]


def _does_nothing(node: object) -> bool:
    """A docstring is a constant on a line of its own, and may have taken the place of a `pass`."""
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
