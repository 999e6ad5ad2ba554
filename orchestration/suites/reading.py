"""Reading a suite's file: grids of methods × tasks × swept settings × seeds."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter

from echelon.core.errors import InputError, match, unknown
from echelon.core.settings import Positive, Section, Whole, flatten, listed
from echelon.core.storage import expanded
from echelon.orchestration.config.limits import WorkerCounts
from echelon.orchestration.config.overrides import Override, blaming, from_pairs, resolve
from echelon.orchestration.config.toml import read_toml

MOST_RUNS = 20_000
SHIPPED = Path(__file__).with_name("shipped")
_SET_BY_SUITES = {"seed": "seeds", "population_size": "population", "population_slot": "population"}
_WHOLE = TypeAdapter[int](Whole, config={"defer_build": True})

Axis = list[list[Override]]  # the choices of a sweep, or one choice for the keys that have one value


def _counted(value: Any) -> Any:
    if "," in value if isinstance(value, str) else isinstance(value, Iterable):
        return listed(value)
    if (count := _WHOLE.validate_python(value)) > MOST_RUNS:
        raise ValueError(f"a suite may have at most {MOST_RUNS:,} runs")
    return list(range(count))


Names = Annotated[list[str], Field(min_length=1), BeforeValidator(listed)]


class _GridKeys(WorkerCounts):
    methods: Names = Field(default=[])
    tasks: Names = Field(default=[])
    seeds: Annotated[list[Whole], Field(min_length=1), BeforeValidator(_counted)] = Field(default=[0])
    population: bool = False


class Grid(_GridKeys):
    source: str  # for messages
    axes: list[Axis]

    @property
    def size(self) -> int:
        return len(self.methods) * len(self.tasks) * len(self.seeds) * math.prod(map(len, self.axes))

    def configurations(self) -> Iterator[tuple[str, str, list[Override]]]:
        """Each method and task, with each combination of the swept values."""
        for method, task, *choices in product(self.methods, self.tasks, *self.axes):
            yield method, task, list(chain(*choices))


class _SuiteKeys(Section):
    name: str
    about: str = ""
    lease_seconds: Annotated[Positive, Field(ge=1, le=600)] = 30


class Suite(_SuiteKeys):
    grids: list[Grid]


OWN_KEYS = (*_SuiteKeys.model_fields, "include", "runs", "sweep", *_GridKeys.model_fields)


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}


def read_suite(typed: str, pairs: Sequence[tuple[str, Any]] = ()) -> Suite:
    """A shipped suite or a file, under settings from the command line."""
    path = _find(typed, Path(), "")
    given = _keyed({each.key: each.value for each in from_pairs(pairs)}, "")
    given.setdefault("sweep", {key[6:]: given.pop(key) for key in list(given) if key.lower().startswith("sweep.")})
    own = [Override("name", path.stem, "")]
    top = _read(path)
    for table, source in ((top, f"{path}: "), (given, "")):
        own += [Override(key, table.pop(key), source) for key in _SuiteKeys.model_fields if key in table]
    command = _axes(given, Path(), "")
    grids = [_grid(source, _over(command, axes)) for source, axes in _blocks(path, top, ())]
    suite = Suite(**dict(blaming(partial(resolve, _SuiteKeys, []), own)), grids=grids)
    if (size := sum(grid.size for grid in grids)) > MOST_RUNS:
        raise InputError(f"{path}: this suite has {size:,} runs, past the limit of {MOST_RUNS:,}; split it")
    return suite


def _find(typed: str, folder: Path, source: str) -> Path:
    path = folder / expanded(typed)
    if name := match(typed, shipped()):
        return shipped()[name]
    if path.is_file():
        return path
    cause = f"there is no file {path}" if path.suffix.lower() == ".toml" else unknown("suite", typed, shipped())
    raise InputError(source + cause)


def _keyed(table: Mapping[str, Any], source: str) -> dict[str, Any]:
    """With the suite's own keys in lower case."""
    keyed: dict[str, Any] = {}
    for key, value in table.items():
        if (key := match(key, OWN_KEYS) or key) in keyed:
            raise InputError(f'{source}"{key}" is given twice')
        keyed[key] = value
    return keyed


