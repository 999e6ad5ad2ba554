"""Rehearsing a user's method before its run starts: one episode for each table, and two updates for each network."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from echelon.actors.behaviours import Mode, Start
from echelon.actors.lane import play_lane
from echelon.core.arrays import Array
from echelon.core.errors import InputError, several, unknown
from echelon.core.randomness import keyed
from echelon.core.remote import overdue
from echelon.core.signals import deadline
from echelon.envs.spaces import DiscreteActions
from echelon.envs.task import Envs, State, Step, Task
from echelon.learners.interfaces import Algorithm, Round, Transitions
from echelon.learners.network import Network, Setup, default_algorithm
from echelon.methods.method import Method
from echelon.methods.user_code import contained
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.config.machine import check_machine
from echelon.orchestration.config.needs import worker_needs
from echelon.policies.mlp import Arrays, Weights
from echelon.replay.episodes import Episodes
from echelon.replay.windows import cut_windows

_UNSEEDED = (
    "Draw random numbers from the `rng` that you are given or from a global generator, not from an unseeded "
    "generator or the clock, and keep nothing in a behaviour or a view from one call to the next"
)
_UNSAVED = (
    "Return all that its algorithm carries from update to update from `state`, with its optimiser's state and any "
    "generator's, and put it back in `restore`"
)


@dataclass
class _Rehearsal:
    """What one rehearsal gave, for comparing with another."""

    tables: dict[str, Episodes] = field(default_factory=dict)
    results: dict[str, Arrays] = field(default_factory=dict)  # in order, by what to say if they do not repeat

    def record(self, what: str, cure: str, arrays: Arrays) -> None:
        self.results[f"{what} differed between two trials with the same seed. {cure}"] = arrays


def rehearse(experiment: Experiment) -> None:
    """Refuses a view that reads a column which its table lacks, and code that gives other results the second time."""
    recipe = experiment.recipe
    timeout = experiment.settings.timeout_seconds
    with deadline(timeout, overdue(recipe.name, timeout)), contained():
        first = _rehearsal(experiment, disturbed=False)
        for name, network in experiment.method.networks.items():
            _check_columns(name, network, first.tables)
        if not all(task.repeatable for task in (experiment.task, *experiment.method.tasks.values())):
            return
        second = _rehearsal(experiment, disturbed=True)
    for complaint, arrays in first.results.items():
        if complaint in second.results and not _same(arrays, second.results[complaint]):
            raise InputError(f"{recipe.name} does not repeat: {complaint}")


def _check_columns(name: str, network: Network, tables: Mapping[str, Episodes]) -> None:
    cut = network.view.cut
    for table, share in network.mix.items():
        if not share or table not in tables:
            continue
        columns = tables[table].columns
        for column in (*cut.first, *cut.last, *cut.every, *cut.later):
            if column not in columns:
                raise InputError(
                    f"the view of network {name} reads a column that the behaviour of table {table} does not "
                    f"return: {unknown('column', column, columns)}"
                )


def _rehearsal(experiment: Experiment, disturbed: bool) -> _Rehearsal:
    """Rehearses as far as it gets: so little data can fail where a run would not, and a run names its own errors.

    A `disturbed` one does what a lost worker causes: it plays each episode again, and resumes from saved state.
    """
    rehearsal = _Rehearsal()
    recipe = experiment.recipe
    settings = experiment.settings
    try:
        check_machine(worker_needs(experiment, collectors=1, shards=1), processes=False)
    except InputError:  # memory might run out
        return rehearsal
    with _only_refusals():
        method = recipe.for_workers(recipe.build(settings, experiment.task), settings)
        algorithms = _algorithms(method)
        weights = {name: algorithm.publish() for name, algorithm in algorithms.items()}
        for name, arrays in weights.items():
            rehearsal.record(f"the initial weights of network {name}", _UNSEEDED, arrays)
        plays = 2 if disturbed else 1
        for table in method.tables * plays:
            rehearsal.tables[table] = _episode(experiment, method, table, weights)
            rehearsal.record(f"the first episode of table {table}", _UNSEEDED, rehearsal.tables[table].columns)
        for name, network in method.networks.items():
            batches = _update(network, algorithms[name], rehearsal.tables, weights, number=0)
            _check_rows(name, experiment.method.networks[name], batches)
            rehearsal.record(f"the first update of network {name}", _UNSEEDED, algorithms[name].publish())
        if disturbed:
            algorithms = _resumed(method, algorithms)
        for name, network in method.networks.items():
            _update(network, algorithms[name], rehearsal.tables, weights, number=1)
            rehearsal.record(f"network {name} after a resume", _UNSAVED, algorithms[name].publish())
            rehearsal.record(f"the state of network {name} after a resume", _UNSAVED, algorithms[name].state())
    return rehearsal


@contextmanager
def _only_refusals() -> Iterator[None]:
    """Ends the block quietly on any error but an `InputError`, such as that for a model of the wrong size."""
    try:
        yield
    except InputError:
        raise
    except Exception, SystemExit:
        return


def _resumed(method: Method, algorithms: Mapping[str, Algorithm]) -> dict[str, Algorithm]:
    resumed = _algorithms(method)
    for name, algorithm in algorithms.items():
        resumed[name].restore({key: np.array(array) for key, array in algorithm.state().items()})
    return resumed


def _algorithms(method: Method) -> dict[str, Algorithm]:
    algorithms = {}
    for networks in method.learners.values():
        shared: dict[Any, Any] = {}
        for name, network in networks.items():
            algorithms[name] = network.algorithm(network, Setup(keyed(0, "rehearsal", name), "cpu", shared))
    return algorithms


def _episode(experiment: Experiment, method: Method, table: str, weights: Weights) -> Episodes:
    start = Start(weights, Mode.EXPLORE, keyed(0, "rehearsal", table), range(1))
    if table in method.stages:
        return method.stages[table].source(start).episodes
    task = method.tasks.get(table, experiment.task)
    if table in method.datasets:
        return next(method.datasets[table].blocks(task))
    with closing(task.make(1)) as envs:
        return play_lane(task, _CheckedActions(envs, task, table), method.behaviours[table], start, 1).episodes


@dataclass(frozen=True)
class _CheckedActions(Envs):
    """Refuses an action that the task does not have, which an environment might take without a word."""

    envs: Envs
    task: Task
    table: str

    def reset(self, rng: np.random.Generator, evaluation: bool) -> State:
        return self.envs.reset(rng, evaluation)

    def step(self, action: Array, playing: Array) -> Step:
        space = self.task.actions
        if isinstance(space, DiscreteActions):
            if action.min() < 0 or action.max() >= space.count:
                self._refuse(f"the action {action.tolist()}", f"the actions 0 to {space.count - 1}", space.count)
        elif action.size != len(playing) * space.size:
            self._refuse(f"actions of size {action.size // len(playing)}", f"actions of size {space.size}", space.size)
        return self.envs.step(action, playing)

    def _refuse(self, given: str, wanted: str, outputs: int) -> None:
        raise InputError(
            f"the behaviour of table {self.table} gave {given}, but {self.task.name} has {wanted}. "
            f"The part of a network that acts must have {several(outputs, 'output')}"
        )


def _update(
    network: Network, algorithm: Algorithm, tables: Mapping[str, Episodes], weights: Weights, number: int
) -> Any:
    """Makes one update, on a batch from the table with the largest share. Returns that batch."""
    episodes = tables[max(network.mix, key=network.mix.__getitem__)]
    rng = keyed(0, "rehearsal", number)
    cut = network.view.cut
    batch = network.settings.batch
    rows = episodes.starts(cut.at_decisions)
    if not network.settings.on_policy:
        rows = rng.choice(rows, batch * network.members)
    batches = network.view(cut_windows(episodes.columns, rows, rng.random(len(rows)), cut), weights, rng)
    if network.settings.on_policy:
        batches = Round(batches, rng.integers(len(rows), size=(1, batch)))
    algorithm.update(batches, number, rng)
    return batches


def _check_rows(name: str, network: Network, batches: Any) -> None:
    """Refuses a view that adds or drops transitions, if its algorithm does an update for every `batch` of them."""
    from echelon.learners.algorithms.base import TorchAlgorithm  # loads torch

    cuts_batches = getattr(network.algorithm, "minibatches", None) is TorchAlgorithm.minibatches
    if not (isinstance(batches, Transitions) and (cuts_batches or network.algorithm is default_algorithm)):
        return
    windows = network.settings.batch * network.members
    if len(batches.reward) != windows:
        raise InputError(
            f"the view of network {name} made {len(batches.reward)} transitions from {windows} windows, which would "
            "change the number of updates. Return one for each window, and replace some where you would add others"
        )


def _same(one: Arrays, other: Arrays) -> bool:
    """Compares within rounding, which can depend on where an array lies in memory."""
    if {name: array.shape for name, array in one.items()} != {name: array.shape for name, array in other.items()}:
        return False
    return all(np.allclose(one[name], other[name], rtol=1e-4, atol=1e-6, equal_nan=True) for name in one)
