"""The settings that another run's weights depend on: bringing them along, and naming one that differs."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from echelon.core.errors import InputError
from echelon.core.settings import flatten
from echelon.learners.initial_weights import StoredNetwork
from echelon.learners.network import Network
from echelon.learners.settings import ChooserSettings, HighSettings, LowSettings
from echelon.learners.traits import FACTS, SHAPING_KEYS, network_traits, subgoal_spaces
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.config.overrides import Override
from echelon.orchestration.config.transfer.source import RUN_KEYS


class Pairing(NamedTuple):
    """A network of the new run, and the one of another run that it starts from."""

    key: str  # of the setting, such as low.init
    network: str
    run: str
    source_name: str
    source: StoredNetwork

    def refusal(self, reason: str) -> InputError:
        return InputError(f"{self.key}: network {self.source_name} of {self.run} does not fit {self.network}: {reason}")


class _Difference(NamedTuple):
    key: str
    there: Any
    here: Any

    def __str__(self) -> str:
        return f"{self.key} is {json.dumps(self.there)} there and {json.dumps(self.here)} here"


def carried_settings(experiment: Experiment, pairing: Pairing) -> list[Override]:
    """Returns the other run's value for each setting that the weights depend on, and that has another value here."""
    settable = _settings_of(experiment)
    return [Override(each.key, each.there) for each in _differing_settings(experiment, pairing) if each.key in settable]


def check_traits(experiment: Experiment, pairing: Pairing) -> None:
    """Raises `InputError` if the weights depend on anything that differs here."""
    there = pairing.source.traits
    here = network_traits(experiment.method.networks[pairing.network])
    facts = [_Difference(FACTS[key], there[key], here[key]) for key in FACTS if key in there and key in here]
    differing_facts = [fact for fact in facts if fact.there != fact.here]
    settings = list(_differing_settings(experiment, pairing))
    if not (differing_facts or settings):
        return
    reason = "; ".join(map(str, [*differing_facts, *settings]))
    settable = _settings_of(experiment)
    if any(each.key in settable for each in settings):
        reason += ". A setting that you leave out comes along with the weights"
    raise pairing.refusal(reason)


def _settings_of(experiment: Experiment) -> dict[str, Any]:
    return dict(flatten(experiment.config()["settings"]))


def _differing_settings(experiment: Experiment, pairing: Pairing) -> Iterator[_Difference]:
    network = experiment.method.networks[pairing.network]
    there = pairing.source.traits
    own = network_traits(network)
    group = pairing.key.removesuffix("init")
    for key in SHAPING_KEYS:
        if key in there and key in own and there[key] != own[key]:
            yield _Difference(group + key, there[key], own[key])

    of_run = _settings_of(experiment)
    of_run.pop("task.reach", None)
    if experiment.task.subgoals:
        of_run["task.reach"] = experiment.task.subgoals.reach  # which may have been measured
    for key in RUN_KEYS:
        if key in there and key in of_run and _matters(network, key, there[key], of_run[key]):
            yield _Difference(key, there[key], of_run[key])


def _matters(network: Network, key: str, there: Any, here: Any) -> bool:
    """Returns whether two values of a run's setting differ for this network."""
    if key == "action_range" and isinstance(network.settings, HighSettings | ChooserSettings):
        return False  # it does not drive the motors
    if key == "inputs" and type(network.settings) is LowSettings and "raw" not in (there, here):
        return False  # the other styles differ only for agents that pursue the task
    if key == "subgoal_range" and not subgoal_spaces(network):
        return False
    return bool(there != here)
