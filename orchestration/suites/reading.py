"""Reading a suite's file: grids of methods × tasks × swept settings × seeds.

Each table of the file becomes a list of axes. Laying the tables over each other gives a grid for each [[runs]], and
the product of a grid's axes gives its configurations. A `source` is a file's name and a colon, to begin a message.
"""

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
from echelon.orchestration.config.overrides import Override, blame_files, from_pairs, resolve
from echelon.orchestration.config.toml import read_toml

MOST_RUNS = 20_000
_NEARLY = 0.8  # the similarity, as difflib counts it, from which a key is taken for a misspelling
SHIPPED = Path(__file__).with_name("shipped")
# Settings that a suite sets by itself, each with the key to give instead.
_SET_BY_SUITES = {"seed": "seeds", "population_size": "population", "population_slot": "population"}
_WHOLE = TypeAdapter[int](Whole, config={"defer_build": True})

Axis = list[list[Override]]  # the choices of a sweep, or one choice for the keys that have one value


def _seeds(value: Any) -> Any:
    """Reads a list of seeds, or a count of them."""
    is_list = "," in value if isinstance(value, str) else isinstance(value, Iterable)
    if is_list:
        return listed(value)
    count = _WHOLE.validate_python(value)
    if count > MOST_RUNS:
        raise ValueError(f"a suite may have at most {MOST_RUNS:,} runs")
    return list(range(count))


Names = Annotated[list[str], Field(min_length=1), BeforeValidator(listed)]


class _GridKeys(WorkerCounts):
    methods: Names = Field(default=[])
    tasks: Names = Field(default=[])
    seeds: Annotated[list[Whole], Field(min_length=1), BeforeValidator(_seeds)] = Field(default=[0])
    population: bool = False


class Grid(_GridKeys):
    """Every combination of some methods, tasks, seeds and swept settings."""

    source: str  # for messages
    axes: list[Axis]

    @property
    def size(self) -> int:
        """The number of runs."""
        return len(self.methods) * len(self.tasks) * len(self.seeds) * math.prod(map(len, self.axes))

    def configurations(self) -> Iterator[tuple[str, str, list[Override]]]:
        """Yields each method and task, with each combination of the swept values."""
        for method, task, *choices in product(self.methods, self.tasks, *self.axes):
            yield method, task, list(chain(*choices))


class _SuiteKeys(Section):
    name: str
    about: str = ""
    lease_seconds: Annotated[Positive, Field(ge=1, le=600)] = 30


class Suite(_SuiteKeys):
    """A suite as it was read. No run has been checked yet, and it can be sent to a cluster as JSON."""

    grids: list[Grid]


OWN_KEYS = (*_SuiteKeys.model_fields, "include", "runs", "sweep", *_GridKeys.model_fields)


def shipped() -> dict[str, Path]:
    """Returns the files of the suites that come with Echelon, by name."""
    return {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}


def read_suite(typed: str, pairs: Sequence[tuple[str, Any]] = ()) -> Suite:
    """Reads a shipped suite or a file. The `pairs` from a command or a call win over all that is in it."""
    path = _find(typed, Path(), source="")
    command = _command_table(pairs)
    top = _read(path)
    suite_keys = [Override("name", path.stem), *_pop_suite_keys(top, f"{path}: "), *_pop_suite_keys(command, "")]
    command_axes = _axes(command, Path(), source="")
    grids = [_grid(source, _over(command_axes, axes)) for source, axes in _grid_axes(path, top, included_by=())]
    suite = Suite(**dict(blame_files(partial(resolve, _SuiteKeys, []), suite_keys)), grids=grids)
    size = sum(grid.size for grid in grids)
    if size > MOST_RUNS:
        raise InputError(f"{path}: this suite has {size:,} runs, past the limit of {MOST_RUNS:,}; split it")
    return suite


def misspelt(key: str) -> str | None:
    """Returns a message if a key is nearly one of a suite's own, and otherwise None."""
    return unknown("key", key, OWN_KEYS) if get_close_matches(key.lower(), OWN_KEYS, cutoff=_NEARLY) else None


# From files to tables


def _find(typed: str, folder: Path, source: str) -> Path:
    if name := match(typed, shipped()):
        return shipped()[name]
    path = folder / expanded(typed)
    if path.is_file():
        return path
    cause = f"there is no file {path}" if path.suffix.lower() == ".toml" else unknown("suite", typed, shipped())
    raise InputError(source + cause)


def _read(path: Path) -> dict[str, Any]:
    return _own_keys_in_lower_case(read_toml(path), f"{path}: ")


