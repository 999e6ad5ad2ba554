"""Reading a suite's file: grids of methods × tasks × swept settings × seeds."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from ...runs.errors import InputError, match, unknown
from ...runs.schema import Count, Positive, Section, Whole
from ..overrides import Override, flatten, from_pairs, read_toml

MOST_RUNS = 20_000
SHIPPED = Path(__file__).with_name("shipped")
_SET_BY_SUITES = {"seed": "seeds", "population_size": "population", "population_slot": "population"}


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _counted(value: Any) -> Any:
    if isinstance(value, int) and value > MOST_RUNS:
        raise ValueError(f"a suite may have at most {MOST_RUNS:,} runs")
    return list(range(value)) if type(value) is int else value


Names = Annotated[list[str], Field(min_length=1), BeforeValidator(_listed)]


class Grid(Section):
    source: str  # for messages
    methods: Names
    tasks: Names
    seeds: Annotated[list[Whole], Field(min_length=1), BeforeValidator(_counted)] = Field(default=[0])
    population: bool = False
    collectors: Count | None = None
    shards: Count = 1
    settings: list[Override]
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]]

    @property
    def size(self) -> int:
        return len(self.methods) * len(self.tasks) * len(self.seeds) * math.prod(map(len, self.sweep.values()))

    def configurations(self) -> Iterator[tuple[str, str, list[Override]]]:
        """Each method and task, with each combination of the swept values."""
        for method, task, *values in product(self.methods, self.tasks, *self.sweep.values()):
            yield method, task, [*self.settings, *from_pairs(list(zip(self.sweep, values, strict=True)), self.source)]


class Suite(Section):
    name: str
    lease_seconds: Annotated[Positive, Field(ge=1)] = 30
    grids: list[Grid]


_GRID_KEYS = ("methods", "tasks", "seeds", "population", "collectors", "shards")
_OWN_KEYS = ("name", "about", "lease_seconds", "include", "runs", "sweep", *_GRID_KEYS)


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}


def read_suite(typed: str, pairs: Sequence[tuple[str, Any]] = ()) -> Suite:
    """A shipped suite or a file, under settings from the command line."""
    path = _find(typed, Path(), "")
    given = from_pairs(pairs)
    own = {key: value for key, value in _keyed(path).items() if key in ("name", "lease_seconds")}
    own |= {each.key.lower(): each.value for each in given if each.key.lower() in ("name", "lease_seconds")}
    given = [each for each in given if each.key.lower() not in own]
    grids = [_grid(source, [*values, *given], sweep) for source, values, sweep in _blocks(path, ())]
    suite = _validated(Suite, {"name": path.stem, **own, "grids": grids}, f"{path}: ")
    if (size := sum(grid.size for grid in grids)) > MOST_RUNS:
        raise InputError(f"{path}: this suite has {size:,} runs, past the limit of {MOST_RUNS:,}; split it")
    return suite


def _find(typed: str, folder: Path, source: str) -> Path:
    path = folder / Path(typed).expanduser()
    if name := match(typed, shipped()):
        return shipped()[name]
    if path.suffix.lower() == ".toml" or path.is_file():
        return path
    raise InputError(source + unknown("suite", typed, shipped()))


def _keyed(values: Path | Mapping[str, Any], source: str = "") -> dict[str, Any]:
    """A file or a table, with the suite's own keys in lower case."""
    if isinstance(values, Path):
        values, source = read_toml(values), f"{values}: "
    keyed: dict[str, Any] = {}
    for key, value in values.items():
        if (key := match(key, _OWN_KEYS) or key) in keyed:
            raise InputError(f'{source}"{key}" is given twice')
        keyed[key] = value
    return keyed


def _blocks(path: Path, within: tuple[Path, ...]) -> Iterator[tuple[str, list[Override], dict[str, Any]]]:
    """Each grid's source, keys and sweep. A file's keys yield to its own [[runs]], and win over included files."""
    source, top = f"{path}: ", _keyed(path)
    if path.resolve() in within:
        raise InputError(f"{source}this file includes itself")
    includes, runs = _listed(top.pop("include", [])), top.pop("runs", [])
    if not (isinstance(includes, list) and all(isinstance(name, str) for name in includes)):
        raise InputError(f"{source}include must be a list of suites")
    if not (isinstance(runs, list) and all(isinstance(block, dict) for block in runs)):
        raise InputError(f"{source}each table of runs needs two brackets, as [[runs]]")
    top = {key: value for key, value in top.items() if key not in ("name", "about", "lease_seconds")}
    shared, shared_sweep = _split(top, path, source)
    for name in includes:
        for where, values, sweep in _blocks(_find(name, path.parent, source), (*within, path.resolve())):
            yield where, [*values, *shared], sweep | shared_sweep
    for block in runs or ([] if includes else [{}]):
        values, sweep = _split(_keyed(block, source), path, source)
        swept, own = {key.lower() for key in sweep}, {each.key.lower() for each in values}
        inherited = {key: each for key, each in shared_sweep.items() if key.lower() not in own}
        yield source, [*(each for each in shared if each.key.lower() not in swept), *values], inherited | sweep


def _split(table: dict[str, Any], path: Path, source: str) -> tuple[list[Override], dict[str, Any]]:
    sweep = table.pop("sweep", {})
    if not isinstance(sweep, dict):
        raise InputError(f"{source}sweep must be a table of lists, such as sweep.c_train = [1, 10]")
    if isinstance(methods := _listed(table.get("methods")), list):  # a user's file lies beside the suite's
        table["methods"] = [str(path.parent / Path(m).expanduser()) if ".py:" in str(m) else m for m in methods]
    return from_pairs(list(table.items()), source), dict(flatten(sweep))


def _grid(source: str, values: Sequence[Override], sweep: dict[str, Any]) -> Grid:
    own = {each.key.lower(): each.value for each in values if each.key.lower() in _GRID_KEYS}
    settings = [each for each in values if each.key.lower() not in _GRID_KEYS]
    for key in ("methods", "tasks"):
        if key not in own:
            raise InputError(f'{source}these runs name no {key}; add {key} = ["..."]')
    fixed = {each.key.lower() for each in settings}
    for key in (*fixed, *map(str.lower, sweep)):
        if instead := _SET_BY_SUITES.get(key):
            raise InputError(f'{source}a suite takes "{instead}", outside the sweep, and not "{key}"')
    for key in sweep:
        if any(other == key.lower() or other.startswith(f"{key.lower()}.") for other in fixed):
            raise InputError(f'{source}"{key}" is swept, so it cannot also have one value')
    return _validated(Grid, {"source": source, **own, "settings": settings, "sweep": sweep}, source)


def _validated(section: type[Any], values: Mapping[str, Any], source: str) -> Any:
    try:
        return section.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(part for part in first["loc"] if isinstance(part, str))
        raise InputError(f"{source}{key}: {first['msg'].removeprefix('Value error, ')}") from None
