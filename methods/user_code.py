"""Making a user's own code repeat, also where it draws from torch's, NumPy's or Python's global generator.

Each call of a user's behaviour, stage, view or algorithm has those generators to itself, and finds them seeded from
the keyed generator that the call is given. Built-in parts use none of them, and are not wrapped.
"""

import hashlib
import io
import pickle
import random
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from echelon.actors.behaviours import Act, Behaviour, Start
from echelon.actors.lane import Played
from echelon.actors.stages import Stage
from echelon.core.arrays import Array
from echelon.core.errors import InputError, RunError
from echelon.core.randomness import GLOBAL_GENERATORS, global_generators_restored, keyed
from echelon.envs.task import State
from echelon.learners.interfaces import Algorithm, View
from echelon.learners.network import Network, Setup, default_algorithm
from echelon.methods.method import Method
from echelon.methods.own_models import OwnModels, has_own_models
from echelon.policies.mlp import Arrays, Weights
from echelon.replay.windows import Windows, WindowSpec

_STUCK_SECONDS = 60
_BUILT_IN_PACKAGES = {"echelon", "builtins", "collections", "copyreg", "functools", "numpy", "types"}
_NEWEST_UPDATE = "echelon.newest_update"  # in the state of a user's algorithm


@contextmanager
def seeded(*key: object, threads: int = 1) -> Iterator[None]:
    """Runs a user's code, with global generators that follow from `key`. Outside a worker, add `contained`."""
    from echelon.learners.torch_state import fresh_torch, set_own_threads  # the code may be about to import torch

    # Three seeds, since the three generators are the same Mersenne Twister.
    for_python, for_numpy, for_torch = struct.unpack_from("<3I", hashlib.sha256(repr(key).encode()).digest())
    with GLOBAL_GENERATORS, fresh_torch(for_torch):
        set_own_threads(threads)
        random.seed(for_python)
        np.random.seed(for_numpy)
        yield


@contextmanager
def contained() -> Iterator[None]:
    """Puts back what `seeded` leaves changed. That costs too much for each step, so a worker does without."""
    from echelon.learners.torch_state import own_threads_restored

    if not GLOBAL_GENERATORS.acquire(timeout=_STUCK_SECONDS):
        raise RunError(
            f"a call of a method's code has run for over {_STUCK_SECONDS} s on another thread, and holds the global "
            "random generators; if it is stuck, start Python again"
        )
    try:
        with global_generators_restored(), own_threads_restored():
            yield
    finally:
        GLOBAL_GENERATORS.release()


def _key_of(rng: np.random.Generator) -> int:
    """Returns a number that follows from a keyed generator. Drawing one would change what the user's code draws."""
    return rng.bit_generator.state["state"]["state"]


class _OwnCodeFinder(pickle.Pickler):
    """Looks for a user's code in an object, by pickling it, which visits every class and function that it holds."""

    found = False

    def persistent_id(self, obj: object) -> str | None:
        if not isinstance(obj, type | FunctionType):
            return None
        self.found |= str(obj.__module__).partition(".")[0] not in _BUILT_IN_PACKAGES
        return obj.__name__


def holds_own_code(part: object) -> bool:
    """Returns whether a part of a method holds a class or function from outside Echelon, NumPy and Python."""
    finder = _OwnCodeFinder(io.BytesIO())
    try:
        finder.dump(part)
    except Exception:  # every built-in part can be pickled
        return True
    return finder.found


@dataclass(frozen=True)
class SeededBehaviour:
    """A user's behaviour, which finds the global generators seeded anew at each step."""

    behaviour: Behaviour

    def begin(self, start: Start) -> Act:
        key = _key_of(start.rng)
        with seeded(key, "begin"):
            act = self.behaviour.begin(start)

        def seeded_act(step: int, state: State) -> Mapping[str, Array]:
            with seeded(key, "act", step):
                return act(step, state)

        return seeded_act


@dataclass(frozen=True)
class _WithOwnModels:
    """A behaviour that can run the user's modules. It is seeded if it holds or may run any code of the user's."""

    behaviour: Behaviour
    models: OwnModels
    own_code: bool

    def begin(self, start: Start) -> Act:
        if not (self.own_code or has_own_models(start.weights)):
            return self.behaviour.begin(start)
        return SeededBehaviour(self.behaviour).begin(replace(start, weights=self.models.attach(start.weights)))


@dataclass(frozen=True)
class ContainedBehaviour:
    """A behaviour that leaves the global generators as it found them, for use in a user's own loop."""

    behaviour: Behaviour

    def begin(self, start: Start) -> Act:
        with contained():
            act = self.behaviour.begin(start)
        return contained()(act)


@dataclass(frozen=True)
class _SeededSource:
    source: Callable[[Start], Played]
    models: OwnModels

    def __call__(self, start: Start) -> Played:
        with seeded(_key_of(start.rng), "stage"):
            return self.source(replace(start, weights=self.models.attach(start.weights)))