def _command_table(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """Returns a command's settings as a file would have them, with each sweep.KEY inside one table `sweep`."""
    table = _own_keys_in_lower_case({override.key: override.value for override in from_pairs(pairs)}, source="")
    swept = [key for key in table if key.lower().startswith("sweep.")]
    sweep = {key.partition(".")[2]: table.pop(key) for key in swept}
    table.setdefault("sweep", sweep)
    return table


def _own_keys_in_lower_case(table: Mapping[str, Any], source: str) -> dict[str, Any]:
    spelled: dict[str, Any] = {}
    for typed, value in table.items():
        key = match(typed, OWN_KEYS) or typed
        if key in spelled:
            raise InputError(f'{source}"{key}" is given twice')
        spelled[key] = value
    return spelled


def _pop_suite_keys(table: dict[str, Any], source: str) -> list[Override]:
    """Takes out the keys that are about the whole suite, and about no run."""
    return [Override(key, table.pop(key), source) for key in _SuiteKeys.model_fields if key in table]


# From tables to axes


def _grid_axes(path: Path, table: Mapping[str, Any], included_by: tuple[Path, ...]) -> Iterator[tuple[str, list[Axis]]]:
    """Yields each grid's source and axes. A file's keys yield to its own [[runs]], and win over included files."""
    source = f"{path}: "
    if path.resolve() in included_by:
        raise InputError(f"{source}this file includes itself")
    top = {key: value for key, value in table.items() if key not in _SuiteKeys.model_fields}
    includes = _checked_includes(top.pop("include", []), source)
    runs = top.pop("runs", [])
    if not (isinstance(runs, list) and all(isinstance(each, dict) for each in runs)):
        raise InputError(f"{source}each table of runs needs two brackets, as [[runs]]")
    if not runs and not includes:
        runs = [{}]  # the file's own keys are its only grid
    shared = _axes(top, path.parent, source)
    for name in includes:
        included = _find(name, path.parent, source)
        for its_source, axes in _grid_axes(included, _read(included), (*included_by, path.resolve())):
            yield its_source, _over(shared, axes)
    for run_table in runs:
        own = _axes(_own_keys_in_lower_case(run_table, source), path.parent, source)
        yield source, _over(own, shared)


def _checked_includes(value: Any, source: str) -> list[str]:
    includes = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str) for name in includes):
        raise InputError(f"{source}include must be a list of suites")
    return includes


def _axes(table: dict[str, Any], folder: Path, source: str) -> list[Axis]:
    """Returns the axes of one table, no two of which may give the same key."""
    sweep = table.pop("sweep", {})
    if not isinstance(sweep, dict):
        raise InputError(f"{source}sweep must be a table of lists, such as sweep.c_train = [1, 10]")
    if source and table.get("methods"):
        table["methods"] = _methods_found_from(folder, table["methods"])
    axes: list[Axis] = [[[override]] for override in from_pairs(list(table.items()), source, folder)]
    for key, values in flatten(sweep):
        axis = _swept_axis(key, values, folder, source)
        if repeated := _keys([axis]) & _keys(axes):
            raise InputError(f'{source}"{min(repeated)}" is swept, so it cannot be given again')
        axes.append(axis)
    for key in _keys(axes):
        if key in _SET_BY_SUITES:
            raise InputError(f'{source}a suite takes "{_SET_BY_SUITES[key]}", outside the sweep, and not "{key}"')
        if key in OWN_KEYS and key not in _GridKeys.model_fields:
            raise InputError(f'{source}"{key}" belongs at the top of a suite\'s file')
    return axes


def _methods_found_from(folder: Path, methods: Any) -> list[Any]:
    """Returns a list of methods, in which the path of a user's file starts from the suite's folder."""

    def is_users(method: Any) -> bool:
        return ".py:" in str(method)

    if not isinstance(methods, list):
        methods = [methods] if is_users(methods) else listed(methods)  # a path may hold a comma
    return [str(folder / expanded(method)) if is_users(method) else method for method in methods]


def _swept_axis(key: str, values: Any, folder: Path, source: str) -> Axis:
    if match(key, _GridKeys.model_fields):
        raise InputError(f'{source}"{key}" belongs outside the sweep')
    if not (isinstance(values, list | tuple) and values):
        raise InputError(f"{source}sweep.{key} must be a list of at least 1 item, such as [1, 10], not {values!r}")
    return [from_pairs([(key, value)], source, folder) for value in values]


def _keys(axes: Sequence[Axis]) -> set[str]:
    """Returns the keys that any choice of these axes gives, in lower case."""
    return {override.key.lower() for choice in chain(*axes) for override in choice}


def _keys_of_every_choice(axis: Axis) -> set[str]:
    by_choice = [{override.key.lower() for override in choice} for choice in axis]
    return set.intersection(*by_choice)


def _over(upper: list[Axis], lower: list[Axis]) -> list[Axis]:
    """Lays some axes over others. Later keys win, so a lower axis is dropped if nothing of it would be left."""
    covered = {key for axis in upper for key in _keys_of_every_choice(axis)}
    return [*(axis for axis in lower if not _keys([axis]) <= covered), *upper]


# From axes to a grid


def _grid(source: str, axes: list[Axis]) -> Grid:
    of_grid = [axis for axis in axes if _keys([axis]) & _GridKeys.model_fields.keys()]
    of_settings = [axis for axis in axes if axis not in of_grid]
    overrides = [axis[0][0] for axis in of_grid]  # these cannot be swept, so each has one choice of one key
    keys = blame_files(partial(resolve, _GridKeys, []), overrides)
    for key in ("methods", "tasks"):
        if not getattr(keys, key):
            hints = filter(None, map(misspelt, sorted(_keys(of_settings))))
            raise InputError("; ".join([f'{source}these runs name no {key}, as in {key} = ["..."]', *hints]))
    return Grid(**dict(keys), source=source, axes=of_settings)
