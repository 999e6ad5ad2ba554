"""Reading and running a user's Python files."""

import ast
import atexit
import hashlib
import importlib
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

from echelon.core.errors import InputError, described
from echelon.methods.user_code import contained, seeded


def sources_of(path: Path) -> dict[str, str]:
    """Returns, by file name, the text of a user's file and of those beside it that it imports."""
    sources: dict[str, str] = {}
    try:
        _read_with_imports(path, sources)
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
    return sources


def run_stored(file: str, sources: Mapping[str, str]) -> tuple[ModuleType, Path]:
    """Runs a file from the copy that a run keeps. Returns its module, and the folder that the copies are put in."""
    folder = Path(tempfile.mkdtemp(prefix="echelon-method-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for name, source in sources.items():
        (folder / Path(name).name).write_text(source, "utf-8")
    return run_file(file, sources, folder), folder


def run_file(file: str, sources: Mapping[str, str], folder: Path) -> ModuleType:
    """Runs one of the `sources`, which imports the others from `folder`."""
    sys.path.insert(0, str(folder))
    for helper in sources.keys() - {file}:
        sys.modules.pop(Path(helper).stem, None)  # or an earlier import would stand in for the recorded text
    importlib.invalidate_caches()
    return run_text(file, sources[file])


def run_text(file: str, source: str) -> ModuleType:
    """Runs source as a new module, with the global generators at one fixed seed."""
    module = ModuleType(f"echelon_method_{hashlib.sha256(source.encode()).hexdigest()[:12]}")
    sys.modules[module.__name__] = module  # dataclasses and pydantic look their module up here
    try:
        with contained(), seeded("load"):
            exec(compile(source, file, "exec", dont_inherit=True), module.__dict__)
    except (Exception, SystemExit) as error:
        raise InputError(f"{file} failed as it was loaded: {described(error)}") from error
    return module


def _read_with_imports(path: Path, sources: dict[str, str]) -> None:
    source = decode_source(path.read_bytes())  # any line ends, and a byte-order mark
    sources[path.name] = source
    for module in _imported_modules(ast.parse(source, path.name)):
        beside = path.with_name(f"{module}.py")
        if beside.name not in sources and beside.is_file():
            _read_with_imports(beside, sources)


def _imported_modules(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