@dataclass(frozen=True)
class _SeededView:
    view: View
    threads: int
    models: OwnModels

    @property
    def cut(self) -> WindowSpec:
        return self.view.cut

    @property
    def sizes(self) -> tuple[int, int]:
        return self.view.sizes

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Any:
        with seeded(_key_of(rng), "view", threads=self.threads):
            return self.view(windows, self.models.attach(weights), rng)


class _SeededAlgorithm:
    """A user's algorithm, each call of which finds the global generators seeded from the newest update's number."""

    def __init__(self, network: Network, setup: Setup, threads: int) -> None:
        self._key = _key_of(setup.rng)
        self._threads = threads
        self._newest_update = -1  # so that `publish` draws other numbers after each burst, and the same after a resume
        with self._seeded("initial"):
            self.algorithm = network.algorithm(network, setup)

    def _seeded(self, call: str) -> AbstractContextManager[None]:
        return seeded(self._key, call, self._newest_update, threads=self._threads)

    def update(self, batches: Any, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        self._newest_update = first_update
        with self._seeded("update"):
            return self.algorithm.update(batches, first_update, rng)

    def publish(self) -> Arrays:
        with self._seeded("publish"):
            return _copies(self.algorithm.publish())

    def state(self) -> Arrays:
        with self._seeded("state"):
            return {**self.algorithm.state(), _NEWEST_UPDATE: np.array([self._newest_update])}

    def restore(self, state: Arrays) -> None:
        own = dict(state)
        self._newest_update = int(own.pop(_NEWEST_UPDATE, [-1])[0])
        with self._seeded("restore"):
            self.algorithm.restore(own)


def _copies(arrays: Arrays) -> Arrays:
    """Copies arrays. `tensor.numpy()` shares its memory, so a collector on another thread would see it change."""
    return {name: np.array(array) for name, array in arrays.items()}


def _has_own_algorithm(network: Network) -> bool:
    return network.model is not None or holds_own_code(network.algorithm)


def module_of(algorithm: Algorithm) -> Any:
    """Returns the torch module that an algorithm publishes, or None. The algorithm may be a `seeded_method`'s."""
    own = algorithm.algorithm if isinstance(algorithm, _SeededAlgorithm) else algorithm
    return getattr(own, "published_module", None)


def _published_module(method: Method, seed: int, name: str) -> Any:
    """Makes a network's module as its learner does, after the networks that it may share something with."""
    networks = next(networks for networks in method.learners.values() if name in networks)
    shared: dict[Any, Any] = {}
    with contained():
        algorithms = {
            each: _SeededAlgorithm(network, Setup(keyed(seed, "initial", each), "cpu", shared), threads=1)
            for each, network in networks.items()
        }
    module = module_of(algorithms[name])
    if module is None:
        raise InputError(f"the algorithm of network {name} publishes a torch module, but has no `published_module`")
    return module


class _Seeding:
    """Wraps the parts of one method. If it has an algorithm of the user's, any part may come to run its module."""

    def __init__(self, method: Method, threads: int, seed: int) -> None:
        self._threads = threads
        self._models = OwnModels(partial(_published_module, method, seed))
        self._may_run_modules = any(map(_has_own_algorithm, method.networks.values()))

    def behaviour(self, behaviour: Behaviour) -> Behaviour:
        own_code = holds_own_code(behaviour)
        return _WithOwnModels(behaviour, self._models, own_code) if own_code or self._may_run_modules else behaviour

    def stage(self, stage: Stage) -> Stage:
        if self._may_run_modules or holds_own_code(stage.source):
            return replace(stage, source=_SeededSource(stage.source, self._models))
        return stage

    def network(self, network: Network) -> Network:
        threads = self._threads
        own_algorithm = _has_own_algorithm(network)

        def algorithm(_: Network, setup: Setup) -> Algorithm:
            # It gets the network as the user declared it, with the user's own view.
            return _SeededAlgorithm(network, setup, threads) if own_algorithm else network.algorithm(network, setup)

        view = network.view
        if self._may_run_modules or holds_own_code(view):
            view = _SeededView(view, threads, self._models)
        if network.algorithm is default_algorithm and not own_algorithm:  # a population batches no other
            return replace(network, view=view)
        return replace(network, view=view, algorithm=algorithm)


def seeded_method(method: Method, threads: int, seed: int) -> Method:
    """Returns the method of the run with this `seed`, with each part that holds or runs a user's code wrapped.

    Its learners have so many `threads`.
    """
    wrap = _Seeding(method, threads, seed)
    return replace(
        method,
        behaviours={table: wrap.behaviour(behaviour) for table, behaviour in method.behaviours.items()},
        learners={
            learner: {name: wrap.network(network) for name, network in networks.items()}
            for learner, networks in method.learners.items()
        },
        agents={name: replace(each, behaviour=wrap.behaviour(each.behaviour)) for name, each in method.agents.items()},
        stages={table: wrap.stage(stage) for table, stage in method.stages.items()},
    )
