"""Planning an experiment whose settings `init` name other runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from os import PathLike
from typing import NamedTuple

from echelon.core.data_file import file_keys, found_from, is_digest
from echelon.core.errors import InputError, match, unknown
from echelon.core.settings import Section
from echelon.core.storage import StorePath
from echelon.envs.registry import kind_of
from echelon.learners.initial_weights import InitialWeights, StoredNetwork, initial_weights, learned
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.config.overrides import Override
from echelon.orchestration.config.recipes import Recipe
from echelon.orchestration.config.transfer import checks
from echelon.orchestration.config.transfer.matching import Pairing, carried_settings, check_traits
from echelon.orchestration.config.transfer.source import read_networks, split_network

Assemble = Callable[[Sequence[Override]], Experiment]


class _Source(NamedTuple):
    """What one setting `init` names."""

    run: str
    networks: Mapping[str, StoredNetwork]
    named: str | None  # the NETWORK of RUN:NETWORK


class Transfer:
    """Puts weights in place of the runs that `init` names. It reads each run once, so a suite's runs start alike."""

    def __init__(self) -> None:
        self._read_networks = cache(read_networks)

    def plan(self, assemble: Assemble, recipe: Recipe, task: str, overrides: Sequence[Override]) -> Experiment:
        """Returns `assemble(overrides)`, with the initial weights and with the settings that they depend on."""
        inits, others = _split_off_inits(recipe.for_task(task).settings, overrides)
        sources = {key: self._source(key, override) for key, override in inits.items() if override.value}
        if sources:
            given = [*_subgoal_entries(sources, task), *others]
            experiment = _Plan(assemble, given, sources).experiment()
        else:
            experiment = assemble(others)
        checks.check_recorded(experiment)
        checks.check_frozen(experiment)
        return experiment

    def _source(self, key: str, override: Override) -> _Source:
        if is_digest(override.value):
            raise InputError(f"{key} takes a run, and not a hash. The run that recorded it has a copy in RUN/{key}")
        where = getattr(override.value, "path", override.value)  # of a `Run`
        if not isinstance(where, str | PathLike | StorePath):
            raise InputError(f"{key} = {override.value!r}: it should be the path or the URI of a run")
        try:
            run, typed = split_network(found_from(override.folder, str(where)))
            networks = self._read_networks(run)
            named = match(typed, networks) if typed else None
            if typed and not named:
                raise InputError(f"{run}: {unknown('network', typed, networks)}")
        except InputError as error:
            raise InputError(f"{key}: {error}") from error
        return _Source(run, networks, named)


def _split_off_inits(
    settings: type[Section], overrides: Sequence[Override]
) -> tuple[dict[str, Override], list[Override]]:
    """Returns the last override of each `init` by its key, and all the other overrides."""
    keys = file_keys(settings, InitialWeights)
    inits = {}
    others = []
    for override in overrides:
        if key := match(override.key, keys):
            inits[key] = override
        else:
            others.append(override)
    return inits, others


def _subgoal_entries(sources: Mapping[str, _Source], task: str) -> list[Override]:
    """Returns the sources' `task.position`. It comes along first, since no hierarchy can be built without it."""
    if "position" not in kind_of(task).settings.model_fields:
        return []
    traits = [network.traits for source in sources.values() for network in source.networks.values()]
    return [Override("task.position", each["task.position"]) for each in traits if "task.position" in each]


@dataclass(frozen=True)
class _Plan:
    """Pairs the networks of one new experiment with those of other runs."""

    assemble: Assemble
    given: Sequence[Override]  # but for the settings `init`
    sources: Mapping[str, _Source]  # by the key of each of those

    def experiment(self) -> Experiment:
        # Empty weights, which are named after their keys, show which networks each setting reaches.
        draft = self.assemble([*self.given, *(Override(key, InitialWeights(key, key)) for key in self.sources)])
        targets = self._targets(draft)
        pairings = [pairing for name, key in targets.items() if (pairing := self._by_name(key, name))]
        for name in sorted(targets.keys() - {pairing.network for pairing in pairings}):
            pairings.append(self._only_fit(draft, pairings, targets[name], name))

        experiment = self._with(draft, pairings)
        for pairing in pairings:
            check_traits(experiment, pairing)
        with checks.new_algorithms(experiment, targets) as algorithms:
            for pairing in pairings:
                checks.check_shapes(algorithms[pairing.network], pairing)
            checks.check_shared_weights(experiment.method, algorithms, pairings)
            for pairing in pairings:
                checks.check_modules_saved(experiment, algorithms[pairing.network], pairing)
        checks.check_learned_spaces(experiment.method, pairings)
        return experiment

    def _targets(self, draft: Experiment) -> dict[str, str]:
        """Returns the key of its `init` for each network that has one, and that has weights of its own."""
        inits = {name: initial_weights(network.settings) for name, network in draft.method.networks.items()}
        reached = {name: init.name for name, init in inits.items() if init and init.name in self.sources}
        with checks.new_algorithms(draft, reached) as algorithms:
            targets = {name: key for name, key in reached.items() if learned(algorithms[name].state())}
        for key in self.sources:
            if key not in targets.values():
                raise InputError(f"{key}: {draft.recipe.name} has no network with these settings and its own weights")
        return targets

    def _pairing(self, key: str, network: str, source_name: str) -> Pairing:
        source = self.sources[key]
        return Pairing(key, network, source.run, source_name, source.networks[source_name])

    def _by_name(self, key: str, network: str) -> Pairing | None:
        """Pairs a network with the one that the user named, or of the same name, or with the only one that there is."""
        source = self.sources[key]
        if source.named:
            return self._pairing(key, network, source.named)
        if network in source.networks:
            return self._pairing(key, network, network)
        return self._pairing(key, network, *source.networks) if len(source.networks) == 1 else None

    def _only_fit(self, draft: Experiment, settled: Sequence[Pairing], key: str, network: str) -> Pairing:
        source = self.sources[key]
        fitting = []
        refusals = []
        for source_name in source.networks:
            pairing = self._pairing(key, network, source_name)
            try:
                experiment = self._with(draft, [*settled, pairing])
                check_traits(experiment, pairing)
                with checks.new_algorithms(experiment, [network]) as algorithms:
                    checks.check_shapes(algorithms[network], pairing)
                fitting.append(pairing)
            except InputError as error:
                refusals.append(str(error).removeprefix(f"{key}: "))
        if not fitting:
            raise InputError("\n  ".join([f"{key}: no network of {source.run} fits {network}", *refusals]))
        if len(fitting) > 1:
            names = " and ".join(pairing.source_name for pairing in fitting)
            example = f"{key}={source.run}:{fitting[0].source_name}"
            raise InputError(f"{key}: networks {names} all fit {network}; name one, as in {example}")
        return fitting[0]

    def _with(self, draft: Experiment, pairings: Sequence[Pairing]) -> Experiment:
        """Assembles the experiment with these weights. Their settings come first, so that the user's win."""
        carried = [override for pairing in pairings for override in carried_settings(draft, pairing)]
        inits = []
        for key, source in self.sources.items():
            taken = {pairing.network: pairing.source_name for pairing in pairings if pairing.key == key}
            networks = {name: source.networks[name] for name in taken.values()}
            inits.append(Override(key, InitialWeights.packed(source.run, networks, taken)))
        return self.assemble([*carried, *self.given, *inits])
