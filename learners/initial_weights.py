"""The weights that a network takes from another run, as the value of its setting `init`."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from echelon.core.data_file import FileContent
from echelon.core.errors import InputError
from echelon.learners.averages import without_average
from echelon.learners.interfaces import Algorithm
from echelon.policies.mlp import Arrays
from echelon.runs.checkpoints import deserialise, serialise

ONLY_AS_A_SETTING = "Give `init` as a setting of the run, as in --set low.init=RUN, and not in the method's code"
_INDEX = "echelon.index"  # the group that holds a JSON text. No network's name has a dot
_AVERAGE = ".average"  # after a network's name, the group that holds its averaged weights
_COUNTERS = ("mixer", "echelon.newest_update")  # which Echelon stores beside an algorithm's state
_ONLINE = ".online."  # in a state's key, between the name of a part and that of its weights


class StoredNetwork(NamedTuple):
    """A network of another run."""

    state: Arrays  # without its optimisers and counters
    traits: Mapping[str, Any]  # what its weights depend on
    average: Arrays  # of its published weights, or nothing if it kept none


@dataclass(frozen=True)
class InitialWeights(FileContent):
    """Some networks of another run as one safetensors file, which also tells which network starts from which."""

    suffix = ".safetensors"

    @staticmethod
    def packed(name: str, networks: Mapping[str, StoredNetwork], taken: Mapping[str, str]) -> InitialWeights:
        """Packs the other run's `networks`. `taken` gives the name of one of them for each network that gets one."""
        index = {"taken": taken, "traits": {name: network.traits for name, network in networks.items()}}
        text = np.frombuffer(json.dumps(index, sort_keys=True).encode(), np.uint8)
        states = {name: network.state for name, network in networks.items()}
        averages = {name + _AVERAGE: network.average for name, network in networks.items() if network.average}
        return InitialWeights.holding(name, (serialise({**states, **averages, _INDEX: {"json": text}}),))

    def unpacked(self) -> tuple[dict[str, StoredNetwork], dict[str, str]]:
        """Returns the `networks` and the `taken` that were packed."""
        from safetensors import SafetensorError

        try:
            (content,) = self.parts
            states = deserialise(content)
            index = json.loads(states[_INDEX]["json"].tobytes())
            networks = {
                name: StoredNetwork(states[name], traits, states.get(name + _AVERAGE, {}))
                for name, traits in index["traits"].items()
            }
            return networks, index["taken"]
        except (SafetensorError, KeyError, ValueError) as error:
            raise InputError(f"{self.name} is neither a run nor a run's copy of its initial weights") from error

    def copy_into(self, algorithm: Algorithm, network: str) -> None:
        """Gives a new algorithm the weights that are for this network. Its optimisers stay new."""
        networks, taken = self.unpacked()
        if network in taken:  # and not if it only trains another network's weights
            algorithm.restore({**algorithm.state(), **networks[taken[network]].state})

    def average_for(self, network: str) -> Arrays:
        """Returns the averaged weights that are for this network, which are empty if the other run kept none."""
        networks, taken = self.unpacked()
        return networks[taken[network]].average if network in taken else {}


def _validated(given: Any) -> InitialWeights:
    try:
        return InitialWeights.of(given)
    except ValueError as error:
        raise ValueError(f"{error}. {ONLY_AS_A_SETTING}") from error


# The type of the setting `init`. Planning reads the run that a user names, and puts the weights in its place.
FromRun = Annotated[InitialWeights, PlainValidator(_validated), PlainSerializer(lambda file: file.digest)]


def initial_weights(settings: object) -> InitialWeights | None:
    """Returns the weights that a network with these settings starts from. A user's may give `init` another meaning."""
    init = getattr(settings, "init", None)
    return init if isinstance(init, InitialWeights) else None


def learned(state: Arrays) -> Arrays:
    """Returns an algorithm's state without Echelon's counters and average, and without Adam's state for its parts."""
    parts = {key.partition(_ONLINE)[0] for key in state if _ONLINE in key}
    adam = [re.compile(rf"{re.escape(part)}\.(mean\..+|square\..+|steps)") for part in parts]
    state = without_average(state)
    kept = [key for key in state if key not in _COUNTERS and not any(each.fullmatch(key) for each in adam)]
    return {key: state[key] for key in kept}


def is_of_a_part(key: str) -> bool:
    """Returns whether a state's key names weights of a `Part`, which has the same keys from its start to its end."""
    return _ONLINE in key
