"""Reading a suite's file: grids of methods × tasks × swept settings × seeds."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple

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
    if isinstance(value, str) and re.fullmatch(r"[\d\s,]+", value):
        value = value.split(",") if "," in value else int(value)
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
    lease_seconds: Annotated[Positive, Field(ge=1, le=600)] = 30
    grids: list[Grid]


_GRID_KEYS = ("methods", "tasks", "seeds", "population", "collectors", "shards")
OWN_KEYS = ("name", "about", "lease_seconds", "include", "runs", "sweep", *_GRID_KEYS)


class _Layer(NamedTuple):
    """The keys of one table: those with one value, and those that are swept."""

    values: list[Override]
    sweep: dict[str, Any]

    def over(self, lower: _Layer) -> _Layer:
        """A key that this layer gives, in either way, replaces what the lower one says of it."""
        fixed = [each.key for each in self.values]
        return _Layer(
            [*(each for each in lower.values if not _among(each.key, self.swept)), *self.values],
            {k: v for k, v in lower.sweep.items() if not _among(k, [*fixed, *self.sweep])} | self.sweep,
        )

    @property
    def swept(self) -> list[str]:
        """With the keys inside swept tables."""
        lists = {key: values if isinstance(values, list) else [] for key, values in self.sweep.items()}
        return [inner for key, values in lists.items() for value in values for inner, _ in flatten({key: value})]


def _among(key: str, others: Sequence[str]) -> bool:
    return any(f"{other}.".lower().startswith(f"{key}.".lower()) for other in others)


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}


def read_suite(typed: str, pairs: Sequence[tuple[str, Any]] = ()) -> Suite:
    """A shipped suite or a file, under settings from the command line."""
    path = _find(typed, Path(), "")
    given = from_pairs(pairs)
    own = {key: value for key, value in _keyed(path).items() if key in ("name", "lease_seconds")}
    own |= {each.key.lower(): each.value for each in given if each.key.lower() in ("name", "lease_seconds")}
    swept = {each.key[6:]: each.value for each in given if each.key.lower().startswith("sweep.")}
    given = [each for each in given if each.key.lower() not in own and each.key[6:] not in swept]
    grids = [_grid(source, _Layer(given, swept).over(layer)) for source, layer in _blocks(path, ())]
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
        if (key := match(key, OWN_KEYS) or key) in keyed:
            raise InputError(f'{source}"{key}" is given twice')
        keyed[key] = value
    return keyed


def _blocks(path: Path, within: tuple[Path, ...]) -> Iterator[tuple[str, _Layer]]:
    """Each grid's source and keys. A file's keys yield to its own [[runs]], and win over included files."""
    source, top = f"{path}: ", _keyed(path)
    if path.resolve() in within:
        raise InputError(f"{source}this file includes itself")
    includes, runs = _listed(top.pop("include", [])), top.pop("runs", [])
    if not (isinstance(includes, list) and all(isinstance(name, str) for name in includes)):
        raise InputError(f"{source}include must be a list of suites")
    if not (isinstance(runs, list) and all(isinstance(block, dict) for block in runs)):
        raise InputError(f"{source}each table of runs needs two brackets, as [[runs]]")
    top = {key: value for key, value in top.items() if key not in ("name", "about", "lease_seconds")}
    shared = _split(top, path, source)
    for name in includes:
        for where, layer in _blocks(_find(name, path.parent, source), (*within, path.resolve())):
            yield where, shared.over(layer)
    for block in runs or ([] if includes else [{}]):
        yield source, _split(_keyed(block, source), path, source).over(shared)


def _split(table: dict[str, Any], path: Path, source: str) -> _Layer:
    sweep = table.pop("sweep", {})
    if not isinstance(sweep, dict):
        raise InputError(f"{source}sweep must be a table of lists, such as sweep.c_train = [1, 10]")
    if isinstance(methods := _listed(table.get("methods")), list):  # a user's file lies beside the suite's
        table["methods"] = [str(path.parent / Path(m).expanduser()) if ".py:" in str(m) else m for m in methods]
    return _Layer(from_pairs(list(table.items()), source), dict(flatten(sweep)))


def _grid(source: str, layer: _Layer) -> Grid:
    values, sweep = layer
    own = {each.key.lower(): each.value for each in values if each.key.lower() in _GRID_KEYS}
    settings = [each for each in values if each.key.lower() not in _GRID_KEYS]
    for key in ("methods", "tasks"):
        if key not in own:
            hints = "".join(f"; {hint}" for each in settings if (hint := misspelt(each.key)))
            raise InputError(f'{source}these runs name no {key}, as in {key} = ["..."]{hints}')
    fixed = {each.key.lower() for each in settings}
    for key in (*fixed, *map(str.lower, sweep)):
        if instead := _SET_BY_SUITES.get(key):
            raise InputError(f'{source}a suite takes "{instead}", outside the sweep, and not "{key}"')
    for key in sweep:
        if key.lower() in _GRID_KEYS:
            raise InputError(f'{source}"{key}" belongs outside the sweep')
    for key in layer.swept:
        if key.lower() in fixed:
            raise InputError(f'{source}"{key}" is swept, so it cannot also have one value')
    return _validated(Grid, {"source": source, **own, "settings": settings, "sweep": sweep}, source)


def misspelt(key: str) -> str | None:
    """A message, if a key is nearly one of a suite's own."""
    return unknown("key", key, OWN_KEYS) if get_close_matches(key.lower(), OWN_KEYS, cutoff=0.8) else None


def _validated(section: type[Any], values: Mapping[str, Any], source: str) -> Any:
    try:
        return section.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(part for part in first["loc"] if isinstance(part, str))
        raise InputError(f"{source}{key}: {first['msg'].removeprefix('Value error, ')}") from None