def _read(path: Path) -> dict[str, Any]:
    return _keyed(read_toml(path), f"{path}: ")


def _blocks(path: Path, table: Mapping[str, Any], within: tuple[Path, ...]) -> Iterator[tuple[str, list[Axis]]]:
    """Each grid's source and keys. A file's keys yield to its own [[runs]], and win over included files."""
    source = f"{path}: "
    if path.resolve() in within:
        raise InputError(f"{source}this file includes itself")
    top = {key: value for key, value in table.items() if key not in _SuiteKeys.model_fields}
    includes, runs = top.pop("include", []), top.pop("runs", [])
    includes = includes if isinstance(includes, list) else [includes]
    if not all(isinstance(name, str) for name in includes):
        raise InputError(f"{source}include must be a list of suites")
    if not (isinstance(runs, list) and all(isinstance(block, dict) for block in runs)):
        raise InputError(f"{source}each table of runs needs two brackets, as [[runs]]")
    shared = _axes(top, path.parent, source)
    for name in includes:
        included = _find(name, path.parent, source)
        for where, axes in _blocks(included, _read(included), (*within, path.resolve())):
            yield where, _over(shared, axes)
    for block in runs or ([] if includes else [{}]):
        yield source, _over(_axes(_keyed(block, source), path.parent, source), shared)


def _axes(table: dict[str, Any], folder: Path, source: str) -> list[Axis]:
    """Those of one table, in which no two may give the same key."""
    if not isinstance(sweep := table.pop("sweep", {}), dict):
        raise InputError(f"{source}sweep must be a table of lists, such as sweep.c_train = [1, 10]")
    if source and (methods := table.get("methods")):  # a user's file lies beside the suite's
        methods = methods if isinstance(methods, list) else [methods] if ".py:" in str(methods) else listed(methods)
        table["methods"] = [str(folder / expanded(each)) if ".py:" in str(each) else each for each in methods]
    axes = [[[each]] for each in from_pairs(list(table.items()), source, folder)]
    for key, values in flatten(sweep):
        if match(key, _GridKeys.model_fields):
            raise InputError(f'{source}"{key}" belongs outside the sweep')
        if not (isinstance(values, list | tuple) and values):
            raise InputError(f"{source}sweep.{key} must be a list of at least 1 item, such as [1, 10], not {values!r}")
        axis = [from_pairs([(key, value)], source, folder) for value in values]
        for twice in _keys(*axis) & _keys(*chain(*axes)):
            raise InputError(f'{source}"{twice}" is swept, so it cannot be given again')
        axes.append(axis)
    for key in _keys(*chain(*axes)):
        if instead := _SET_BY_SUITES.get(key):
            raise InputError(f'{source}a suite takes "{instead}", outside the sweep, and not "{key}"')
        if key in OWN_KEYS and key not in _GridKeys.model_fields:
            raise InputError(f'{source}"{key}" belongs at the top of a suite\'s file')
    return axes


def _keys(*choices: list[Override]) -> set[str]:
    return {each.key.lower() for choice in choices for each in choice}


def _over(upper: list[Axis], lower: list[Axis]) -> list[Axis]:
    """Later keys win, so a lower axis is dropped if nothing of it would be left."""
    always = {key for axis in upper for key in set.intersection(*map(_keys, axis))}
    return [*(axis for axis in lower if not _keys(*axis) <= always), *upper]


def _grid(source: str, axes: list[Axis]) -> Grid:
    own = [axis for axis in axes if _keys(*axis) & _GridKeys.model_fields.keys()]
    keys = blaming(partial(resolve, _GridKeys, []), [axis[0][0] for axis in own])
    axes = [axis for axis in axes if axis not in own]
    for key in ("methods", "tasks"):
        if not getattr(keys, key):
            hints = "".join(f"; {hint}" for each in sorted(_keys(*chain(*axes))) if (hint := misspelt(each)))
            raise InputError(f'{source}these runs name no {key}, as in {key} = ["..."]{hints}')
    return Grid(**dict(keys), source=source, axes=axes)


def misspelt(key: str) -> str | None:
    """A message, if a key is nearly one of a suite's own."""
    return unknown("key", key, OWN_KEYS) if get_close_matches(key.lower(), OWN_KEYS, cutoff=0.8) else None
